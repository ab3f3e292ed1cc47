"""A cluster's state in a form that two runs can be compared by, and what no run may leave behind."""

import json

from lab.objects import is_serving, is_terminating, node_of

PREFIX = "nodepool.bluegreen/"
LOCK = "bluegreen-nodepool"
MARKS = (PREFIX, "scale-down-disabled", "exclude-from-external-load-balancers")


class Census:
    """While it is entered, `peak` is the most nodes that the cluster has had beside those that it began with."""

    def __init__(self, lab):
        self._lab, self.peak = lab, 0

    def __enter__(self):
        add, earlier = self._lab.machines.add, len(self._lab.api.list("nodes"))

        def counting(*args, **keywords):
            added = add(*args, **keywords)
            self.peak = max(self.peak, len(self._lab.api.list("nodes")) - earlier)
            return added

        self._lab.machines.add = counting
        return self

    def __exit__(self, *exception):
        del self._lab.machines.add


def lock_holder(lab):
    lease = lab.api.find("leases", LOCK, "kube-system")
    return lease and lease["spec"].get("holderIdentity")


def record_maps(lab, rolled_back=False):
    """Those that a run goes by; or those that a rollback has left for audit."""
    found = lab.api.list("configmaps", "kube-system", labels=PREFIX + "record")
    return [item for item in found if ('"state":"rolled_back"' in item["data"]["record.json"]) == rolled_back]


def records(lab, rolled_back=False):
    return [json.loads(item["data"]["record.json"]) for item in record_maps(lab, rolled_back)]


def _keys(item):
    """Values hold names and hashes that differ from run to run."""
    return sorted({**item["metadata"].get("labels", {}), **item["metadata"].get("annotations", {})})


def _taints(node):
    return sorted(taint["key"] for taint in node["spec"].get("taints", []))


def detached(lab):
    pods = (pod for pod in lab.pods() if not is_terminating(pod))
    return [pod["metadata"]["name"] for pod in pods if any(key.startswith(PREFIX) for key in _keys(pod))]


def leftovers(lab):
    found = [f"pod {name} is detached" for name in detached(lab)]
    for node in lab.api.list("nodes"):
        marks = [key for key in _keys(node) + _taints(node) if any(mark in key for mark in MARKS)]
        marks += ["a cordon"] if node["spec"].get("unschedulable") else []
        found += [f"node {node['metadata']['name']} has {mark}" for mark in marks]
    return found + [f"{holder} holds the lock" for holder in [lock_holder(lab)] if holder]


def state_of(lab, provider):
    pools = provider.pools()
    pool_of = {node: pool.name for pool in pools.values() for node in pool.nodes}
    kept = ("blue", "green", "state", "phase", "completed", "green_created", "originals", "moved")
    return {
        "pools": {name: (pool.machine_type, pool.size, pool.autoscaling) for name, pool in pools.items()},
        "nodes": sorted(
            (pool_of.get(node["metadata"]["name"], ""), _keys(node), _taints(node)) for node in lab.api.list("nodes")
        ),
        "pods": sorted(
            (
                pod["metadata"].get("labels", {}).get("app", ""),
                pool_of.get(node_of(pod), ""),
                bool(is_serving(pod)),
                _keys(pod),
                [owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])],
            )
            for pod in lab.pods()
        ),
        "records": [{key: record[key] for key in kept} for record in records(lab)],
    }
