"""`node_maintenance`: hands the role one drained batch at a time, and takes each node back after the user's tasks."""

from __future__ import annotations

import shlex
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .._drain.loop import await_balancers, uses_balancers
from .._drain.marks import MAINTENANCE, Mark, Marker
from .._errors import InputError, NodePoolError
from .._findings import Finding, finding_lines
from .._health.baseline import Baseline
from .._kube import kinds
from .._kube.objects import Node, scaled
from .._kube.selection import NodeSelection
from .._operations.drain import named
from .._operations.exclusive import Claim, refuse_missing_namespace, refuse_unfinished_work
from .._operations.fleet_job import JobRequest, Work, fleet_row, stop_if_blocked
from .._operations.pools import no_such_pool, read_pools
from .._operations.preflight import plan_drain, preflight
from .._operations.reopen import reopen_nodes
from .._operations.watched import WatchedNodes
from .._plan.model import Plan
from .._plan.planner import PLAN_KINDS
from .._providers.registry import PROVIDERS
from .._session import Session
from .._state.ledger import Ledger, MaintenanceBatch, Watch
from .._state.record import Records
from .._values import Json, count, digest, some
from .batches import crowded_workloads, next_batch, quorum_findings, waiting_findings, waiting_pods
from .comeback import await_node, await_workloads, boot_id


@dataclass(frozen=True)
class MaintenanceRequest:
    revision: str
    at_once: int | str
    selection: NodeSelection | None
    pool: str | None
    job: JobRequest


class Maintenance:
    def __init__(self, session: Session, request: MaintenanceRequest) -> None:
        self._session, self._run, self._request, self._revision = session, session.run, request, request.revision
        self._policy = replace(session.policy, nodes_return=True)

    def read(self) -> None:
        self._ledger = Ledger(self._session.kube, self._session.settings.namespace)

    def plan(self) -> Json:
        """Each node is planned alone, since a batch shrinks to one node before it gives up."""
        self.read()
        session, visit = self._session, self._ledger.visit
        refuse_missing_namespace(session)
        _unused, pending, left_out = self._nodes()
        findings: list[Finding] = []
        if pending and not visit:
            findings = preflight(session, lambda: self._plan_each(pending), writes=[]).findings
            stop_if_blocked(session, "The maintenance is blocked, and this run has changed nothing.", findings)
            for line in finding_lines(list(dict.fromkeys(findings))):
                self._run.say(line)
        nodes = [*named(visit.nodes if visit else ())(session.cluster.snapshot()), *pending]
        diff = {
            "before": {node.name: self._ledger.visited.get(node.name, "never maintained") for node in nodes},
            "after": {node.name: self._revision for node in nodes},
        }
        planned = {"planned_machines": [_machine(node) for node in nodes], "diff": diff}
        return {**self._result(pending, left_out, [], findings), **planned, "changed": bool(visit or pending)}

    def _plan_each(self, pending: Sequence[Node]) -> Plan:
        whole = Plan(consents=self._policy.consents)
        for number, node in enumerate(pending):
            self._run.status(f"{number}/{len(pending)} nodes planned")
            plan = self._plan([node.name])
            whole.findings += plan.findings
            whole.moves += plan.moves
        return whole

    def drain_next(self, may_begin: bool) -> Json:
        ledger, job = self._ledger, self._request.job
        closes = ledger.visit is not None and not self._unserviced(ledger.visit)
        if ledger.visit and closes:
            self._close(ledger.visit)
        chosen, pending, left_out = self._nodes()
        planned = [node for node in pending if job.planned is None or self._token(node) in job.planned]
        # A batch that has paused for a hook goes on, whatever the window says.
        under_way = ledger.visit and self._session.lock.inherited
        is_barred = job.stops_before("drain") or (job.window.deferral() and not under_way)
        if is_barred or not (ledger.visit or (may_begin and planned)):
            return self._result(pending, left_out + (self._crowded() if closes and not pending else []), [])
        visit = ledger.visit or self._open(chosen, planned)
        names, pending = self._unserviced(visit), [node for node in pending if node.name not in visit.nodes]
        self._run.say(f"draining {some(names, 10)}; {count(len(pending), 'more node')} to go")
        self._drain(visit, names)
        if job.stops_before("retire"):
            self._run.say(f"stopping before the tasks, as {self._session.label('stop_after')} asks")
            return {**self._result(pending, left_out, []), "deferred": ""}
        visit.drained = True
        ledger.save()
        machines = sorted(named(names)(self._session.cluster.snapshot()), key=lambda node: node.name)
        return {**self._result(pending, left_out, machines), "deferred": ""}

    def _crowded(self) -> list[str]:
        notes = crowded_workloads(self._session.cluster.snapshot())
        for note in notes:
            self._run.warn(f"{note}. Restart it to spread them.")
        return notes

    def _open(self, chosen: Sequence[Node], pending: Sequence[Node]) -> MaintenanceBatch:
        snapshot = self._session.cluster.load(PLAN_KINDS)
        most = max(1, scaled(self._request.at_once, len(chosen), round_up=False))
        names = next_batch(snapshot, pending, most, self._policy, self._fits)
        stop_if_blocked(self._session, f"The maintenance of {some(names)} is blocked.", self._plan(names).findings)
        self._ledger.visit = MaintenanceBatch(self._revision, names, Baseline.take(snapshot, time.time()).encode())
        self._ledger.save()
        return self._ledger.visit

    def _drain(self, visit: MaintenanceBatch, names: Sequence[str]) -> None:
        session, watched = self._session, self._watched(visit, names)
        try:
            if self._request.job.reason:
                raise NodePoolError(self._request.job.reason)
            watched.hook("before_drain")
            watched.drain(self._plan(names).applied_to(self._policy), self._marker)
            if uses_balancers(session.cluster.snapshot()):
                await_balancers(self._run, self._policy.balancer_drain + watched.drained_at - time.time())
            watched.await_health()
            watched.hook("after_drain")
        except NodePoolError as error:
            self._reopen(() if visit.drained else names)
            self._ledger.visit = visit if visit.drained else None
            watched.forgive()
            state = "stay cordoned" if visit.drained else "are open again, and no task has run on them"
            raise NodePoolError(f"{error}\nThe nodes {some(names, 10)} {state}. Run again to go on.") from None

    def _watched(self, visit: MaintenanceBatch, names: Sequence[str]) -> WatchedNodes:
        visit.watch = visit.watch or Watch(visit.baseline)
        return WatchedNodes(self._session, self._request.job, names, visit.watch, self._ledger.save)

    def _token(self, node: Node) -> str:
        return digest(node.name, self._revision)

    def take_back(self, name: str, new_boot_id: str | None) -> Json:
        visit = self._visit_of(name)
        try:
            is_back = await_node(self._session, name, new_boot_id, Baseline.decode(visit.baseline))
        except NodePoolError as error:
            raise self.stop_at(name, str(error)) from None
        # Before the uncordon, so that a run that is cut here neither drains nor reboots the node again.
        visit.serviced.append(name)
        self._ledger.visited |= {name: visit.revision} if is_back else {}
        self._ledger.save()
        self._reopen([name])
        if is_back:
            self._run.say(f"{name} is Ready and back in service")
        else:
            self._run.warn(f"Node {name} has been deleted, so the run goes on without it.")
        return {}

    def stop_at(self, name: str, reason: str) -> NodePoolError:
        """The batch's other nodes are sound, since the tasks take one node after another."""
        visit = self._visit_of(name)
        self._reopen([other for other in visit.nodes if other != name])
        visit.nodes = [*visit.serviced, name]
        self._ledger.save()
        return NodePoolError(
            f"{reason}\n{name} stays cordoned, and no further node is touched. Mend it and run the same command, "
            "which repeats the tasks on it; or delete its Node to go on without it."
        )

    @property
    def _marker(self) -> Marker:
        return Marker(self._session.cluster, MAINTENANCE)

    def _reopen(self, names: Collection[str]) -> None:
        reopen_nodes(self._session.cluster, self._marker, named(names))

    def _visit_of(self, name: str) -> MaintenanceBatch:
        if self._ledger.visit is None or name not in self._ledger.visit.nodes:
            raise InputError(f"Node {name} is not in maintenance. Use the maintain_nodes role, which keeps the order.")
        return self._ledger.visit

    def _unserviced(self, visit: MaintenanceBatch) -> list[str]:
        nodes = named(visit.nodes)(self._session.cluster.load([kinds.NODES]))
        return [node.name for node in nodes if node.name not in visit.serviced]

    def _close(self, visit: MaintenanceBatch) -> None:
        self._reopen(visit.nodes)
        watched = self._watched(visit, ())
        try:
            watched.await_health()
            await_workloads(self._session, Baseline.decode(visit.baseline))
        except NodePoolError as error:
            watched.forgive()
            raise NodePoolError(
                f"{error}\nNo further node is touched until the workloads are as they were before {some(visit.nodes)}. "
                f"If the trouble has another cause, list NAMESPACE/NAME in {self._session.label('health_ignore')}."
            ) from None
        existing = {node.name for node in self._session.cluster.snapshot().nodes}
        self._ledger.visited = {name: value for name, value in self._ledger.visited.items() if name in existing}
        self._ledger.visit = None
        self._ledger.save()

    def _selected(self) -> list[Node]:
        session, request = self._session, self._request
        snapshot = session.cluster.load([kinds.NODES])
        if request.selection:
            nodes = request.selection.checked(snapshot)
        else:
            nodes = [node for node in snapshot.nodes if request.pool or not node.control_plane]
        if request.pool:
            pools = read_pools(session)
            records = Records(session.kube, session.settings.namespace).all()
            if (name := self._ledger.pool_for(request.pool, pools, records)) not in pools:
                raise no_such_pool(name, pools)
            members = {node.name for node in pools[name].nodes}
            nodes = [node for node in nodes if node.name in members]
        return nodes

    def _nodes(self) -> tuple[list[Node], list[Node], list[str]]:
        """Those selected; of them, those still to visit after the open batch; and why some are left out."""
        session, ledger = self._session, self._ledger
        chosen, begun = self._selected(), ledger.visit.nodes if ledger.visit else ()
        self._refuse_another_jobs_batch(chosen)
        due = [node for node in chosen if ledger.visited.get(node.name) != self._revision and node.name not in begun]
        if due:
            _refuse_replaced_nodes(due)
            refuse_unfinished_work(session, Claim(MAINTENANCE, nodes=due))
        reasons = {node.name: reason for node in due if (reason := self._why_not(node))}
        left_out = [f"{name} is left out: {reason}" for name, reason in reasons.items()]
        for note in left_out:
            self._run.warn(f"{note}. A later run with the same revision visits it.")
        return chosen, [node for node in due if node.name not in reasons], left_out

    def _refuse_another_jobs_batch(self, chosen: Sequence[Node]) -> None:
        visit = self._ledger.visit
        left = self._unserviced(visit) if visit else []
        if visit and left and not (visit.revision == self._revision and set(left) <= {node.name for node in chosen}):
            raise InputError(
                f"The maintenance of {some(left)} for revision {visit.revision} is unfinished, and is not this job's. "
                f"Finish it first, with its own tasks and -e nodepool_revision={shlex.quote(visit.revision)} "
                f"-e nodepool_nodes={','.join(left)}"
            )

    def _why_not(self, node: Node) -> str:
        if not node.ready or node.being_removed:
            return "it is being removed" if node.being_removed else "it is not Ready"
        foreign_cordon = node.cordoned and Mark.CORDON not in self._marker.ours(node)
        if foreign_cordon and waiting_pods(self._session.cluster.load(PLAN_KINDS), node, self._policy):
            return "someone else has cordoned it, so its pods with local volumes could not return"
        return ""

    def _plan(self, names: Sequence[str]) -> Plan:
        plan, snapshot = plan_drain(self._session, names, self._policy), self._session.cluster.snapshot()
        for node in named(names)(snapshot):
            plan.findings += [*waiting_findings(snapshot, node, self._policy), *quorum_findings(snapshot, node)]
        return plan

    def _fits(self, names: Sequence[str]) -> bool:
        """A consent to leave pods without a place is no reason to take more nodes at once."""
        plan = plan_drain(self._session, names, self._policy)
        return not plan.blockers and all(move.fit != "no" for move in plan.moves)

    def _result(
        self, pending: Sequence[Node], notes: list[str], machines: Sequence[Node], findings: Sequence[Finding] = ()
    ) -> Json:
        visit = self._ledger.visit
        todo = [Work(f"finish {some(visit.nodes)}", "maintain", (), begun=True)] if visit else []
        if pending:
            words = f"maintain {count(len(pending), 'node')} for {self._revision}"
            todo.append(Work(words, "maintain", [self._token(node) for node in pending]))
        row = fleet_row(self._session, self._request.job.window, self._ledger, todo, findings)
        return {**row, "notes": notes, "machines": [_machine(node) for node in machines]}


def _machine(node: Node) -> Json:
    # A node that is down may have a boot id that it has not reported yet.
    known_boot = boot_id(node) if node.ready else ""
    return {"name": node.name, "addresses": node.addresses, "zone": node.zone, "boot_id": known_boot}


def _refuse_replaced_nodes(nodes: Sequence[Node]) -> None:
    for provider in (item for item in PROVIDERS.values() if item.replaces_nodes):
        if names := [node.name for node in nodes if node.labels.keys() & set(provider.pool_labels)]:
            raise InputError(
                f"maintain_nodes is not the way to patch {some(names)}: {provider.name} replaces its nodes from their "
                "image when it likes, and the patch would go with them. Run migrate_pool to a pool with the new image. "
                f"To maintain only the other nodes, set nodepool_selector to '!{provider.pool_labels[0]}'."
            )
