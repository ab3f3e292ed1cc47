"""`pool_scaling`: converging, for one pool and its size alone."""

from __future__ import annotations

from .._errors import InputError
from .._operations.pools import no_such_pool
from .._providers.base import PoolRequest
from .._session import Session
from .._values import Json
from .converge import MIGRATIONS, ScalingRequest, work_off
from .steps import Kind, Listed, Step, Survey


def scale(session: Session, name: str, size: int, request: ScalingRequest) -> Json:
    def find_steps(survey: Survey) -> list[Step]:
        listed_as = (entry for entry in survey.ledger.lineages if survey.pool_for(entry) == name)
        listed = Listed(PoolRequest(next(listed_as, name), size))
        pool, shrink = survey.pools.get(survey.pool_for(name)), survey.ledger.shrink
        if pool is None and not (shrink and shrink.pool == name):
            if size == 0 and listed.name in survey.ledger.lineages:
                return []  # A pool that is only its machines has gone with the last of them.
            raise no_such_pool(name, survey.pools)
        if pool and pool.scaling is not None and not shrink:
            bounds = "" if pool.max_size is None else f" within {pool.min_size} to {pool.max_size} nodes,"
            raise InputError(
                f"An autoscaler sets the size of pool {pool.name},{bounds} "
                "and would undo this. Change its limits, or turn it off, in the pool's spec in nodepool_pools."
            )
        steps = survey.steps([listed])
        if pool and (migrating := [step for step in steps if step.kind in MIGRATIONS]):
            raise _no_choice_of_victims(session, pool.name, migrating[0])
        return steps

    return work_off(session, find_steps, request)


def _no_choice_of_victims(session: Session, pool: str, step: Step) -> InputError:
    if step.kind is Kind.RESUME:
        return InputError(f"Pool {pool} is being replaced. Finish that with converge_pools, or run rollback_pool.")
    size = step.listed.request.size
    way = (
        f"Move to a smaller pool instead: run migrate_pool with -e 'nodepool_blue={pool} "
        f"nodepool_green={step.lineage.successor} nodepool_size={size}'."
        if size
        else "Empty it with node_drain, and then set its size with node_pool."
    )
    return InputError(
        f"Pool {pool} was not shrunk: with these credentials {session.provider_name} cannot be told which nodes to "
        f"remove, and might take busy ones. {way} docs/day-to-day.md says what each provider needs to shrink in place."
    )
