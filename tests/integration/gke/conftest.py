import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import (
    Done,
    Intent,
    PoolRequest,
    ProviderContext,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.provider import GkeProvider
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.standins import stand_in


class Client:
    """The provider in this process, driven as a module drives it. Each instance is like a new run."""

    def __init__(self, gke, kubeconfig=None, **settings):
        self.run, self._lab = Run(), gke.lab
        named = connection_from({"kubeconfig": str(kubeconfig)}, self.run.secrets, str(gke.lab.directory))
        context = ProviderContext(
            gke.variables()["nodepool_gke"] | settings,
            self.run,
            Consents(),
            lambda connection: KubeClient(connection or named, self.run),
            kubeconfig is not None,
            str(gke.lab.directory),
        )
        self.provider = GkeProvider(context)
        self.waits = []

    def nodes(self):
        return [Node(raw) for raw in self._lab.api.list("nodes")]

    def pools(self):
        return self.provider.pools(self.nodes())

    def design(self, name, like=None, **request):
        return self.provider.design(PoolRequest(name, **request), self.pools().get(like or name))

    def review(self, green="large", blue="small", managed=True, **request):
        """Return {code: finding} for a migration."""
        pools = self.pools()
        intent = Intent(pools, self.design(green, blue, **request), pools[blue], managed)
        return {finding.code: finding for finding in self.provider.review(intent)}

    def step(self, method, *arguments):
        nodes = [] if method == "set_scaling" else [self.nodes()]
        step = getattr(self.provider, method)(*arguments, *nodes)
        self.waits += [] if step == Done() else [step.reason]
        return step

    def finish(self, method, *arguments):
        self._lab.wait_for(lambda: self.step(method, *arguments) == Done(), lambda: f"{method}: {self.waits[-1]}")

    def wait_until_told(self, text, method, *arguments):
        self._lab.wait_for(lambda: text in self.step(method, *arguments).reason, lambda: f"{text} in {self.waits[-1]}")


@pytest.fixture
def gke(lab):
    with stand_in("gke", lab) as provider:
        yield provider


@pytest.fixture
def regional(lab):
    with stand_in("gke", lab, regional=True) as provider:
        yield provider


@pytest.fixture
def connect():
    return Client
