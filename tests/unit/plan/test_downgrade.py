"""A version in the inventory against the pool's."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations.preflight import _downgrade
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Intent, Pool


@pytest.mark.parametrize(
    ("present", "expected"),
    [("1.34.2", ["downgrade"]), ("1.33.9", []), ("latest", ["not_checked"]), (None, ["not_checked"])],
)
def test_a_version_that_cannot_be_compared_does_not_pass_in_silence(present, expected):
    blue = Pool("blue", 0, version=present)

    findings = _downgrade(Intent({"blue": blue}, Pool("green", 1, version="1.33"), blue))

    assert [finding.code for finding in findings] == expected
