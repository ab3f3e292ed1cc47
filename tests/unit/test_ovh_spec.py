import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.ovh.spec import designed

BLUE = {"flavor": "b3-8", "desiredNodes": 3, "minNodes": 3, "maxNodes": 5, "antiAffinity": True}


def design(base=BLUE, **request):
    return designed(PoolRequest("large", **request), base, 3)


def test_a_template_is_sent_whole():
    spec = design(spec={"template": {"metadata": {"labels": {"team": "shop"}}}})

    assert spec["template"] == {
        "metadata": {"labels": {"team": "shop"}, "annotations": {}, "finalizers": []},
        "spec": {"taints": [], "unschedulable": False},
    }
    assert "template" not in design()


def test_inherited_bounds_give_way_to_the_size_asked_for():
    assert [design(size=2)[field] for field in ("minNodes", "desiredNodes", "maxNodes")] == [2, 2, 5]
    assert design(size=9, spec={"antiAffinity": False})["maxNodes"] == 9
    assert design(spec={"minNodes": 4})["desiredNodes"] == 4


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"size": 6}, "at most 5 nodes"),
        ({"size": 2, "spec": {"minNodes": 3}}, "not within minNodes 3"),
        ({"spec": {"antiaffinity": False}}, "Did you mean antiAffinity"),
        ({"spec": {"maxNodes": "many"}}, "must be a whole number"),
        ({"machine_type": "b3-32", "spec": {"flavor": "b3-64"}}, "Keep one"),
        ({"version": "1.34"}, "cluster's version"),
    ],
)
def test_what_ovhcloud_would_refuse_or_drop_is_refused_first(request_, cause):
    with pytest.raises(InputError, match=cause):
        design(**request_)
