import pytest
from lab import Lab
from lab.standins import stand_in


@pytest.fixture(scope="session")
def shared_lab():
    with Lab(thrifty=True) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    """This process's control plane, with no nodes and no workloads."""
    yield shared_lab
    shared_lab.reset()
    shared_lab.raise_errors()


@pytest.fixture
def ovh(lab):
    with stand_in("ovh", lab) as provider:
        yield provider
