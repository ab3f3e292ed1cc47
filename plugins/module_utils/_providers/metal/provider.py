"""What the bare-metal providers share: a pool is a list of machines, which may be handed from one pool to another."""

from __future__ import annotations

import math
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._errors import InputError
from ..._findings import Finding
from ..._kube import kinds
from ..._kube.objects import HOSTNAME_LABEL, TYPE_LABEL, Node
from ..._values import Json, count, merged, refuse_blank_keys, some
from ..base import Batch, Change, Intent, Pool, PoolRequest, Provider, ProviderContext, RunTasks, Step, spec_changes
from ..fields import check_pool_name, typed_fields
from ..prediction import predicted_nodes
from .inventory import Inventory, Machine, addresses, as_address, as_host, node_at, words
from .marks import checked_labels, checked_taints

MACHINE_FIELDS = ("group", "addresses", "nodes")
HAND_OVER = "hand_over"
"""In a request and a design, how many of the old pool's machines come at a time. It is never written anywhere."""
_MOST_LISTED = 250_000
"""The record lists green's machines for each batch."""


def machines_of(pool: Pool) -> list[Machine]:
    return pool.spec.get("nodes") or []


def lasting(spec: Json) -> Json:
    """What a pool keeps of a design, its machines aside."""
    return {key: value for key, value in spec.items() if key not in ("nodes", HAND_OVER)}


def task_file(settings: Json, name: str) -> str:
    """The absolute path of a user's task file; empty if there is none."""
    if not settings.get(name):
        return ""
    if not os.path.isfile(settings[name]):
        raise InputError(f"The task file {settings[name]} ({name}) does not exist. Give its full path.")
    return str(os.path.abspath(settings[name]))


class MetalProvider(Provider):
    """A pool's spec has `nodes`, `labels` and `taints`. Its machine type is only a label."""

    makes_machines = False

    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._settings = context.settings
        self._inventory = Inventory(context.settings.get("inventory"))
        self._hand_over_tasks = task_file(context.settings, "hand_over_tasks")
        self._seen: Sequence[Node] = ()

    @abstractmethod
    def abandon(self, address: str, node: Node | None) -> Step:
        """Remove a dead machine from the cluster, with nothing needed from it."""

    @abstractmethod
    def _pool_labels(self, name: str) -> dict[str, str]:
        """The labels that make a Node one of that pool."""

    def _reserved(self, nodes: Sequence[Node]) -> dict[str, str]:
        """The addresses that no worker pool may have, and what each is."""
        return {address: "control-plane" for node in nodes if node.control_plane for address in node.addresses}

    def _own_labels(self, node: Node, pool: Pool) -> dict[str, str]:
        """The labels that a machine takes along when it is handed over."""
        return {}

    def _with_machines(self, pool: Pool, machines: list[Machine]) -> Pool:
        return replace(pool, size=len(machines), spec={**pool.spec, "nodes": machines})

    def _nodes(self) -> Sequence[Node]:
        self._seen = [Node(raw) for raw in self.kube.items(kinds.NODES.path)]
        return self._seen

    def _designed(self, request: PoolRequest, base: Pool | None) -> Pool:
        if base is None or base.name != request.name:
            check_pool_name(request.name, "bare-metal", longest=40)
        overrides = {key: value for key, value in request.spec.items() if key not in MACHINE_FIELDS}
        spec = merged(base.spec if base else {}, overrides)
        batch_size = typed_fields({HAND_OVER: spec.pop(HAND_OVER, 0)}, {HAND_OVER: int}, "the spec")[HAND_OVER]
        labels = checked_labels(spec.pop("labels", None) or {})
        if request.machine_type:
            labels |= checked_labels({TYPE_LABEL: request.machine_type})
        if claimed := labels.keys() & self._pool_labels(request.name).keys():
            raise InputError(f"The label {min(claimed)} follows from the pool's name. Remove it from the spec.")
        taints = checked_taints(spec.pop("taints", None) or [])
        spec |= {
            key: value for key, value in (("labels", labels), ("taints", taints), (HAND_OVER, batch_size)) if value
        }
        pool = Pool(request.name, 0, labels.get(TYPE_LABEL), request.version, spec)
        return self._with_machines(pool, self._choose_machines(request, base, bool(batch_size)))

    def _choose_machines(self, request: PoolRequest, base: Pool | None, hands_over: bool) -> list[Machine]:
        """Those that are handed over are added by `batches`."""
        nodes = self._nodes()
        pools = self.pools(nodes)
        existing = pools.get(request.name)
        present = machines_of(existing) if existing else []
        named = self._named(request.spec)
        if hands_over:
            return list({item["address"]: item for item in (*(named or ()), *present)}.values())
        if named is not None:
            known = {machine["address"]: machine for machine in present}
            machines = [{**known.get(machine["address"], {}), **machine} for machine in named]
            if request.size is not None and request.size > len(machines):
                raise InputError(
                    f"A size of {request.size} is asked for, but the spec names {count(len(machines), 'machine')}. "
                    "Name more, or remove the size."
                )
            return _best(machines, len(machines) if request.size is None else request.size, nodes)
        size = request.size
        if size is None:
            size = len(present) if existing else (len(base.nodes) or base.size) if base else 1
        if size <= len(present):
            return _best(present, size, nodes)
        return present + self._spares(request.name, size - len(present), pools, nodes)

    def _named(self, spec: Json) -> list[Machine] | None:
        refuse_blank_keys(spec, MACHINE_FIELDS, "the pool's spec")
        if not spec.keys() & MACHINE_FIELDS:
            return None
        machines = [machine for group in words(spec.get("group")) for machine in self._inventory.group(group)]
        machines += self._inventory.machines(spec.get("addresses"), empty_groups=False)
        entries = spec.get("nodes") or []
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and as_address(entry.get("address")) for entry in entries
        ):
            raise InputError("nodes must be a list of maps, each with an IP address: [{address: 10.0.0.5}].")
        machines += [{**entry, "address": as_address(entry["address"])} for entry in entries]
        listed = addresses(machines)
        if twice := [address for address in listed if listed.count(address) > 1]:
            raise InputError(f"The address {twice[0]} is named twice for this pool. Name each machine once.")
        return machines

    def _spares(self, name: str, number: int, pools: Mapping[str, Pool], nodes: Sequence[Node]) -> list[Machine]:
        taken = {*self._reserved(nodes), *(item for pool in pools.values() for item in addresses(machines_of(pool)))}
        spares = {machine["address"]: machine for machine in self._inventory.machines(self._settings.get("spares"))}
        free = [item for address, item in spares.items() if address not in taken and not node_at(item, nodes)]
        if len(free) < number:
            raise InputError(
                f"Pool {name} needs {count(number, 'more machine')}, and there are {len(free)} spare. Name its "
                "machines in the spec ({group: GROUP} or {addresses: [...]}), list free ones in the provider's "
                "spares, or have a migration reuse the old pool's ({hand_over: 1})."
            )
        return free[:number]

    def _handed_over(self, machine: Machine, base: Pool) -> Machine:
        node = node_at(machine, base.nodes)
        known = {"name": node.name, "labels": self._own_labels(node, base)} if node else {}
        return {**machine, **known, "handed_over": True}

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        before, after = (
            {**lasting(pool.spec), "nodes": sorted(addresses(machines_of(pool)))} for pool in (current, wanted)
        )
        # Naming the type of machines that had none changes no machine.
        return spec_changes(before, after, lambda path: path == f"labels.{TYPE_LABEL}" and bool(current.machine_type))

    def review(self, intent: Intent) -> list[Finding]:
        if intent.wanted is None or not intent.managed:
            return []
        wanted = intent.wanted
        findings = []
        if HAND_OVER in wanted.spec and not intent.leaving and wanted.name not in intent.pools:
            cause, remedy = "Only a migration hands machines over.", "Use migrate_pool, or name this pool's machines."
            findings.append(Finding("blocked", "hand_over", f"Pool {wanted.name}", cause, remedy))
        reserved = self._reserved(self._nodes())
        others = (pool for pool in intent.pools.values() if pool.name != wanted.name)
        owners = {address: pool.name for pool in others for address in addresses(machines_of(pool))}
        for machine in machines_of(wanted):
            address, subject = machine["address"], f"Machine {machine['address']}"
            is_coming = machine.get("handed_over") and intent.leaving and owners.get(address) == intent.leaving.name
            if address in reserved:
                cause = f"It is a {reserved[address]} machine, and cannot be in the worker pool {wanted.name}."
                findings.append(Finding("blocked", "control_plane_machine", subject, cause, "Name another machine."))
            elif address in owners and not is_coming:
                cause = f"It is in pool {owners[address]}, and an address can be in one pool only."
                remedy = "Name another machine. To reuse the old pool's, set nodepool_green_spec: {hand_over: 1}."
                findings.append(Finding("blocked", "address_in_use", subject, cause, remedy))
            elif is_coming and "name" not in machine:
                cause = f"It is in pool {owners[address]} but has no Node, so it cannot be handed over."
                remedy = "Repair it, or take it out of that pool first."
                findings.append(Finding("blocked", "machine_without_node", subject, cause, remedy))
        return findings

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        labels = {**wanted.spec.get("labels", {}), **self._pool_labels(wanted.name)}
        # Nothing says that a new machine is the size of the old ones, unless both pools name the same type.
        model = like if like and wanted.machine_type else like and replace(like, machine_type="unknown")
        nodes = predicted_nodes(wanted, model, labels, wanted.spec.get("taints", []))
        self._seen = self._seen or self._nodes()
        for index, machine in enumerate(machines_of(wanted)):
            if node := node_at(machine, self._seen):
                kubelets = {key: value for key, value in node.labels.items() if key.endswith(("/os", "/arch"))}
                own = {HOSTNAME_LABEL: node.name, **kubelets, **machine.get("labels", {}), **labels}
                status = {**nodes[index].status, "allocatable": node.status.get("allocatable")}
                metadata = {"name": node.name, "labels": own}
                nodes[index] = Node({**nodes[index].raw, "metadata": metadata, "status": status})
        return nodes

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node] | None:
        kept = set(addresses(machines_of(wanted)))
        leaving = (machine for machine in machines_of(current) if machine["address"] not in kept)
        return [node for machine in leaving if (node := node_at(machine, current.nodes))]

    def batches(self, blue: Pool, green: Pool) -> list[Batch]:
        if HAND_OVER not in green.spec:
            return [Batch(green)]
        coming = [self._handed_over(machine, blue) for machine in machines_of(blue)]
        joined = [machine for machine in machines_of(green) if machine["address"] not in addresses(coming)]
        batches, size = [], green.spec[HAND_OVER]
        if size < (least := math.ceil(len(coming) ** 2 / _MOST_LISTED)):
            raise InputError(
                f"A record cannot hold so many batches. For the {len(coming)} machines of {blue.name}, "
                f"set hand_over to {least} or more."
            )
        while coming:
            batch, coming = coming[:size], coming[size:]
            names = tuple(str(machine.get("name", machine["address"])) for machine in batch)
            batches.append(Batch(self._with_machines(green, joined), names if coming else None))
            joined = joined + batch
        return [*batches, Batch(self._with_machines(green, joined), ())] if batches else [Batch(green)]

    def _hand_over(self, pool: str, machines: Sequence[Machine]) -> RunTasks | None:
        """The user's tasks for those of these machines, none of them in the cluster, that have left the old pool."""
        hosts = [
            as_host(machine, receipt)
            for machine in machines
            if machine.get("handed_over")
            and not self._inventory.has_finished(receipt := f"hand_over {machine['address']} to {pool}")
        ]
        if not (hosts and self._hand_over_tasks):
            return None
        reason = f"running the hand-over tasks on {some(addresses(hosts))}"
        return RunTasks("hand_over.yml", tuple(hosts), reason, {"file": self._hand_over_tasks, "pool": pool})


def _best(machines: list[Machine], size: int, nodes: Sequence[Node]) -> list[Machine]:
    """The `size` machines to keep, in their order. Cordoned ones go first, so a drain does not change the choice."""

    def worth(machine: Machine) -> tuple[bool, bool, bool]:
        node = node_at(machine, nodes)
        return (node is not None, bool(node and not node.cordoned), bool(node and node.ready))

    kept = sorted(machines, key=worth, reverse=True)[:size]
    return [machine for machine in machines if machine in kept]
