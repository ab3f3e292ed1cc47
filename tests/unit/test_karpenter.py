"""A NodePool's design, its holds, and the shapes of its new nodes."""

import itertools
import random
from collections import Counter

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.karpenter import claims, holds, shapes
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.karpenter.spec import (
    admits,
    comparable,
    designed,
    requirements,
)
from lab.objects import ZONE, merged

TYPE, MARKET = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
FAMILY = "karpenter.k8s.aws/instance-family"
SIZE = {"cpu": "1930m", "memory": "7Gi"}


def rule(key, *values, operator="In", **more):
    return {"key": key, "operator": operator, "values": list(values), **more}


def spec_with(*rules):
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    return {"template": {"spec": {"nodeClassRef": reference, "requirements": list(rules)}}}


def claim(zone="a", market="on-demand", requests=None, **labels):
    labels |= {ZONE: zone, TYPE: "m6i.large", FAMILY: "m6i", MARKET: market}
    status = {"allocatable": SIZE | {"nvidia.com/gpu": "1", "vpc.amazonaws.com/pod-eni": "9"}}
    spec = {"resources": {"requests": requests or {}}}
    return claims.NodeClaim({"metadata": {"name": "any", "labels": labels}, "spec": spec, "status": status})


def first_shape(spec, model):
    return next(shapes.shapes(spec, [model], [], {}))


def test_a_machine_type_replaces_the_inherited_rules_about_types_and_is_no_drift_afterwards():
    request = PoolRequest("green", machine_type="c7i.large")

    spec = designed(request, spec_with(rule(FAMILY, "m6i"), rule(ZONE, "a"), rule(TYPE, "m6i.large", "m5.large")))

    assert requirements(spec) == [rule(ZONE, "a"), rule(TYPE, "c7i.large")]
    assert designed(request, spec) == spec


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"version": "1.35"}, "from its NodeClass"),
        ({"spec": {"limit": {}}}, "Did you mean limits?"),
        ({"spec": spec_with("amd64")}, "needs a key and an operator"),
        ({"spec": spec_with({"key": "a", "operator": "In", "values": "b"})}, "must be a list"),
        ({"spec": {"template": None}}, "needs the group, kind and name"),
        ({"spec": {"replicas": 2}, "size": 3}, "Keep one"),
        ({"spec": spec_with(rule(TYPE, "a")), "machine_type": "b"}, "say otherwise"),
    ],
)
def test_a_bad_request_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        designed(PoolRequest("green", **asked), spec_with())


def test_requirements_in_another_order_are_the_same():
    rules = [rule(ZONE, "b", "a"), rule(FAMILY, "m6i")]
    assert comparable(spec_with(*rules)) == comparable(spec_with(rules[1], rule(ZONE, "a", "b")))
    assert comparable(spec_with(*rules)) != comparable(spec_with(rules[0], rule(FAMILY, "m6i", minValues=1)))


def test_bounds_may_include_their_value():
    allowed = {name: admits(spec_with(rule("n", "4", operator=name)), "n", "4") for name in ("Gt", "Gte", "Lt", "Lte")}
    assert allowed == {"Gt": False, "Gte": True, "Lt": False, "Lte": True}


def test_a_hold_hides_from_a_copy_and_gives_way_to_someone_elses_edit():
    def held(raw, paths):
        pool = holds.NodePool(raw)
        return merged(raw, pool.patch_for(pool.own_spec, paths))

    own = {"limits": {"memory": "1Ti"}, "disruption": {"budgets": [{"nodes": "3"}]}}
    raw = {"metadata": {"name": "blue", "resourceVersion": "1", "annotations": {}}, "spec": own}

    closed = held(raw, {holds.LAUNCHES, holds.DISRUPTION})

    assert closed["spec"] == {"limits": {"cpu": "0"}, "disruption": {"budgets": [{"nodes": "0"}]}}
    assert holds.NodePool(closed).own_spec == own and held(closed, ()) == raw
    edited = merged(closed, {"spec": {"limits": {"cpu": "64"}}})
    assert held(edited, ()) == raw | {"spec": own | {"limits": {"cpu": "64"}}}


@pytest.mark.parametrize("seed", range(20))
def test_a_copy_of_the_same_size_has_each_zone_as_often_wherever_it_was_interrupted(seed):
    chance = random.Random(seed)
    blue = [claim(zone) for zone in chance.choices("abc", [5, 2, 1], k=chance.randint(1, 12))]
    green = []
    while missing := len(blue) - len(green):
        coming = itertools.islice(shapes.shapes(spec_with(), blue, green, {}), chance.randint(1, missing))
        green += [claim(shape.pins[ZONE]) for shape in list(coming)]

    assert Counter(item.labels[ZONE] for item in green) == Counter(item.labels[ZONE] for item in blue)


def test_a_node_keeps_its_type_only_if_that_is_allowed_and_can_be_had_again():
    same, other = spec_with(rule(FAMILY, "m6i", "m7i")), spec_with(rule(FAMILY, "m7i"), rule(ZONE, "b"))

    assert first_shape(same, claim()).pins == {ZONE: "a", TYPE: "m6i.large", MARKET: "on-demand"}
    spot = first_shape(same, claim(market="spot"))
    assert (spot.pins, spot.requests) == ({ZONE: "a"}, SIZE)
    moved = first_shape(other, claim(requests={"nvidia.com/gpu": "1"}))
    assert (moved.pins[ZONE], TYPE in moved.pins, moved.requests) == ("b", False, SIZE | {"nvidia.com/gpu": "1"})


def test_a_claim_carries_its_models_own_labels_and_asks_for_no_choice_that_it_lacks():
    spec = spec_with(rule(FAMILY, "m6i", "m7i", minValues=2), rule("team", operator="Exists"))
    metadata = {"name": "green", "uid": "1", "annotations": dict.fromkeys(claims.HASHES, "x")}

    body = claims.claim_body(
        "green-1", holds.NodePool({"metadata": metadata, "spec": spec}), first_shape(spec, claim(team="shop"))
    )

    assert body["metadata"]["labels"]["team"] == "shop"
    assert rule(FAMILY, "m6i", "m7i") in body["spec"]["requirements"]
