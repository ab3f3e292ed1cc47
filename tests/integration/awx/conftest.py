import pytest
from lab.awx.api import Awx, configure


@pytest.fixture(scope="session")
def awx(shared_lab):
    """What awx/configure.yml leaves in a stand-in for AWX's API, through the real awx.awx modules."""
    server = Awx(shared_lab)
    configure(shared_lab, server).succeeded()
    yield server
    server.web.stop()
