import pytest
from lab import Lab
from lab.standins import stand_in


@pytest.fixture
def ovh_rest(lab):
    """OVHcloud with the REST API, through which it can be told which nodes to remove."""
    with stand_in("ovh", lab, rest=True) as provider:
        yield provider


@pytest.fixture
def second():
    """Another cluster, with OVHcloud's stand-in."""
    with Lab(thrifty=True) as other, stand_in("ovh", other) as provider:
        yield provider
        other.raise_errors()


@pytest.fixture
def stall(lab):
    """Return a function after which no new pod gets Ready, while those that run stay so."""

    def stall_new_pods():
        for pod in lab.pods():
            lab.behave(pod["metadata"]["name"], start_seconds=lab.start_seconds)
        lab.pod_mirror.catch_up()
        lab.start_seconds = 3600

    return stall_new_pods
