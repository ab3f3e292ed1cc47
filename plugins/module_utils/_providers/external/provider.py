"""Pools that something else makes and removes. A pool is the Nodes that share a label's value, and none is written."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.objects import TYPE_LABEL, Node
from ..._values import Json, count, release, some
from ..base import Change, Intent, Pool, PoolRequest, Provider, ProviderContext, Step
from .labels import pool_label

_ETCD_LABEL = "node-role.kubernetes.io/etcd"
_CONDITION_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class ExternalProvider(Provider):
    makes_machines = False

    def __init__(self, context: ProviderContext) -> None:
        self.kube = context.connect(None)
        self._label: str | None = context.settings.get("label")
        self._groups: dict[str, list[Node]] = {}
        """As last seen, with the unlabelled nodes under the empty name."""

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        if nodes and not self._groups:  # Once, so that the nodes which come and go cannot change its meaning.
            self._label = pool_label(nodes, self._label)
        self._groups = {}
        for node in nodes:
            self._groups.setdefault(node.labels.get(self._label or "", ""), []).append(node)
        return {name: _pool(name, own) for name, own in self._groups.items() if name and not any(map(_governs, own))}

    def why_not_a_pool(self, name: str) -> str | None:
        if governing := [node.name for node in self._groups.get(name, ()) if _governs(node)]:
            return (
                f"The nodes with {self._label}={name} are no pool, since {some(governing)} run the control plane or "
                "etcd, which a drain does not move. Give the workers a value of their own, or use node_drain."
            )
        return None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        """A request may only describe what exists."""
        if base is None or base.name != request.name:
            raise InputError(self.why_not_a_pool(request.name) or self._missing(request.name))
        if request.spec:
            raise _cannot(f"give pool {base.name} a spec ({some(map(str, request.spec))})", "Take the spec out")
        asked, running = release(request.version), release(base.version)
        for what, wanted, present, agrees in (
            ("size", request.size, base.size, request.size == base.size),
            ("machine type", request.machine_type, base.machine_type, request.machine_type == base.machine_type),
            ("version", request.version, base.version, asked and asked == running[: len(asked)]),
        ):
            if wanted not in (None, "") and not agrees:
                raise _cannot(
                    f"change the {what} of pool {base.name} from {present or 'unknown'} to {wanted}",
                    "Change it with the tool that owns the pool, after node_drain on any node that goes; or leave "
                    f"the {what} out",
                )
        return base

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        pairs = ((name, getattr(current, name), getattr(wanted, name)) for name in ("machine_type", "version"))
        return [Change(name, before, after, fixed=True) for name, before, after in pairs if before != after]

    def review(self, intent: Intent) -> list[Finding]:
        if intent.leaving is None:
            return []
        if intent.managed:
            raise _cannot_remove(intent.leaving.name)
        unlabelled = [node.name for node in self._groups.get("", ()) if not _governs(node)]
        cause = f"The label {self._label} is missing on {count(len(unlabelled), 'worker')}: {some(unlabelled)}."
        remedy = f"Label any that will end with {intent.leaving.name}, or it is not drained."
        return [Finding("warning", "unlabelled_nodes", "Cluster", cause, remedy)] if unlabelled else []

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        """Its own, once they are all Ready."""
        return [_when_ready(node) for node in self._groups.get(wanted.name, ())][: wanted.size]

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        raise InputError(self._missing(wanted.name))

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        raise _cannot(f"change pool {wanted.name}", "Use the tool that owns it")

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        return self.update(pool, pool.nodes)

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        raise _cannot_remove(name)

    def _missing(self, name: str) -> str:
        return (
            f"No node has the label {self._label}={name}, and the provider external cannot create a pool. Correct the "
            "name, or make it with the tool that owns the pools and wait until its nodes have joined."
        )


def _cannot(what: str, remedy: str) -> InputError:
    return InputError(f"The provider external writes no pool, so it cannot {what}. {remedy}.")


def _cannot_remove(name: str) -> InputError:
    return _cannot(f"delete pool {name}", "Empty it with migrate_pool, then remove it with the tool that owns it")


def _governs(node: Node) -> bool:
    return node.control_plane or _ETCD_LABEL in node.labels


def _pool(name: str, nodes: Sequence[Node]) -> Pool:
    types = sorted({node.labels[TYPE_LABEL] for node in nodes if node.labels.get(TYPE_LABEL)})
    oldest = min(filter(None, (node.kubelet_version for node in nodes)), key=release, default=None)
    return Pool(name, len(nodes), "+".join(types) or None, oldest, machines=len(nodes), nodes=tuple(nodes))


def _when_ready(node: Node) -> Node:
    passing = (*_CONDITION_TAINTS, *node.startup_taints)
    spec = {**node.spec, "taints": [taint for taint in node.taints if taint["key"] not in passing]}
    status = {**node.status, "conditions": [{"type": "Ready", "status": "True"}]}
    return Node({**node.raw, "spec": spec, "status": status})
