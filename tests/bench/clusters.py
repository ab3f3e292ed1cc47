"""The clusters that are raced on."""

from lab.manifests import budget, deployment, statefulset
from lab.standins.ovh import Ovh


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
