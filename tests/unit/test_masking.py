"""Results are masked by us, whatever the release of ansible-core does."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._secrets import MASK, masked


def test_every_text_of_a_result_is_masked_and_nothing_else_changes():
    result = {"msg": "at u:hunter22@h", "plan": [{"why": ("hunter2", "hunter22")}], "pods": 2, "next": None}

    assert masked(result, {"hunter2", "hunter22", "2", ""}) == {
        "msg": f"at u:{MASK}@h",
        "plan": [{"why": [MASK, MASK]}],
        "pods": 2,
        "next": None,
    }
