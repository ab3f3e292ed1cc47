"""A drain in the operator's order: `first`, the others, `last`; and gaps only within their window."""

from __future__ import annotations

import fnmatch
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from .._drain.loop import Selection
from .._drain.marks import Mark
from .._drain.order import WHOLE, Part, Round, Turn, next_round
from .._findings import Finding
from .._kube.snapshot import Snapshot
from .._operations.health import await_health
from .._operations.rehearse import rehearsed_plan
from .._options.window import next_opening
from .._plan.model import Plan
from .._plan.render import BlockedError
from .._plan.unused import unused
from .._providers.base import Batch, Pool
from .._values import format_time, one_line, some
from .._workloads.classify import Classified, classify_all
from .autoscaling import thaw
from .migration import Migration
from .scenario import forward_scenario

Move = Callable[[Selection, Plan, Part, Callable[[Snapshot], None]], None]
"""Drains that part of those nodes, and shows each pass to the last argument."""


class PausedError(Exception):
    """No failure: the drain stops here, and a later run continues it."""


class _WindowClosedError(Exception):
    pass


class Turns:
    def __init__(self, migration: Migration, plan: Plan, move: Move) -> None:
        self._migration, self._plan, self._move = migration, plan, move
        self._request, self._blue = migration.request, partial(migration.nodes_of, migration.blue)
        self._policy = plan.applied_to(migration.policy)
        self._patient_until = time.time() + migration.session.settings.timeout

    def take_all(self) -> None:
        leaving, request = self._migration.leaving, self._request
        while request.order.first and (now := self._round(self._blue)).turn is Turn.FIRST:
            self._take(now, self._blue)
        if request.stops_at_canary:
            self._stop_at_canary()
        while True:
            if (request.order.last or request.gap_window.text) and (now := self._round(leaving)).part.staying:
                self._take(now, leaving)
            elif self._drain(leaving, self._plan, WHOLE):
                return

    def _items(self, select: Selection, snapshot: Snapshot) -> list[Classified]:
        return classify_all(snapshot, {node.name for node in select(snapshot)}, self._policy, time.time())

    def _round(self, select: Selection) -> Round:
        items = self._items(select, self._migration.cluster.snapshot())
        return next_round(items, self._request.order, not self._request.gap_window.deferral())

    def _take(self, now: Round, select: Selection) -> None:
        migration, plan = self._migration, self._plan
        if not now.due:
            self._await_window(now.waiting)
            return
        if now.turn is Turn.FIRST and migration.record.notes.pace:  # The step's own plan knows only its nodes.
            plan = plan_first(migration, migration.record.current_batch.green, predict=False)
            if plan.blockers:
                raise BlockedError(f"The workloads of {migration.session.label('first')} cannot all move now.", plan)
        if now.turn in (Turn.FIRST, Turn.LAST):
            migration.run.say(f"moving {now.turn.name.lower()}: {_names(now.due)}")
        self._drain(select, plan, now.part)

    def _drain(self, select: Selection, plan: Plan, part: Part) -> bool:
        """False if the window has closed on a gap that had not begun."""

        def unmoved(snapshot: Snapshot) -> dict[str, Classified]:
            return {
                pod.uid: item for item in self._items(select, snapshot) for pod in item.leaving if not pod.terminating
            }

        def watch_window(snapshot: Snapshot) -> None:
            pods = unmoved(snapshot) if self._request.gap_window.deferral() else {}
            if any(item.gap and uid not in part.staying for uid, item in pods.items()):
                raise _WindowClosedError

        with suppress(_WindowClosedError):
            self._move(select, plan, part, watch_window)
            return True
        # A gap that has begun is seen to its end.
        rest = frozenset(unmoved(self._migration.cluster.snapshot()))
        self._move(select, plan, replace(part, staying=rest), lambda snapshot: None)
        return False

    def _await_window(self, waiting: Sequence[Classified]) -> None:
        migration, window = self._migration, self._request.gap_window
        opens = next_opening(window.text or "", time.time())
        reason = f"the gaps of {_names(waiting)} wait for {window.option}, which opens at {format_time(opens)}"
        if opens > self._patient_until:
            raise PausedError(f"{reason}. Run the same command then")
        migration.run.say(reason)
        with closing(migration.monitor()) as monitor:
            await_health(
                migration.session, lambda now: monitor.check(now, migration.nodes_of(migration.green, now)), opens
            )

    def _stop_at_canary(self) -> None:
        """For days, perhaps. So blue takes pods and grows as before, unless an earlier run has got further."""
        migration = self._migration
        blue = self._blue(migration.cluster.snapshot())
        if not migration.record.batch and not any(node.cordoned and migration.marker.ours(node) for node in blue):
            migration.marker.apply(blue, lift=[Mark.TAINT])
            thaw(migration, migration.blue)
        migration.record.notes.at_canary = True
        label = migration.session.label("stop_after")
        raise PausedError(f"stopping after the canary, as asked. To go on, run again with a later {label}")


def _names(items: Sequence[Classified]) -> str:
    return some(sorted(item.workload.id.key for item in items), 5)


def plan_first(migration: Migration, green: Pool, predict: bool = True) -> Plan:
    """For moving just those, off all of blue."""
    scenario = forward_scenario(migration, [Batch(green)], predict)
    now = next_round(
        classify_all(scenario.snapshot, scenario.leaving, scenario.policy, scenario.now), migration.request.order, True
    )
    if now.turn is not Turn.FIRST:
        return Plan()
    policy = replace(scenario.policy, resident=now.part.staying)
    return rehearsed_plan(migration.session, replace(scenario, policy=policy, removal=None, can_grow=False))


def order_findings(migration: Migration) -> Iterator[Finding]:
    order, workloads = migration.request.order, {identity.key for identity in migration.cluster.snapshot().workloads}
    for glob in (*order.first, *order.last):
        if not fnmatch.filter(workloads, glob):
            yield unused("order", glob, workloads, prefix="entry ")


def order_lines(migration: Migration, plan: Plan) -> list[str]:
    request, snapshot, blue = migration.request, migration.cluster.snapshot(), migration.pools.get(migration.blue)
    if not (blue and (request.order.first or request.order.last or request.gap_window.text)):
        return []
    items = classify_all(snapshot, {node.name for node in blue.nodes}, plan.applied_to(migration.policy), time.time())
    groups = {
        "First": [item for item in items if request.order.turn_of(item) is Turn.FIRST],
        "Last": [item for item in items if request.order.turn_of(item) is Turn.LAST],
        f"Only within {request.gap_window.option}": [item for item in items if item.gap and request.gap_window.text],
    }
    return [one_line(f"{heading}: {_names(own)}") for heading, own in groups.items() if own]
