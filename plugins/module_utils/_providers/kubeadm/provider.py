"""Machines that kubeadm joins and resets. A pool is a node label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._errors import InputError, NodePoolError
from ..._findings import Finding
from ..._kube import kinds
from ..._kube.client import ApiError
from ..._kube.objects import TYPE_LABEL, Node
from ..._kube.selectors import matches, parse_selector
from ..._values import Json, as_text, merge_patch, refuse_blank_keys, some, suggestion
from ..base import Change, Done, Intent, Permission, Pool, PoolRequest, ProviderContext, RunTasks, Step, Waiting
from ..metal.inventory import Machine, addresses, as_host, node_at
from ..metal.marks import checked_labels
from ..metal.provider import HAND_OVER, MACHINE_FIELDS, MetalProvider, lasting, machines_of, task_file
from .bootstrap import ClusterInfo, revoke_token
from .designs import Designs, is_chosen, kubelet_may_set, plain_taints, shared_by
from .host import fingerprint

_FIELDS = (*MACHINE_FIELDS, HAND_OVER, "selector", "labels", "taints", "kubelet_args")
_PLACE_LABELS = ("topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/")


class KubeadmProvider(MetalProvider):
    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        self._label = next(iter(checked_labels({context.settings["pool_label"]: ""})))
        self._join_tasks, self._reset_tasks = (task_file(context.settings, n) for n in ("join_tasks", "reset_tasks"))
        self.kube = context.connect(None)
        self._designs = Designs(self.kube)

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        designs = self._designs.read()
        names = {*designs, *filter(None, (node.labels.get(self._label) for node in nodes))}
        return {name: self._observed(name, designs.get(name), nodes) for name in sorted(names)}

    def _observed(self, name: str, design: Json | None, nodes: Sequence[Node]) -> Pool:
        own = self._members(name, nodes)
        spec = shared_by(own, self._label) if design is None else dict(design)
        joining = [machine for machine in spec.pop("joining", ()) if not node_at(machine, own)]
        machines = [*({"address": node.addresses[0]} for node in own if node.addresses), *joining]
        return Pool(
            name,
            len(own) + len(joining),
            spec.get("labels", {}).get(TYPE_LABEL),
            own[0].kubelet_version if own else None,
            {**spec, "nodes": machines},
            machines=len(own),
            nodes=tuple(own),
        )

    def _members(self, name: str, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if node.labels.get(self._label) == name]

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        for key in request.spec:
            if key not in _FIELDS:
                raise InputError(
                    f"{key} is not a field of a kubeadm pool.{suggestion(str(key), _FIELDS)} "
                    f"The fields are: {', '.join(_FIELDS)}."
                )
        refuse_blank_keys(request.spec, ("selector", "nodes"), "the pool's spec")
        spec = dict(request.spec)
        if (selector := spec.pop("selector", None)) is not None:
            chosen = [node for node in self._nodes() if matches(parse_selector(selector), node.labels)]
            if not chosen:
                raise InputError(f"No Node matches the selector {selector!r}, so there is none to adopt. Check it.")
            spec["nodes"] = [*spec.get("nodes", ()), *({"address": n.addresses[0]} for n in chosen if n.addresses)]
        arguments = spec.get("kubelet_args") or {}
        if not isinstance(arguments, dict) or arguments.keys() & {"node-labels", "register-with-taints"}:
            raise InputError("kubelet_args is a map of flags to values. Labels and taints have fields of their own.")
        if arguments:
            spec["kubelet_args"] = {str(key).lstrip("-"): _as_flag(value) for key, value in arguments.items()}
        return self._designed(replace(request, spec=spec), base)

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        changes = super().changes(current, wanted)
        if changes or current.name != wanted.name:
            return changes
        behind = [node.name for node in current.nodes if _marks(node, wanted.spec, {}) != (node.labels, node.taints)]
        behind += addresses(self._designs.read().get(current.name, {}).get("joining", ()))
        return [Change("nodes to join or label", behind, [])] if behind else []

    def review(self, intent: Intent) -> list[Finding]:
        findings = super().review(intent)
        leaving = intent.leaving.nodes if intent.leaving and intent.managed else ()
        for node in (node for node in leaving if node.control_plane):
            cause = "It is a control-plane node with a worker pool's label, and would be reset with that pool."
            remedy = f"Remove the label: kubectl label node {node.name} {self._label}-"
            findings.append(Finding("blocked", "control_plane_machine", f"Node {node.name}", cause, remedy))
        nodes = self._nodes() if intent.wanted and intent.managed else None
        joins = nodes is not None and intent.wanted and not all(node_at(m, nodes) for m in machines_of(intent.wanted))
        if (joins and not self._join_tasks) or (leaving and not self._reset_tasks):
            ClusterInfo.read(self.kube)
        return findings

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        return self.update(wanted, nodes)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        """Never removes a machine: `remove_nodes` does."""
        found = [(machine, node_at(machine, nodes)) for machine in machines_of(wanted)]
        before = self._designs.read().get(wanted.name)
        if before is None and (members := self._members(wanted.name, nodes)):
            before = shared_by(members, self._label)
        for machine, node in found:
            if node and (other := node.labels.get(self._label, wanted.name)) != wanted.name:
                return Waiting(f"{node.name} is still in pool {other}")
            if node and not self._mark(node, wanted, before or {}, machine):
                return Waiting(f"labelling {node.name}")
        missing = [machine for machine, node in found if node is None]
        self._designs.write(wanted.name, lasting(wanted.spec) | ({"joining": missing} if missing else {}))
        if missing:
            return self._join(wanted, missing, nodes)
        if not self._join_tasks:
            revoke_token(self.kube)  # One that a killed run left.
        unready = [node.name for _unused, node in found if node and not node.ready]
        return Waiting(f"{some(unready)} joined but not yet Ready") if unready else Done()

    def _mark(self, node: Node, wanted: Pool, before: Json, machine: Machine) -> bool:
        labels, taints = _marks(node, wanted.spec, before if self._label in node.labels else {})
        labels = {**machine.get("labels", {}), **labels, self._label: wanted.name}
        if labels == node.labels and taints == node.taints:
            return True
        metadata = {"resourceVersion": node.version, "labels": merge_patch(node.labels, labels)}
        try:
            self.kube.patch(kinds.NODES.path_of(node), {"metadata": metadata, "spec": {"taints": taints}})
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True

    def _join(self, wanted: Pool, missing: Sequence[Machine], nodes: Sequence[Node]) -> Step:
        hosts = [
            as_host(machine, receipt)
            for machine in missing
            if not self._inventory.has_finished(receipt := f"join {machine['address']} to {wanted.name}")
        ]
        if not hosts:
            return Waiting(f"no Node has registered from {some(addresses(missing))}; see the kubelet's log there")
        unjoined = [machine for machine in missing if machine["address"] in addresses(hosts)]
        if tasks := self._hand_over(wanted.name, unjoined):
            return tasks
        labels = {**wanted.spec.get("labels", {}), self._label: wanted.name}
        variables = {
            **self._host_variables(self._join_tasks),
            "pool": wanted.name,
            "labels": {key: value for key, value in labels.items() if kubelet_may_set(key)},
            "taints": wanted.spec.get("taints", []),
            "kubelet_args": wanted.spec.get("kubelet_args", {}),
            "version": wanted.version or "",
            "cluster_version": self.kube.get("/version")["gitVersion"],
            "taken_names": [node.name for node in nodes],
            "ignore_preflight_errors": self._settings["ignore_preflight_errors"],
        }
        return RunTasks("kubeadm_join.yml", tuple(hosts), f"joining {some(addresses(hosts))}", variables)

    def _host_variables(self, own_tasks: str) -> Json:
        return {
            "file": own_tasks,
            "controller": fingerprint(),
            "ca_certificates": "" if own_tasks else ClusterInfo.read(self.kube).ca_certificates,
            "cri_socket": self._settings.get("cri_socket") or "",
        }

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        return Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        if members := self._members(name, nodes):
            return self._remove(members)
        self._designs.write(name, None)
        return Done()

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        leaving = [node for node in self._members(name, nodes) if node.name in victims]
        return self._remove(leaving) if leaving else Done()

    def _remove(self, leaving: Sequence[Node]) -> Step:
        """The reset comes first: the Node is all that tells a later run which machine still needs one."""
        hosts = []
        for node in leaving:
            if node.control_plane or not node.addresses:
                problem = "is a control-plane node" if node.addresses else "has no address"
                raise NodePoolError(f"{node.name} {problem}, and is not reset. Remove its label {self._label}.")
            if self._inventory.has_finished(receipt := f"reset {node.uid}"):
                self._delete_node(node)
                continue
            machine, info = {"address": node.addresses[0], "name": node.name}, node.status.get("nodeInfo") or {}
            identity = {"machine_id": info.get("machineID", ""), "system_uuid": info.get("systemUUID", "")}
            hosts.append(as_host(machine, receipt) | identity)
        if hosts:
            reason = f"resetting {some(addresses(hosts))}"
            return RunTasks("kubeadm_reset.yml", tuple(hosts), reason, self._host_variables(self._reset_tasks))
        return Waiting(f"deleting the Nodes {some(node.name for node in leaving)}")

    def _delete_node(self, node: Node) -> None:
        if not node.terminating:
            self.kube.delete(kinds.NODES.path_of(node), node.uid)

    def abandon(self, address: str, node: Node | None) -> Step:
        if node is None:
            for name, design in self._designs.read().items():
                joining = [machine for machine in design.pop("joining", ()) if machine["address"] != address]
                self._designs.write(name, design | ({"joining": joining} if joining else {}))
            return Done()
        self._delete_node(node)
        return Waiting(f"deleting the Node {node.name}")

    def permissions(self) -> list[Permission]:
        token = [] if self._join_tasks else [Permission("", "secrets", ("get", "create", "delete"), "kube-system")]
        return [
            Permission("", "nodes", ("patch", "delete")),
            Permission("", "configmaps", ("get", "create", "patch"), "kube-system"),
            *token,
        ]

    def _pool_labels(self, name: str) -> dict[str, str]:
        return {self._label: name}

    def _own_labels(self, node: Node, pool: Pool) -> dict[str, str]:
        shared = {self._label, *pool.spec.get("labels", ())}
        kept = (key for key in node.labels if key.startswith(_PLACE_LABELS) or is_chosen(key))
        return {key: node.labels[key] for key in kept if key not in shared}


def _as_flag(value: object) -> str | None:
    return None if value is None else as_text(value)


def _marks(node: Node, spec: Json, before: Json) -> tuple[dict[str, str], list[Json]]:
    """Its labels and taints, with those of `spec` and without those that only `before` had."""
    labels = {key: value for key, value in node.labels.items() if key not in before.get("labels", {})}
    wanted = spec.get("taints", [])
    replaced = {(taint["key"], taint["effect"]) for taint in (*before.get("taints", ()), *wanted)}
    held = list(zip(node.taints, plain_taints(node), strict=True))
    kept = [taint for taint, plain in held if plain in wanted or (plain["key"], plain["effect"]) not in replaced]
    return labels | spec.get("labels", {}), kept + [taint for taint in wanted if taint not in plain_taints(node)]
