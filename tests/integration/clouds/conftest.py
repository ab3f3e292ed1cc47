import contextlib

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.bluegreen.nodepool.plugins.module_utils._declare import argument_spec
from ansible_collections.bluegreen.nodepool.plugins.module_utils._entry.module import session_for
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.reader import Options
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.objects import merged
from lab.standins import stand_in
from provider_caller import ProviderCaller


class Caller(ProviderCaller):
    def __init__(self, cloud, /, allow=(), kubeconfig=None, **settings):
        lab, run = cloud.lab, Run()
        own = merged(cloud.variables().get(f"nodepool_{cloud.provider}", {}), settings)
        options = {"name": "any", "provider": cloud.provider, cloud.provider: own, "allow": list(allow)}
        options["kubeconfig"] = str(kubeconfig or lab.kubeconfig)
        result = ArgumentSpecValidator(argument_spec(SPECS["node_pool"])).validate(options)
        assert not result.error_messages
        self.said = []
        run.say = self.said.append
        super().__init__(lab, run, session_for(Options(result.validated_parameters), run, str(lab.directory)).provider)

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
