import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import (
    ProviderContext,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.provider import GkeProvider
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.standins import stand_in
from provider_caller import ProviderCaller


class Client(ProviderCaller):
    def __init__(self, gke, kubeconfig=None, **settings):
        run = Run()
        named = connection_from({"kubeconfig": str(kubeconfig)}, run.secrets, str(gke.lab.directory))
        context = ProviderContext(
            gke.variables()["nodepool_gke"] | settings,
            run,
            Consents(),
            lambda connection: KubeClient(connection or named, run),
            kubeconfig is not None,
            str(gke.lab.directory),
        )
        super().__init__(gke.lab, run, GkeProvider(context))

    def wait_until_told(self, text, method, *arguments):
        self._lab.wait_for(lambda: text in self.step(method, *arguments).reason, lambda: f"{text} in {self.last_step}")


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
