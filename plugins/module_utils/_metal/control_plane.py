"""`gdc_control_plane`: remove, wait, add, wait. Where a run has got to is read from the Cluster itself."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._errors import InputError
from .._kube.objects import Node
from .._kube.selection import NodeSelection
from .._operations.exclusive import exclusive
from .._operations.node_state import set_node_state
from .._providers.base import Step, Waiting
from .._providers.gdc.cluster_edits import with_members
from .._providers.gdc.site import embedded_machines
from .._providers.gdc.writer import Edit
from .._providers.metal.inventory import Machine, addresses, node_at
from .._session import Session
from .._values import Json
from .cluster_update import ClusterUpdate


def replace_members(session: Session, replacements: Json, force_remove: bool) -> Json:
    update = ClusterUpdate(session)
    before = _members(update)
    pairs = _pairs(update, replacements, before)
    # One that is half done comes first, so that the control plane is never two machines short.
    todo = sorted((pair for pair in pairs if pair[1] not in before), key=lambda pair: pair[0] in before)
    after = [*(address for address in before if address not in dict(pairs)), *(new for _old, new in todo)]
    update.refuse_if_taken([new for _old, new in todo])
    session.run.topic = "control plane"
    if session.run.read_only and todo:
        old, new = todo[0]
        update.check([_edit(update, sorted({*before} ^ {old if old in before else new}))], needs_empty_nodes=False)
        _drain(update, old)
    elif not session.run.read_only:
        if len(todo) < len(pairs) and not (todo and todo[0][0] not in before):  # An added one may still be joining.
            update.until(update.settled)
        for old, new in todo:
            _remove(update, old, force_remove)
            _add(update, new)
    diff = {"before": {"members": before}, "after": {"members": after}}
    return {"changed": bool(todo), "members": after, "diff": diff}


def _machines(update: ClusterUpdate) -> list[Machine]:
    return embedded_machines(update.site.cluster().spec, "controlPlane")


def _members(update: ClusterUpdate) -> list[str]:
    return addresses(_machines(update))


def _pairs(update: ClusterUpdate, replacements: Json, members: Sequence[str]) -> list[tuple[str, str]]:
    option = update.session.label("replace")
    named = [addresses(update.inventory.machines([old, new])) for old, new in replacements.items()]
    listed = [address for pair in named for address in pair]
    if any(len(pair) != 2 for pair in named) or len(set(listed)) < len(listed):
        raise InputError(f"{option} must map each machine to one other, and name none twice. Correct it.")
    pairs = [(pair[0], pair[1]) for pair in named]
    for old, new in pairs:
        if old in members and new in members:
            raise InputError(f"{new} is in the control plane already. In {option}, name a free machine.")
    # An odd control plane that has lost a machine is even. Anything else is a mistyped address, and no resumed run.
    begun = [old for old, new in pairs if old not in members and new not in members]
    if len(begun) > (len(members) + 1) % 2:
        raise InputError(f"{begun[-1]} is not in the control plane, which is {', '.join(members)}. Correct {option}.")
    return pairs


def _edit(update: ClusterUpdate, members: Sequence[str]) -> Edit:
    return Edit("Cluster", update.site.name, partial(with_members, "controlPlane", members))


def _drain(update: ClusterUpdate, address: str) -> None:
    machine = next((item for item in _machines(update) if item["address"] == address), {"address": address})
    if (node := node_at(machine, update.nodes())) and node.ready:
        set_node_state(update.session, NodeSelection([node.name]), "drained")


def _remove(update: ClusterUpdate, old: str, force_remove: bool) -> None:
    session, members = update.session, _members(update)
    machine = next((item for item in _machines(update) if item["address"] == old), {"address": old})
    edits = [_edit(update, [address for address in members if address != old])]

    def removed(nodes: Sequence[Node]) -> Step:
        if (node := node_at(machine, nodes)) is None or not node.ready:
            if force_remove:
                update.site.force_removal(old)
            elif node:
                return Waiting(f"{old} is not Ready; if it is dead, set {session.label('force_remove')}")
        return update.settled(nodes, [machine])

    if old in members:
        update.check(edits, needs_empty_nodes=False)
        _drain(update, old)
    with exclusive(session):
        if old in members:
            update.check(edits)  # Another member may have failed during the drain.
            session.run.say(f"removing {old}")
            update.apply(edits)
        update.until(removed)


def _add(update: ClusterUpdate, new: str) -> None:
    with exclusive(update.session):
        edits = [_edit(update, [*_members(update), new])]
        update.check(edits)
        update.session.run.say(f"adding {new}")
        update.apply(edits)
        update.until(update.settled)
