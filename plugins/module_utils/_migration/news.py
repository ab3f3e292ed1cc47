"""Tells the user's webhooks, and the cluster's Events, how a migration goes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._errors import NodePoolError, ReportedError
from .._kube.client import segment
from .._session import Session
from .._state.record import Record, Records
from .._values import Json, digest, format_time, one_line
from . import advice
from .summary import summary_lines
from .webhooks import SILENT, Receiver, post_to_all

_LONGEST = 3000
_LONGEST_EVENT = 1000
_COMPONENT = "bluegreen-nodepool"
_FAILURES = {"held": "has failed, and is on hold", "rolled_back": "has failed, and is rolled back"}


@dataclass(frozen=True)
class News:
    event: str
    headline: str
    cause: str = ""
    commands: Sequence[str] = ()
    once: str = ""
    """Tells it from all other news of its migration, if a resumed run could come to it again."""


@dataclass(frozen=True)
class Herald:
    session: Session
    receivers: Sequence[Receiver] = ()

    def tell_phase(self, records: Records, record: Record) -> None:
        """Of many steps, those in between have one message each."""
        phase, steps = record.phase, len(record.batches)
        step = f", in step {record.batch + 1} of {steps}" if steps > 1 else ""
        if phase == "provision" and record.judged_since != record.started:
            self._tell(record, News("resumed", "goes on after a hold", once=f"resumed {record.judged_since}"), records)
        if phase == "provision" or record.batch in (0, steps - 1):
            news = News(phase, f"begins to {phase}{step}", once=f"{phase} {record.batch}")
            self._tell(record, news, records, is_routine=True)

    def tell_end(self, records: Records, record: Record, cause: str = "") -> None:
        """Of a run that has not failed."""
        run, where = self.session.run, f"{record.batch} {record.phase} {record.completed} {record.judged_since}"
        again = run.command("migrate_pool", {"nodepool_blue": record.blue, "nodepool_green": record.green})
        if record.finished:
            news = News("finished", f"is finished: {'; '.join(summary_lines(record)[:2])}")
        elif record.state == "rolled_back":
            news = News("rolled_back", "is rolled back")
        elif phase := record.awaited_approval:
            command = f"To approve: {again} -e nodepool_approved_by=NAME"
            news = News("approval", f"waits for approval to {phase}", commands=[command], once=f"approval {where}")
        else:
            later = " -e nodepool_stop_after=PHASE" if record.completed or record.notes.at_canary else ""
            cause = cause or f"{record.stage}, and the run was asked to stop there"
            news = News("paused", "is paused", cause, [f"To go on: {again}{later}"], f"paused {where} {digest(cause)}")
        self._tell(record, news, records)

    def tell_hold(self, record: Record) -> None:
        ways = advice.commands(self.session.run, record.blue, record.green, record, bool(record.notes.removing))
        self._tell(record, News("held", "is on hold", record.failure, ways))

    def note_failure(self, record: Record | None, error: ReportedError) -> None:
        """As an Event. `failures_told` posts it."""
        run, outcome = self.session.run, error.details.get("outcome")
        if record and run.changed and not run.cancelled and outcome in _FAILURES:
            self._create_event(record, News(outcome, _FAILURES[outcome], record.failure))

    @contextmanager
    def failures_told(self, blue: str, green: str, phase: str) -> Iterator[None]:
        """Also those that come before there is a record."""
        try:
            yield
        except Exception as error:
            is_known = isinstance(error, ReportedError)
            lines = str(error).splitlines() if is_known else [f"Unexpected {type(error).__name__}."]
            commands = [line for line in lines if line.startswith("To ") and ": ansible-playbook " in line]
            cause = "\n".join(line for line in lines if line not in commands)
            outcome = error.details.get("outcome") if isinstance(error, ReportedError) else None
            event = outcome if outcome in _FAILURES else "failed"
            if not self.session.run.cancelled:
                news = News(event, _FAILURES.get(event, "has failed"), cause, commands)
                self._post(self.receivers, news, {"blue": blue, "green": green, "phase": phase})
            raise

    def _tell(self, record: Record, news: News, records: Records | None = None, is_routine: bool = False) -> None:
        """Noted before it is posted: a run that is killed in between loses a message, and never repeats one."""
        notes, holder = record.notes, self.session.run.holder
        if news.once in notes.told:
            return
        self._create_event(record, news)
        if not self.receivers:
            return
        if records and news.once and self.session.has_lock:
            notes.told.append(news.once)
            records.save(record)
        receivers = [item for item in self.receivers if not (is_routine and notes.silent.get(item.name) == holder)]
        facts = {"blue": record.blue, "green": record.green, "phase": record.phase}
        silent = self._post(receivers, news, facts)
        if records and is_routine:
            notes.silent.update(dict.fromkeys(silent, holder))
            records.save(record)

    def _post(self, receivers: Sequence[Receiver], news: News, facts: Json) -> list[str]:
        """Gives the receivers that were silent."""
        run = self.session.run
        if not receivers:
            return []
        cause = "\n".join(one_line(line, _LONGEST) for line in run.masked(news.cause).splitlines())[:_LONGEST]
        commands = [run.masked(command) for command in news.commands]
        subject = "the migration of {blue} to {green}".format(**facts) if facts["blue"] else "a migration"
        text = "\n".join(filter(None, (run.masked(f"{run.cluster}: {subject} {news.headline}"), cause, *commands)))
        body = {"event": news.event, "cluster": run.cluster, **facts, "time": format_time(time.time())}
        problems = post_to_all(receivers, {**body, "cause": cause, "commands": commands, "text": text})
        for name, problem in problems.items():
            run.warn(f"A message was lost, since {name} {problem}.")
        return [name for name, problem in problems.items() if problem == SILENT]

    def _create_event(self, record: Record, news: News) -> None:
        """One attempt, and silence. Its name keeps a resumed run from repeating it."""
        session, now = self.session, time.time()
        namespace, cause = session.settings.namespace, news.cause and f": {news.cause}"
        message = f"The migration of {record.blue} to {record.green} {news.headline}{cause}"
        event = {
            "metadata": {"name": f"{record.name}.{digest(record.started, news.once or now)}"},
            "involvedObject": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": record.name},
            "type": "Warning" if news.event in _FAILURES else "Normal",
            "reason": "Migration" + news.event.title().replace("_", ""),
            "message": one_line(session.run.masked(message), _LONGEST_EVENT),
            "source": {"component": _COMPONENT},
            "reportingComponent": _COMPONENT,
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), format_time(now)),
            "count": 1,
        }
        with suppress(NodePoolError):
            session.kube.request("POST", f"/api/v1/namespaces/{segment(namespace)}/events", event, retry=False)
