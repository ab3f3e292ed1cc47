"""A migration's safeguards for the nodes of a shrink or of maintenance: hooks, gates and the health of what moves."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace

from .._drain.marks import Marker
from .._drain.memory import Memory
from .._health.baseline import Baseline
from .._health.monitor import HEALTH_KINDS, Monitor
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._providers.base import RunTasks
from .._session import Session
from .._state.ledger import Watch
from .._workloads.classify import pods_to_move, waits_for_its_node
from .._workloads.policy import Policy
from .drain import drain_nodes, named
from .fleet_job import JobRequest
from .health import await_health
from .steps import NeedsHelpError


def new_watch(session: Session) -> Watch:
    return Watch(Baseline.take(session.cluster.load(HEALTH_KINDS), time.time()).encode())


class WatchedNodes:
    """Only what left these nodes is judged: the other nodes are not new, and nor is their workloads' trouble ours."""

    def __init__(
        self, session: Session, request: JobRequest, names: Collection[str], watch: Watch, save: Callable[[], None]
    ) -> None:
        self._session, self._request, self._names, self._watch, self._save = session, request, names, watch, save
        self._baseline, self._judged = Baseline.decode(watch.baseline), set(watch.moved)

    @property
    def drained_at(self) -> float:
        return self._watch.drained_at

    def hook(self, name: str) -> None:
        """Has the role run it. A hook that fails comes back as a `reason`, so the same run's next call may go on."""
        holder = self._session.run.holder
        if name in self._request.hooks and self._watch.hooks.get(name) != holder:
            self._watch.hooks[name] = holder
            self._save()
            raise NeedsHelpError(
                RunTasks("job_hook.yml", (), f"running {name}", {"hook": name, "nodes": list(self._names)})
            )

    def drain(self, policy: Policy, marker: Marker) -> None:
        memory = Memory()
        if not self._watch.drained_at:
            self.await_health()
        with closing(self._monitor()) as monitor:

            def on_pass(snapshot: Snapshot) -> str | None:
                self._note(snapshot, policy)
                monitor.check(snapshot, self._others(snapshot), moving=memory.touched | set(memory.seen.values()))
                return monitor.failing_gate()

            self._note(self._session.cluster.load(HEALTH_KINDS), policy)
            result = drain_nodes(self._session, named(self._names), policy, marker, memory=memory, on_pass=on_pass)
        # Their pods wait for their node, or have the consent to find none.
        self._judged -= {identity.key for identity in (*memory.parked, *policy.floors)}
        self._watch.moved = sorted(self._judged)
        if result.moved or not self._watch.drained_at:
            self._watch.drained_at = time.time()
        self._save()

    def await_health(self, soak: float = 0.0) -> None:
        until = self._watch.drained_at + soak if self._judged else 0.0
        with closing(self._monitor()) as monitor:
            await_health(self._session, lambda snapshot: monitor.check(snapshot, self._others(snapshot)), until)

    def forgive(self) -> None:
        """What has failed this run must not fail every later one."""
        self._watch.judged_since = time.time()
        self._save()

    def _note(self, snapshot: Snapshot, policy: Policy) -> None:
        for pod in pods_to_move(snapshot, self._names, policy):
            identity = snapshot.owner_of(pod)[0]
            is_excused = identity in policy.floors or waits_for_its_node(pod, snapshot, policy)
            if identity.key not in self._judged and not is_excused:
                self._baseline.include(snapshot.workloads[identity], [pod], snapshot, time.time())
                self._judged.add(identity.key)
        if len(self._judged) > len(self._watch.moved):
            self._watch.moved, self._watch.baseline = sorted(self._judged), self._baseline.encode()
            self._save()

    def _monitor(self) -> Monitor:
        rules = replace(self._request.health, only=self._judged)
        since = max(self._baseline.taken, self._watch.judged_since)
        return Monitor(self._session.cluster, rules, self._baseline, since, self._watch)

    def _others(self, snapshot: Snapshot) -> list[Node]:
        return [node for node in snapshot.nodes if node.name not in self._names]
