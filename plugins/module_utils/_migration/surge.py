"""`surge`: green grows by a few nodes, as much of blue goes, and so on. Each step is one batch of the record."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from .._drain.marks import SHIELDS
from .._drain.order import Turn
from .._errors import InputError
from .._kube import kinds
from .._kube.objects import Node, scaled
from .._kube.quantities import pod_resources
from .._operations import preflight
from .._operations.autoscaling import resume_autoscaling
from .._operations.pools import no_such_pool, wait_until_ready
from .._operations.steps import carry_out
from .._plan.model import Plan
from .._plan.pace import Pace, choose_leaving
from .._plan.render import BlockedError
from .._providers.base import Batch, Intent, Pool, PoolRequest
from .._state.record import stored_batch
from .._values import count
from .._workloads.classify import classify_all, pods_to_move
from .autoscaling import freeze
from .migration import Migration
from .remaining import RemainingSteps

_MOST_LINES = 6


def in_steps(migration: Migration, remaining: RemainingSteps, surge: int | str) -> RemainingSteps:
    """For a migration that has yet to begin."""
    request, final = migration.request, remaining.green
    _refuse_conflicts(migration, remaining)
    blue, green = migration.pools[migration.blue], migration.pools.get(migration.green)
    pace = Pace(scaled(surge, final.size), len(blue.nodes), green.size if green else 0, final.size)
    if pace.green_from + pace.surge >= final.size or pace.blue < 2:
        return remaining
    if migration.provider.choose_victims(blue, replace(blue, size=pace.blue - 1)) is None:
        raise InputError(
            f"{migration.session.label('surge')} removes chosen nodes, and {migration.session.provider_name} cannot be "
            f"told which nodes of pool {blue.name} to remove. docs/surge.md says what each provider needs for that. "
            "Supply it, or leave the surge out."
        )

    def design(size: int) -> Pool:
        with suppress(InputError):
            return migration.provider.design(replace(request.green, size=size), green or blue)
        return migration.provider.design(PoolRequest(final.name, size), final)  # A minimum in the spec gives way.

    ladder, size = [], pace.green_from
    while size + pace.surge < final.size:
        ladder.append(next_design(migration, design, size, pace.surge))
        size = ladder[-1].size
    return replace(remaining, batches=_batches(migration, pace, [*ladder, final]), pace=pace)


def _refuse_conflicts(migration: Migration, remaining: RemainingSteps) -> None:
    request, label = migration.request, migration.session.label
    conflicts = {
        "another tool owns the pools, so none may be resized": not request.managed,
        f"{label('size')} is auto, and the steps need green's size from the start": request.auto_size,
        "a hand-over has batches of its own": len(remaining.batches) > 1,
    }
    for cause in (cause for cause, applies in conflicts.items() if applies):
        raise InputError(f"{label('surge')} cannot be used here: {cause}. Keep one of the two.")


def next_design(migration: Migration, design: Callable[[int], Pool], size: int, surge: int) -> Pool:
    """The largest that the provider takes, of at most `surge` nodes more. It may need the same number in each zone."""
    warnings = list(migration.run.warnings)
    found = next(
        (pool for pool in map(design, range(size + surge, size, -1)) if size < pool.size <= size + surge), None
    )
    least = found or design(size + 1)
    migration.run.warnings[:] = warnings  # They are about sizes that the user has not asked for.
    if not found:
        raise InputError(
            f"Pool {least.name} cannot grow from {size} by {count(surge, 'node')} or fewer: the next size that its "
            f"zones and limits allow is {least.size}. Raise {migration.session.label('surge')}, or lower its minimum."
        )
    return found


def _batches(migration: Migration, pace: Pace, ladder: Sequence[Pool], begun: Collection[str] = ()) -> list[Batch]:
    """From the pools as they are now, through the sizes of `ladder`."""
    blue, green = migration.pools[migration.blue], migration.pools.get(migration.green)
    left, loads, batches = list(blue.nodes), loads_of(migration, blue.nodes), []
    late = _with_late_pods(migration, blue.nodes)
    for design in (design for design in ladder[:-1] if not green or design.size >= green.size):
        if (number := len(left) - pace.blue_beside(design.size)) > 0:
            is_there = green and len(green.nodes) >= design.size
            arrived = green.nodes if green and is_there else migration.provider.predict_nodes(design, green or blue)
            leaving = choose_leaving(left, number, arrived, loads, begun, late)
            left = [node for node in left if node not in leaving]
            batches.append(Batch(design, tuple(sorted(node.name for node in leaving))))
    return [*batches, Batch(ladder[-1])]


def _with_late_pods(migration: Migration, nodes: Sequence[Node]) -> set[str]:
    request = migration.request
    if not (request.order.last or request.gap_window.text):
        return set()
    snapshot = migration.cluster.load(kinds.DRAIN_KINDS)
    items = classify_all(snapshot, {node.name for node in nodes}, migration.policy, time.time())
    late = (
        item for item in items if request.order.turn_of(item) is Turn.LAST or (item.gap and request.gap_window.text)
    )
    return {pod.node for item in late for pod in item.leaving}


def loads_of(migration: Migration, nodes: Sequence[Node]) -> dict[str, float]:
    """Each node's greatest share of what all their pods request, or of those pods."""
    snapshot = migration.cluster.load(kinds.WORKLOAD_KINDS)
    requests = {node.name: Counter[str]() for node in nodes}
    for pod in pods_to_move(snapshot, requests, migration.policy):
        requests[pod.node].update({**pod_resources(pod.spec), "pods": 1})
    total = sum(requests.values(), Counter[str]())
    return {name: max((own[key] / total[key] for key in total), default=0.0) for name, own in requests.items()}


def step_lines(migration: Migration, remaining: RemainingSteps) -> list[str]:
    blue, green, batches = migration.blue, migration.green, remaining.batches
    left = len(migration.pools[blue].nodes) if blue in migration.pools else 0
    lines, peak = [], 0
    for number, batch in enumerate(batches, migration.unfinished.batch + 1 if migration.unfinished else 1):
        peak = max(peak, left + batch.green.size)
        going = left if batch.nodes is None else len(batch.nodes)
        left -= going
        lines.append(f"  step {number}: {green} has {count(batch.green.size, 'node')}; {going} of {blue} go")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 3 : -1] = ["  ..."]
    return [
        f"{count(len(batches), 'step')}, with {peak} nodes in the two pools at the peak; the first and the last soak",
        *lines,
        f"  once a node of {blue} has gone, a rollback must grow {blue} again, in steps too",
    ]


def _plan_steps_again(migration: Migration, pace: Pace) -> None:
    """Nodes and pods come and go between steps, and only green's real nodes show their zones."""
    record = migration.record
    if migration.blue in migration.pools:
        designs = {item["green"]["size"]: Pool(**item["green"]) for item in record.batches}
        begun = record.current_batch.nodes if record.notes.counted_batch == record.batch else ()
        batches = _batches(migration, pace, [designs[size] for size in sorted(designs)], begun or ())
        record.batches[record.batch :] = map(stored_batch, batches)
    record.soak_until = 0.0
    migration.save()


def begin_step(migration: Migration, pace: Pace) -> None:
    record = migration.record
    _plan_steps_again(migration, pace)
    migration.run.say(f"step {record.batch + 1} of {len(record.batches)}")


def end_growth(migration: Migration, pace: Pace) -> bool:
    """False if blue has shrunk meanwhile, so that this step needs a larger green."""
    size = migration.record.current_batch.green.size
    _plan_steps_again(migration, pace)
    batch = migration.record.current_batch
    if batch.green.size > size:
        return False
    if batch.nodes is None:
        settle(migration, batch.green)
    else:  # Its autoscaler would take more than the surge.
        freeze(migration, migration.green)
    return True


def _pool(migration: Migration, name: str) -> Pool:
    pools = migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes)
    if name not in pools:
        raise no_such_pool(name, pools)
    return pools[name]


def frozen(migration: Migration, name: str) -> Pool:
    """Some providers take no size while the autoscaler is on."""
    _pool(migration, name)
    freeze(migration, name)
    return _pool(migration, name)


def grow(migration: Migration, name: str, size: int) -> None:
    session, provider, pool = migration.session, migration.provider, frozen(migration, name)
    wanted = provider.design(PoolRequest(name, max(size, pool.size)), pool)
    if wanted.size > pool.size:
        if (objections := Plan(preflight.review(session, Intent(migration.pools, wanted)))).blockers:
            raise BlockedError(f"Pool {name} needs {count(wanted.size, 'node')}, and cannot have them.", objections)
        migration.run.say(f"growing pool {name} to {count(wanted.size, 'node')}")
    carry_out(lambda nodes: provider.update(wanted, nodes), migration.cluster, session.deadline())


def await_nodes(migration: Migration, name: str) -> None:
    def shield(pool: Pool) -> str:
        migration.marker.apply(pool.nodes, put=SHIELDS)
        return ""

    wait_until_ready(migration.provider, migration.cluster, name, migration.session.deadline(), shield)


def settle(migration: Migration, design: Pool) -> None:
    """Gives a pool that has its nodes the limits and the autoscaling of its design, which gave way to the steps."""
    provider, pool, key = migration.provider, _pool(migration, design.name), f"scaling/{design.name}"
    if design.scaling is not None:
        migration.record.originals[key] = design.scaling
        migration.save()
    wanted = replace(design, size=max(design.size, pool.size))
    if (changes := provider.changes(pool, wanted)) and not any(change.fixed for change in changes):
        carry_out(lambda nodes: provider.update(wanted, nodes), migration.cluster, migration.session.deadline())
    resume_autoscaling(migration.session, design.name, design.scaling)
    _pool(migration, design.name)
