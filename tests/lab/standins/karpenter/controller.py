"""What Karpenter decides: to launch for Pending pods or a count, and to remove what is empty or has drifted."""

import contextlib
import math
import time
from collections import Counter

from kubernetes.utils import parse_quantity

from lab.api import ApiError
from lab.mirror import Mirror
from lab.objects import has_condition, is_tenant, is_terminating, node_of
from lab.standins.karpenter.catalogue import TYPE, TYPES, cheapest, meets
from lab.standins.karpenter.claims import POOL, claim_for, hashes, name_of, pool_of, status_of
from lab.standins.karpenter.lifecycle import Lifecycle
from lab.waiting import Worker

TICK_SECONDS = 0.15
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
BATCH_SECONDS = 1.0
VALIDATION_SECONDS = 1.0  # Karpenter looks again after 15.


class Controller:
    def __init__(self, lab, cloud):
        self._lab, self._api, self._lifecycle = lab, lab.api, Lifecycle(lab, cloud)
        self._mirrors = [
            Mirror(lab.api, name, lab.errors) for name in ("nodepools", "nodeclaims", "nodes", "kwoknodeclasses")
        ]
        self._since = {}
        self._worker = Worker("karpenter", lab.errors)
        self._worker.soon(self._tick)

    def stop(self):
        for part in (self._worker, *self._mirrors):
            part.stop()

    def _tick(self):
        pools, claims, nodes, classes = (mirror.all() for mirror in self._mirrors)
        nodes = {node["spec"].get("providerID", ""): node for node in nodes}
        ready = {name_of(pool): pool for pool in pools if self._take_up(pool, classes)}
        for claim in claims:
            with contextlib.suppress(ApiError):
                self._collect(claim, pools)
                self._lifecycle.advance(claim, nodes.get(status_of(claim, "providerID")), ready.get(pool_of(claim)))
        lasting, self._since = self._since, {}

        def has_lasted(key, seconds):
            return time.monotonic() - self._since.setdefault(key, lasting.get(key, time.monotonic())) > seconds

        load = Counter(node_of(pod) for pod in self._lab.pod_mirror.all() if is_tenant(pod))
        for name, pool in ready.items():
            own = [claim for claim in claims if pool_of(claim) == name]
            if "replicas" in pool["spec"]:
                self._keep_count(pool, own, load)
            self._disrupt(pool, own, nodes, load, has_lasted)
        waiting = [pod for pod in self._lab.pod_mirror.all() if _finds_no_node(pod)]
        if (
            waiting
            and all(has_condition(claim, "Initialized") for claim in claims)
            and has_lasted("pods", BATCH_SECONDS)
        ):
            self._provision(waiting, ready.values(), claims)
        self._worker.later(TICK_SECONDS, self._tick)

    def _take_up(self, pool, classes):
        """Return whether it is Ready."""
        name, reference = name_of(pool), pool["spec"]["template"]["spec"]["nodeClassRef"]["name"]
        is_ready = any(name_of(item) == reference and has_condition(item, "Ready") for item in classes)
        if not hashes(pool).items() <= pool["metadata"].get("annotations", {}).items():
            self._api.patch("nodepools", name, {"metadata": {"annotations": hashes(pool)}})
            return False
        if not status_of(pool, "conditions") or has_condition(pool, "Ready") != is_ready:
            condition = {
                "type": "Ready",
                "status": str(is_ready),
                "message": "" if is_ready else "NodeClassReady=False",
            }
            self._api.patch("nodepools", name, {"status": {"conditions": [condition]}}, subresource="status")
        return is_ready

    def _collect(self, claim, pools):
        """As the garbage collector does, which takes up to 30 s to learn of a new resource."""
        owners = {owner["uid"] for owner in claim["metadata"].get("ownerReferences", [])}

        def is_orphan(known):
            return owners and not owners & {pool["metadata"]["uid"] for pool in known}

        if not is_terminating(claim) and is_orphan(pools) and is_orphan(self._api.list("nodepools")):
            self._delete(claim)

    def _delete(self, claim):
        self._api.delete("nodeclaims", name_of(claim), uid=claim["metadata"]["uid"])
        self._mirrors[1].catch_up()

    def _create(self, claim):
        self._api.create(claim)
        self._mirrors[1].catch_up()

    def _keep_count(self, pool, own, load):
        """Of the empty nodes it takes any; here, one that nobody chose."""
        live, spec = [claim for claim in own if not is_terminating(claim)], pool["spec"]
        if len(live) < spec["replicas"] and len(own) < int(spec.get("limits", {}).get("nodes", 1000)):
            self._create(claim_for(pool))
        elif len(live) > spec["replicas"]:
            cordoned = self._lab.cordoned()

            def rank(claim):
                node = status_of(claim, "nodeName")
                return bool(status_of(claim, "providerID")), load[node], node in cordoned

            self._delete(min(live, key=rank))

    def _disrupt(self, pool, own, nodes, load, has_lasted):
        """It reads no cordon."""
        disruption = pool["spec"]["disruption"]
        allowed = min((_allowance(budget, len(own)) for budget in disruption["budgets"]), default=len(own))
        consolidates = disruption["consolidateAfter"] == "0s" and "replicas" not in pool["spec"]
        for claim in own if allowed > sum(map(is_terminating, own)) else ():
            node = nodes.get(status_of(claim, "providerID"))
            if not node or is_terminating(claim) or not has_condition(claim, "Initialized"):
                continue
            is_due = has_condition(claim, "Drifted") or (consolidates and not load[name_of(node)])
            is_shielded = node["metadata"].get("annotations", {}).get(DO_NOT_DISRUPT) == "true"
            if is_due and not is_shielded and has_lasted(name_of(claim), VALIDATION_SECONDS):
                self._delete(claim)
                return

    def _provision(self, pods, pools, claims):
        """One node, of the heaviest pool that can take one of the pods within its limits."""
        for pool in sorted(pools, key=lambda pool: (-pool["spec"].get("weight", 0), name_of(pool))):
            own = [claim for claim in claims if pool_of(claim) == name_of(pool)]
            for pod in pods if "replicas" not in pool["spec"] else ():
                requests = pod["spec"]["containers"][0]["resources"].get("requests", {})
                if (labels := _machine_for(pool, pod, requests)) and _is_within_limits(pool, own, labels[TYPE]):
                    self._create(claim_for(pool, {TYPE: labels[TYPE]}, requests))
                    return


def _allowance(budget, nodes):
    share = budget["nodes"]
    return math.ceil(int(share[:-1]) * nodes / 100) if share.endswith("%") else int(share)


def _finds_no_node(pod):
    reasons = (condition.get("reason") for condition in pod["status"].get("conditions", []))
    return "Unschedulable" in reasons and is_tenant(pod) and not is_terminating(pod)


def _machine_for(pool, pod, requests):
    template = pool["spec"]["template"]
    selector = [
        {"key": key, "operator": "In", "values": [value]} for key, value in pod["spec"].get("nodeSelector", {}).items()
    ]
    found = cheapest(template["spec"]["requirements"], requests)
    labels = (found or {}) | template.get("metadata", {}).get("labels", {}) | {POOL: name_of(pool)}
    return found if all(meets(labels, item) for item in selector) and not template["spec"].get("taints") else None


def _is_within_limits(pool, own, machine_type):
    sizes = [TYPES[machine_type].capacity, *(status_of(claim, "capacity") or {} for claim in own)]
    return all(
        sum(1 if name == "nodes" else parse_quantity(size.get(name, 0)) for size in sizes) <= parse_quantity(limit)
        for name, limit in pool["spec"].get("limits", {}).items()
    )
