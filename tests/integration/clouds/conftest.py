import contextlib

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done, Intent, PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._session import Session
from lab.objects import merged
from lab.standins import stand_in


class Caller:
    """A provider in this process, called as the modules call it. Each instance is like a new run."""

    def __init__(self, cloud, /, allow=(), kubeconfig=None, **settings):
        self._lab, self.run, self.waits = cloud.lab, Run(), []
        own = merged(cloud.variables().get(f"nodepool_{cloud.provider}", {}), settings)
        options = {"name": "any", "provider": cloud.provider, cloud.provider: own, "allow": list(allow)}
        options["kubeconfig"] = str(kubeconfig or self._lab.kubeconfig)
        result = ArgumentSpecValidator(SPECS["node_pool"]).validate(options)
        assert not result.error_messages
        self.said = []
        self.run.say = self.said.append
        self.provider = Session(result.validated_parameters, self.run, str(self._lab.directory)).provider

    def nodes(self):
        return [Node(raw) for raw in self._lab.api.list("nodes")]

    def pools(self):
        return self.provider.pools(self.nodes())

    def design(self, name, like=None, **request):
        return self.provider.design(PoolRequest(name, **request), self.pools().get(like or name))

    def review(self, green="large", blue="small", **request):
        """Return {code: finding} for a migration."""
        pools = self.pools()
        intent = Intent(pools, self.design(green, blue, **request), pools[blue])
        return {finding.code: finding for finding in self.provider.review(intent)}

    def step(self, method, *arguments):
        nodes = [self.nodes()] if method in ("create", "update", "delete", "remove_nodes") else []
        step = getattr(self.provider, method)(*arguments, *nodes)
        self.waits.append(step)
        return step

    def finish(self, method, *arguments):
        self._lab.wait_for(lambda: self.step(method, *arguments) == Done(), lambda: f"{method}: {self.waits[-1]}")

    def create(self, name="large", like="small", **request):
        self.finish("create", wanted := self.design(name, like, **request))
        return wanted


@pytest.fixture
def connect():
    return Caller


@pytest.fixture
def start(lab, monkeypatch):
    """Starts a stand-in, with a pool `small` unless `size` is 0."""
    with contextlib.ExitStack() as stack:

        def start(provider, size=2, pool=None, **options):
            cloud = stack.enter_context(stand_in(provider, lab, **options))
            for name, value in cloud.environment().items():
                monkeypatch.setenv(name, value)
            if size:
                cloud.seed_pool("small", size, **pool or {})
            return cloud

        yield start
