"""The report of a cluster's migration: a JSON file that each phase adds to, and a page made from it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._errors import InputError
from .._files import file_stem, replace_file
from .._findings import Finding
from .._kube.snapshot import Snapshot, WorkloadId
from .._plan.loads import loads_before
from .._plan.model import NodeLoad, Plan, Scenario
from .._plan.render import plan_data
from .._run import Run
from .._typed import MALFORMED
from .._values import Json, format_time
from .report_page import page

FORMAT = 1
_MOST_POINTS = 1000


def _loads_data(loads: Sequence[NodeLoad]) -> list[Json]:
    nodes = []
    for load in loads:
        shares: dict[str, Json] = {}
        for pod in load.pods:
            share = shares.setdefault(pod.workload, {"workload": pod.workload, "pods": 0, "cpu": 0, "memory": 0})
            share.update(pods=share["pods"] + 1, cpu=share["cpu"] + pod.cpu, memory=share["memory"] + pod.memory)
        workloads = [shares[name] for name in sorted(shares)]
        nodes.append(
            {"name": load.name, "role": load.role, "cpu": load.cpu, "memory": load.memory, "workloads": workloads}
        )
    return nodes


class Report:
    """Does nothing without a directory."""

    def __init__(self, directory: str | None, run: Run, blue: str, green: str) -> None:
        self._directory, self._run = directory, run
        self._stem = os.path.join(directory or "", file_stem(run.cluster))
        self._blank: Json = {"format": FORMAT, "cluster": run.cluster, "blue": blue, "green": green, "timeline": {}}
        self._data = (self._earlier() if directory else None) or {**self._blank, "timeline": {}}
        self._followed: dict[WorkloadId, list[list[float]]] | None = None

    def check_directory(self) -> None:
        """Before the first write, when a typo still costs nothing."""
        if self._directory:
            try:
                os.makedirs(self._directory, exist_ok=True)
                tempfile.TemporaryFile(dir=self._directory).close()
            except OSError as error:
                raise InputError(
                    f"Cannot write reports to {self._directory}: {error.strerror}. Correct nodepool_report_dir."
                ) from None

    def start_afresh(self) -> None:
        self._data = {**self._blank, "timeline": {}}

    def note_plan(self, plan: Plan, **more: object) -> None:
        """Once pods have moved, the plan that was approved stays."""
        if self._directory and not self._data["timeline"]:
            before = [
                load
                for load in plan.before
                if load.role != "destination" or any(not pod.workload.startswith("DaemonSet ") for pod in load.pods)
            ]
            nodes = {"before": _loads_data(before), "after": _loads_data(plan.after), "observed": False}
            self._data.update(plan={**plan_data(plan), **more}, nodes=nodes)

    def note_placement(self, plan: Plan) -> None:
        """The plan on the real nodes, which knows nothing of what the provider and the API server had to say."""
        earlier = self._data.get("plan") or {"findings": []}
        known = {(finding.code, finding.subject) for finding in plan.findings}
        kept = [
            Finding(**item)
            for item in earlier["findings"]
            if item["subject"].startswith(("Pool ", "Cluster", "Credentials"))
        ]
        findings = [*plan.findings, *(finding for finding in kept if (finding.code, finding.subject) not in known)]
        self.note_plan(replace(plan, findings=findings), difference=earlier.get("difference", []))

    def note_outcome(self, scenario: Callable[[], Scenario]) -> None:
        """Where the pods really went."""
        if "nodes" in self._data:
            remaining = [load for load in loads_before(scenario()) if load.role != "leaving"]
            self._data["nodes"].update(after=_loads_data(remaining), observed=True)

    def observe(self, snapshot: Snapshot) -> None:
        if "plan" not in self._data:
            return
        if self._followed is None:
            moving = (
                WorkloadId(item["kind"], item["namespace"], item["name"]) for item in self._data["plan"]["workloads"]
            )
            self._followed = {identity: self._data["timeline"].setdefault(str(identity), []) for identity in moving}
        now = round(time.time(), 2)
        for identity, points in self._followed.items():
            serving = workload.serving if (workload := snapshot.workloads.get(identity)) else 0
            if not points or (points[-1][1] != serving and len(points) < _MOST_POINTS):
                points.append([now, serving])

    def write(self, state: str, outcome: str, summary: Json | None, failure: str) -> Json:
        """Gives the paths. A report that cannot be written must not stop a migration."""
        if "plan" not in self._data:
            return {}
        failure = self._run.masked(failure)
        self._data.update(
            state=state, outcome=outcome, summary=summary, failure=failure, written=format_time(time.time())
        )
        self._data.pop("earlier", None)
        try:
            return _store(self._data, self._stem, *self._own_stem(summary))
        except OSError as error:
            self._run.warn(f"The report could not be written to {self._directory}: {error.strerror}.")
            return {}

    def _own_stem(self, summary: Json | None) -> list[str]:
        """Each migration keeps a report of its own, which the next does not replace."""
        if not (summary and "started" in summary):
            return []
        name = f"{summary['blue']}-to-{summary['green']}.{re.sub('[-:]', '', summary['started'])}"
        return [f"{self._stem}.{file_stem(name)}"]

    def _earlier(self) -> Json | None:
        """What earlier phases wrote. Anything that is not a whole report of this migration is replaced."""
        data = _load(self._stem)
        return data if data and all(data[key] == self._blank[key] for key in ("cluster", "blue", "green")) else None


def note_last_run(directory: str, cluster: str, state: str, outcome: str, failure: str) -> Json:
    """For a run that wrote no report: its failure goes on top of the one that is there, or an older such note goes."""
    stem = os.path.join(directory, file_stem(cluster))
    data = _load(stem)
    if not data or not (failure or "earlier" in data):
        return {}
    data.update(data.pop("earlier", {}))
    if failure:
        earlier = {key: data.get(key) for key in ("state", "outcome", "failure", "written")}
        data.update(earlier=earlier, state=state, outcome=outcome, failure=failure, written=format_time(time.time()))
    with contextlib.suppress(OSError):  # The run's own failure matters more.
        return _store(data, stem)
    return {}


def _load(stem: str) -> Json | None:
    """With no limit on its size, as none applies when it is written."""
    with contextlib.suppress(OSError, *MALFORMED), open(f"{stem}.json", "rb") as file:
        data = json.load(file)
        if data["format"] == FORMAT and page(data):
            return dict(data)
    return None


def _store(data: Json, stem: str, *copies: str) -> Json:
    contents = {"json": json.dumps(data, separators=(",", ":")), "html": page(data)}
    for name in (stem, *copies):
        for kind, text in contents.items():
            replace_file(f"{name}.{kind}", text.encode(errors="replace"))
    return {kind: f"{stem}.{kind}" for kind in contents}
