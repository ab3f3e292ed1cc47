"""The clusters that are raced on."""

import math

from lab.manifests import budget, deployment, service, statefulset
from lab.standins.ovh import Ovh

START_SECONDS, STOP_SECONDS = 3, 1


class InstantOvh(Ovh):
    """Machines come and go all at once, so that no cloud's slowness is counted as the product's."""

    def _resize(self, pool, group, nodes):
        while len(group.nodes) < pool["spec"]["desiredNodes"]:
            self._add_node(pool, group)

    def _dismantle(self, group, nodes):
        while group.nodes:
            self._remove_node(group, group.nodes[0])


def mixed(scale=1):
    """20 nodes, 200 pods and 70 workloads, times `scale`."""
    manifests = []
    for index in range(10 * scale):
        for name, replicas in (("one", 1), ("lone", 1), ("two", 2), ("three", 3), ("four", 4), ("six", 6)):
            manifests.append(deployment(f"{name}-{index}", replicas))
        manifests.append(statefulset(f"db-{index}", 3))
        manifests += [budget(f"{name}-{index}", max_unavailable=1) for name in ("four", "six", "db")]
    return 20 * scale, manifests


def demo():
    return 3, [statefulset("redis", 6), deployment("web", 3)]


def realistic():
    """10 nodes, 72 pods and 20 workloads, each behind a Service."""
    manifests = []
    for name, replicas, start in (
        *(("edge", 8, 2), ("web", 12, 5), ("api", 8, 10), ("cart", 4, 3), ("auth", 3, 8), ("search", 4, 20)),
        *(("mail", 2, 4), ("pay", 2, 15), ("billing", 2, 45), ("reports", 1, 60), ("admin", 1, 30), ("docs", 1, 2)),
        *(("images", 4, 6), ("feed", 3, 12), ("hooks", 2, 2), ("flags", 1, 5)),
    ):
        manifests += [deployment(name, replicas, start_seconds=start), service(name)]
    for name, replicas, start in (("postgres", 2, 20), ("kafka", 3, 30), ("redis", 6, 4), ("etcd", 3, 8)):
        manifests += [statefulset(name, replicas, storage="lab", start_seconds=start), service(name)]
    guarded = ("api", "search", "auth", "pay", "postgres", "kafka", "etcd")
    return 10, [*manifests, *(budget(name, max_unavailable=1) for name in guarded)]


def critical_path(cluster):
    """Until the slowest workload's last replacement is Ready, if nothing but its pods' starts and stops took time."""

    def seconds(item):
        replicas = item["spec"]["replicas"]
        if item["kind"] == "StatefulSet":
            return replicas * (STOP_SECONDS + START_SECONDS)
        return math.ceil(replicas / math.ceil(replicas / 4)) * START_SECONDS  # maxSurge is 25%.

    return max(seconds(item) for item in cluster[1] if "replicas" in item["spec"])
