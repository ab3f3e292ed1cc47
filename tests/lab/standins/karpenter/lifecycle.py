"""A NodeClaim's life: launched, registered, initialized, drifted, and ended after a drain."""

import contextlib
import secrets

from lab.api import ApiError, unless_gone
from lab.objects import ZONE, has_condition, is_ready, is_tenant, is_terminating, node_of, timestamp
from lab.standins.karpenter.catalogue import TYPE, TYPES, cheapest, meets
from lab.standins.karpenter.claims import HASH, name_of, status_of

FINALIZER = "karpenter.sh/termination"
UNREGISTERED = {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}
DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}


class Lifecycle:
    """Each write names the version that it saw, so a stale view fails and is tried again."""

    def __init__(self, lab, cloud):
        self._lab, self._api, self._cloud = lab, lab.api, cloud

    def advance(self, claim, node, pool):
        if is_terminating(claim) or (node and is_terminating(node)):
            self._end(claim, node)
        elif not has_condition(claim, "Launched"):
            self._launch(claim)
        elif node is None:
            self._boot(claim)
        elif not has_condition(claim, "Registered"):
            self._register(claim, node)
        elif not has_condition(claim, "Initialized"):
            self._initialize(claim, node)
        elif pool and not has_condition(claim, "Drifted") and _has_drifted(claim, pool):
            self._set(claim, "Drifted")

    def _patch(self, resource, item, patch, **options):
        metadata = patch.get("metadata", {}) | {"resourceVersion": item["metadata"]["resourceVersion"]}
        return self._api.patch(resource, name_of(item), patch | {"metadata": metadata}, **options)

    def _set(self, claim, kind, **status):
        conditions = [*(status_of(claim, "conditions") or ()), {"type": kind, "status": "True"}]
        self._patch("nodeclaims", claim, {"status": status | {"conditions": conditions}}, subresource="status")

    def _launch(self, claim):
        spec = claim["spec"]
        found = cheapest(spec["requirements"], spec.get("resources", {}).get("requests", {}), self._cloud.sold_out)
        if not (found and self._api.find("kwoknodeclasses", spec["nodeClassRef"]["name"])):
            self._give_up(claim)
            return
        labels, size = found | claim["metadata"].get("labels", {}), TYPES[found[TYPE]]
        claim = self._patch("nodeclaims", claim, {"metadata": {"labels": labels, "finalizers": [FINALIZER]}})
        provider_id = f"lab://{name_of(claim)}-{secrets.token_hex(3)}"
        self._set(claim, "Launched", providerID=provider_id, capacity=size.capacity, allocatable=size.allocatable)

    def _give_up(self, claim):
        """The claim goes at once, and only an Event says why."""
        name = name_of(claim)
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": f"{name}."}, "type": "Warning"}
        event |= {"reason": "InsufficientCapacityError", "lastTimestamp": timestamp()}
        event["message"] = f"NodeClaim {name} event: insufficient capacity"
        self._api.create(event | {"involvedObject": {"kind": "NodeClaim", "name": name}})
        self._api.delete("nodeclaims", name, uid=claim["metadata"]["uid"])

    def _boot(self, claim):
        provider_id, labels = claim["status"]["providerID"], claim["metadata"]["labels"]
        name, size = provider_id.removeprefix("lab://"), TYPES[labels[TYPE]].allocatable
        if name not in self._lab.machines and not has_condition(claim, "Registered"):
            self._lab.machines.add(
                name,
                labels,
                [UNREGISTERED],
                cpu=size["cpu"],
                memory=size["memory"],
                zone=labels[ZONE],
                provider_id=provider_id,
            )

    def _register(self, claim, node):
        declared = [*claim["spec"].get("taints", []), *claim["spec"].get("startupTaints", [])]
        taints = [taint for taint in node["spec"].get("taints", []) if taint not in (UNREGISTERED, *declared)]
        owner = {"apiVersion": claim["apiVersion"], "kind": "NodeClaim", "name": name_of(claim)}
        metadata = {
            "labels": {"karpenter.sh/registered": "true"},
            "annotations": claim["metadata"].get("annotations", {}),
            "finalizers": [FINALIZER],
            "ownerReferences": [owner | {"uid": claim["metadata"]["uid"]}],
        }
        self._patch("nodes", node, {"metadata": metadata, "spec": {"taints": taints + declared}})
        self._set(claim, "Registered", nodeName=name_of(node))

    def _initialize(self, claim, node):
        early = {"node.kubernetes.io/not-ready", *(taint["key"] for taint in claim["spec"].get("startupTaints", []))}
        if is_ready(node) and not any(taint["key"] in early for taint in node["spec"].get("taints", [])):
            self._patch("nodes", node, {"metadata": {"labels": {"karpenter.sh/initialized": "true"}}})
            self._set(claim, "Initialized")

    def _end(self, claim, node):
        """It evicts within budgets, and starts no successor first."""
        if not is_terminating(claim):
            self._api.delete("nodeclaims", name_of(claim))
        elif node is None:
            self._patch("nodeclaims", claim, {"metadata": {"finalizers": None}})
        elif DISRUPTED not in (taints := node["spec"].get("taints", [])):
            self._patch("nodes", node, {"spec": {"taints": [*taints, DISRUPTED]}})
            self._api.delete("nodes", name_of(node))
        elif pods := [pod for pod in self._lab.pod_mirror.all() if node_of(pod) == name_of(node) and is_tenant(pod)]:
            for pod in (pod for pod in pods if not is_terminating(pod)):
                with contextlib.suppress(ApiError):
                    self._api.evict(name_of(pod), pod["metadata"]["namespace"])
        else:
            self._lab.machines.remove(name_of(node))
            unless_gone(self._api.patch, "nodes", name_of(node), {"metadata": {"finalizers": None}})


def _has_drifted(claim, pool):
    labels, own = claim["metadata"]["labels"], claim["metadata"].get("annotations", {}).get(HASH)
    is_met = all(meets(labels, item) for item in pool["spec"]["template"]["spec"]["requirements"])
    return not is_met or own not in (None, pool["metadata"]["annotations"][HASH])
