import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._scaling.steps import Listed, _sealed
from ansible_collections.bluegreen.nodepool.plugins.module_utils._secrets import sealed
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.ledger import Lineage


def entry(licence, seal):
    options = {"spec": {"config": {"metadata": {"licence": licence}}}}
    return Listed(PoolRequest("web", spec=(sealed(options, {}) if seal else options)["spec"]))


@pytest.mark.parametrize(("licence", "goes_on"), [("as it began", True), ("another", False)])
def test_a_converge_that_format_1_began_with_plain_metadata_goes_on(licence, goes_on):
    began, now = entry("as it began", seal=False), entry(licence, seal=True)
    stored = Lineage("web", successor="web-1", asked=began.asked, migration={"green_spec": began.request.spec})

    read = _sealed(stored, now)

    assert (read.asked == now.asked) is goes_on
    assert ("as it began" in str(read.migration)) is not goes_on
