import contextlib

import pytest
from chaos.state import leftovers
from lab.standins import stand_in
from upgrade import SAMPLES
from upgrade.planting import Planted


@pytest.fixture
def ovh(lab):
    with stand_in("ovh", lab, node_seconds=0.01, rest=True) as provider:
        yield provider


@pytest.fixture
def plant(lab, ovh, tmp_path):
    return lambda name: Planted(lab, ovh, SAMPLES[name], tmp_path)


@pytest.fixture
def assert_clean(lab):
    """Checks that nothing was harmed, that no mark is left, and that each pod has its controller."""

    def assert_clean():
        with contextlib.suppress(TimeoutError):
            lab.wait_for(lambda: not leftovers(lab), "a clean end", 40)
        assert leftovers(lab) == []
        assert lab.referee.dark() == lab.referee.killed == [], lab.referee.table()
        assert all(pod["metadata"]["ownerReferences"][0].get("controller") for pod in lab.pods())

    return assert_clean
