"""The states on the way: a workload's own old pods can keep its new ones from starting."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._kube.objects import HOSTNAME_LABEL, TEMPLATE_HASH
from .._kube.snapshot import Snapshot
from .demand import Demand, as_it_is
from .movers import Mover
from .node_rules import Refusal
from .scheduler import SimulatedScheduler
from .slots import Slot

_BETWEEN_PODS = ("pod_affinity", "pod_anti_affinity", "topology_spread")
_MOST_PODS = 12
_MOST_CHECKS = 5000
_UNPROVEN = Refusal("topology_spread", "its placement rules may together leave a new pod no node")


class Handover:
    def __init__(self, mover: Mover, snapshot: Snapshot) -> None:
        self._mover = mover
        self._attached = [as_it_is(pod, snapshot) for pod in mover.old]
        self._detached = [
            replace(item, labels={key: value for key, value in item.labels.items() if key != TEMPLATE_HASH})
            for item in self._attached
        ]

    @property
    def old(self) -> list[Demand]:
        return [*self._attached, *self._detached]

    def against_eviction(self, scheduler: SimulatedScheduler) -> Refusal | None:
        return self._try(scheduler, range(len(self._attached)), surge=False)

    def against_surge(self, scheduler: SimulatedScheduler) -> Refusal | None:
        """The last old pod meets the most new ones, so one from each domain is tried as the last."""
        first = self._mover.new[0]
        rules = (*first.spreads, *first.required("podAntiAffinity"))
        keys = {rule["topologyKey"] for rule in rules} - {HOSTNAME_LABEL}
        lasts = {
            tuple(scheduler.nodes.slots[pod.node].node.labels.get(key) for key in keys): index
            for index, pod in enumerate(self._mover.old)
        }
        for last in lasts.values():
            order = [*(index for index in range(len(self._attached)) if index != last), last]
            if refusal := self._try(scheduler, order, surge=True):
                return refusal
        return self.in_some_order(scheduler, surge=True)

    def in_some_order(self, scheduler: SimulatedScheduler, surge: bool) -> Refusal | None:
        """A spread and a second rule can corner each other, so every order and choice of node is tried."""
        mover, first = self._mover, self._mover.new[0]
        keys = {rule["topologyKey"] for rule in (*first.spreads, *first.required("podAntiAffinity"))}
        if not first.spreads or len(keys) < 2 or len(mover.new) < 2:
            return None
        wide = sorted(keys - {HOSTNAME_LABEL})
        slots = scheduler.nodes.candidates(first).slots
        nodes_in = Counter(slot.node.labels.get(wide[0]) for slot in slots)
        if len(wide) == 1 and min(nodes_in.values()) >= len(mover.new):
            return None  # Each zone always has a node with none of its pods.
        homes = [scheduler.nodes.slots[pod.node] for pod in mover.old]
        seen: set[tuple[frozenset[int], tuple[str, ...]]] = set()

        def explore(left: frozenset[int], used: tuple[str, ...]) -> Refusal | None:
            if (left, used) in seen:
                return None
            seen.add((left, used))
            if len(seen) * len(slots) > _MOST_CHECKS:
                return _UNPROVEN
            for index in left:
                new = mover.new[index]
                with self._leaving(scheduler, index, homes[index], surge):
                    admitting = [slot for slot in scheduler.nodes.candidates(new).slots if scheduler.admits(new, slot)]
                    if not admitting and (refusal := scheduler.why_not(new)).rule in _BETWEEN_PODS:
                        return refusal
                # Nodes of one zone that hold equally many of its new pods are alike.
                alike = {(*map(slot.node.labels.get, wide), used.count(slot.node.name)): slot for slot in admitting}
                for slot in alike.values():
                    with self._leaving(scheduler, index, homes[index], surge=False):
                        scheduler.add(new, slot)
                        found = explore(left - {index}, tuple(sorted((*used, slot.node.name))))
                        scheduler.remove(new, slot)
                    if found:
                        return found
            return None

        with self._rewound(scheduler):
            return explore(frozenset(range(len(homes))), ()) if len(homes) <= _MOST_PODS else _UNPROVEN

    @contextlib.contextmanager
    def _leaving(self, scheduler: SimulatedScheduler, index: int, home: Slot, surge: bool) -> Iterator[None]:
        scheduler.remove(self._attached[index], home)
        if surge:
            scheduler.add(self._detached[index], home)
        yield
        if surge:
            scheduler.remove(self._detached[index], home)
        scheduler.add(self._attached[index], home)

    @contextlib.contextmanager
    def _rewound(self, scheduler: SimulatedScheduler) -> Iterator[None]:
        """This workload before its move, and every other after its own."""
        mover = self._mover
        before = [
            (demand, scheduler.nodes.slots[pod.node]) for demand, pod in zip(self._attached, mover.old, strict=True)
        ]
        for entry in mover.placed.items():
            scheduler.remove(*entry)
        for entry in before:
            scheduler.add(*entry)
        yield
        for entry in before:
            scheduler.remove(*entry)
        for entry in mover.placed.items():
            scheduler.add(*entry)

    def _try(self, scheduler: SimulatedScheduler, order: Sequence[int], surge: bool) -> Refusal | None:
        """Replay the move in one order, and leave the scheduler as it was."""
        with self._rewound(scheduler), contextlib.ExitStack() as undo:
            for index in order:
                new, home = self._mover.new[index], scheduler.nodes.slots[self._mover.old[index].node]
                with self._leaving(scheduler, index, home, surge):
                    if not (slot := scheduler.place(new)):
                        refusal = scheduler.why_not(new)
                        return refusal if refusal.rule in _BETWEEN_PODS else None
                undo.callback(scheduler.remove, new, slot)
                undo.enter_context(self._leaving(scheduler, index, home, surge=False))
        return None
