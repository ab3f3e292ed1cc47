import pytest


class Drains:
    """Workloads start on blue, the only pool; green joins just before the drain."""

    def __init__(self, lab):
        self.lab = lab
        self.blue = lab.machines.add_pool("blue", 2)
        self.green = []

    def start(self, *args, env=None, **options):
        self.green = self.green or self.lab.machines.add_pool("green", 2)
        self.lab.audit.mark()
        task = {"bluegreen.nodepool.node_drain": {"selector": "pool=blue", "timeout": "5m", **options}}
        return self.lab.start_tasks([task], *args, env=env)

    def evicted(self):
        """Pod names, in the order in which their evictions were accepted."""
        writes = self.lab.audit.writes()
        return [write.name for write in writes if write.resource == "pods/eviction" and write.code == 201]

    def detached(self):
        pods = self.lab.pods()
        return [pod for pod in pods if "nodepool.bluegreen/detached" in pod["metadata"].get("annotations", {})]

    def on_green(self, *apps):
        return all(self.lab.nodes_of(app) and self.lab.nodes_of(app) <= set(self.green) for app in apps)


@pytest.fixture
def drains(lab):
    return Drains(lab)
