"""One job at a time: the lock, and respect for what another job has left unfinished."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from .._drain.marks import MAINTENANCE, shrink_owner
from .._errors import InputError
from .._findings import Finding
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.objects import Node
from .._providers.base import ByHand, RunTasks
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Record, Records
from .._values import some
from .steps import NeedsHelpError


@dataclass(frozen=True)
class Claim:
    """What a job is about to change."""

    owner: str
    """As its marks name it. Its own unfinished work does not bar it."""
    pools: Sequence[str] = ()
    nodes: Sequence[Node] = ()


def unfinished_work(session: Session, claim: Claim, records: Sequence[Record] | None = None) -> Iterator[Finding]:
    """That of other jobs, on the claimed pools or nodes."""
    namespace, names = session.settings.namespace, {node.name for node in claim.nodes}
    for record in Records(session.kube, namespace).all() if records is None else records:
        shares = {record.blue, record.green} & set(claim.pools) or any(node.uid in record.nodes for node in claim.nodes)
        if shares and not record.finished and record.owner != claim.owner:
            cause = f"The migration of {record.describe()} is unfinished and uses these nodes."
            remedy = "Finish it with migrate_pool, or undo it with rollback_pool, first."
            yield Finding("blocked", "other_migration", "Cluster", cause, remedy)
    ledger = Ledger(session.kube, namespace)
    if (shrink := ledger.shrink) and shrink_owner(shrink.pool) != claim.owner and names & set(shrink.victims):
        remedy = (
            "Run scale_pool on it first: with the smaller size to finish, or with its present size to give them back."
        )
        yield Finding("blocked", "other_shrink", "Cluster", f"A shrink of pool {shrink.pool} is unfinished.", remedy)
    if (visit := ledger.visit) and claim.owner != MAINTENANCE and names & set(visit.nodes):
        cause = f"The maintenance of {some(visit.nodes)} is unfinished."
        remedy = f"Run maintain_nodes with revision {visit.revision} first."
        yield Finding("blocked", "other_maintenance", "Cluster", cause, remedy)


def refuse_unfinished_work(session: Session, claim: Claim, records: Sequence[Record] | None = None) -> None:
    for finding in unfinished_work(session, claim, records):
        raise InputError(f"{finding.cause} {finding.remedy}")


def refuse_missing_namespace(session: Session) -> None:
    """A list in a namespace that does not exist is only empty, and would hide all unfinished work."""
    name = session.settings.namespace
    try:
        if name == "kube-system" or session.kube.items(kinds.NAMESPACES.path, fieldSelector=f"metadata.name={name}"):
            return
    except ApiError as error:
        if error.status == 403:  # The lock will tell, before any other write.
            return
        if error.status != 400:
            raise
    raise InputError(f"The namespace {name!r} does not exist. Create it, or correct {session.label('namespace')}.")


@contextmanager
def exclusive(
    session: Session, claim: Claim | None = None, *, spans_tasks: bool = False, keep: bool = False
) -> Iterator[None]:
    """Takes the lock, and looks again for others' work under it.

    A job that `spans_tasks` reads the cluster anew, and gives back a lock that its earlier task took. Any other leaves
    such a lock to the job in whose hook it runs. The lock outlasts the task with `keep`, and for tasks on hosts.
    """
    lock = session.lock
    is_nested = lock.held
    lock.acquire(for_playbook=True)
    is_ours = not is_nested and (spans_tasks or not lock.inherited)
    try:
        if spans_tasks and not lock.inherited and not is_nested:
            session.cluster.forget()
        if claim:
            refuse_unfinished_work(session, claim)
        yield
        is_ours = is_ours and not keep
    except NeedsHelpError as pause:
        is_ours = is_ours and not isinstance(pause.step, RunTasks)
        if spans_tasks and isinstance(pause.step, ByHand):
            session.run.say(f"stopped for you to act: {pause.step.instructions}")
        raise
    finally:
        if is_ours:
            lock.release()
