"""Drives a provider in the test's own process, as the modules do."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import (
    Done,
    Intent,
    PoolRequest,
)


class ProviderCaller:
    """Each instance is like a new run."""

    def __init__(self, lab, run, provider):
        self._lab, self.run, self.provider = lab, run, provider
        self.last_step = None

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
        nodes = [self.nodes()] if method in ("create", "update", "delete", "remove_nodes") else []
        step = getattr(self.provider, method)(*arguments, *nodes)
        self.last_step = step
        return step

    def finish(self, method, *arguments):
        self._lab.wait_for(lambda: self.step(method, *arguments) == Done(), lambda: f"{method}: {self.last_step}")
