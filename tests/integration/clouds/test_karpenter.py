"""Against the stand-in, or against the Karpenter that LAB_KARPENTER names."""

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from lab.manifests import deployment, pod, service, statefulset
from lab.objects import ZONE, has_condition, merged
from lab.runs import ROOT
from lab.standins.karpenter import AT_ONCE, PROGRAM, allowing
from lab.standins.karpenter.catalogue import TYPE, ZONES
from lab.standins.karpenter.claims import POOL, claim_for, name_of

QUICK = {"nodepool_soak": 0, "nodepool_balancer_delay": 0, "nodepool_balancer_drain": 0}
CLOSED = [{"nodes": "0"}]
HELD = "nodepool.bluegreen/held"
FAMILY = "karpenter.kwok.sh/instance-family"
stand_in_only = pytest.mark.skipif(PROGRAM, reason="kwok is never sold out, and needs each claim to list its types")


def template(**spec):
    return {"template": {"spec": spec}}


def edit(lab, pool, **spec):
    return lab.api.patch("nodepools", pool, {"spec": spec})["spec"]


def notes_on(lab, pool):
    return lab.api.get("nodepools", pool)["metadata"]["annotations"]


def labels_of(karpenter, pool, key):
    return sorted(claim["metadata"]["labels"][key] for claim in karpenter.claims(pool))


def least_rights(lab):
    lab.apply(*yaml.safe_load_all((ROOT / "rbac/nodepool.yml").read_text()), wait=False)
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "subjects": [{"kind": "User", "name": "alice"}]}
    for kind, suffix in (("Role", ""), ("ClusterRole", ""), ("ClusterRole", "-karpenter")):
        role = {"kind": kind, "name": f"bluegreen-nodepool{suffix}"}
        metadata = {"name": role["name"]} | ({"namespace": "kube-system"} if kind == "Role" else {})
        lab.api.create(binding | {"kind": f"{kind}Binding", "metadata": metadata, "roleRef": role})
    return {"nodepool_kubeconfig": str(lab.write_kubeconfig("alice"))}


def let_karpenter_act(lab, karpenter):
    """Until it has launched a node for a pod and removed it again, in a pool that nothing holds."""
    karpenter.seed_pool("control", 0, disruption=AT_ONCE)
    lab.apply(pod("visitor", node_selector={POOL: "control"}))
    lab.api.delete("pods", "visitor")
    lab.wait_for(lambda: not karpenter.claims("control"), "Karpenter to remove an empty node")


def test_both_pools_are_held_for_the_migration_and_green_ends_as_blue_was(lab, start):
    karpenter = start("karpenter", pool={"zones": ZONES[:2], "limits": {"cpu": 100}, "weight": 7})
    blue = karpenter.pools()["small"].nodes
    lab.apply(statefulset("db", 2, storage="lab", one_per_node=True))
    before = edit(lab, "small", disruption=AT_ONCE)
    variables = karpenter.migration() | QUICK | least_rights(lab)

    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()

    assert labels_of(karpenter, "large", ZONE) == list(ZONES[:2])
    late = lab.api.create(claim_for(lab.api.get("nodepools", "large")))  # It has no shield, and stays empty.
    lab.apply(pod("stray", node_selector={POOL: "small"}), wait=False)
    let_karpenter_act(lab, karpenter)
    assert (karpenter.pools()["small"].nodes, karpenter.pools()["small"].size) == (blue, 2)
    assert karpenter.pools()["large"].size == 3
    assert [karpenter.spec(name)["disruption"]["budgets"] for name in ("small", "large")] == [CLOSED] * 2
    lab.api.delete("pods", "stray")

    lab.playbook("migrate-pool.yml", variables).succeeded()

    after = karpenter.spec("large")
    assert merged(after, template(requirements=None)) == merged(before, template(requirements=None))
    assert "small" not in karpenter.pools() and HELD not in notes_on(lab, "large")
    assert not any(has_condition(claim, "Drifted") for claim in karpenter.claims("large"))
    lab.wait_for(lambda: not lab.api.find("nodeclaims", name_of(late)), "green's empty node to go")
    assert lab.referee["db"].fewest == 1 and lab.referee.killed == []


def test_no_pod_is_left_to_wait_for_a_launch_and_no_node_is_patched(lab, start):
    karpenter = start("karpenter")
    lab.apply(statefulset("db", 2, cpu="1500m"))
    lab.audit.mark()
    too_few = karpenter.migration() | {"nodepool_machine_type": karpenter.small, "nodepool_size": 1}

    assert "StatefulSet default/db" in lab.playbook("migrate-pool.yml", too_few).failed().text
    patching = {"nodepool_revision": "1", "nodepool_tasks": "patch_and_reboot", "nodepool_reach_machines": False}
    run = lab.playbook("maintain-nodes.yml", patching, "--check").failed()

    assert "is not the way to patch" in run.text and "Run migrate_pool" in run.text
    assert lab.audit.writes() == []


@pytest.mark.slow
def test_a_pool_that_karpenter_filled_moves_to_another_node_class_and_back(lab, start):
    """It allows several types, and lists none."""
    karpenter = start("karpenter", 0)
    rules = [allowing(FAMILY, "m6i", "m7i"), allowing("karpenter.sh/capacity-type", "on-demand")]
    karpenter.seed_pool("small", 0, disruption=AT_ONCE, limits={"cpu": 50}, **template(requirements=rules))
    karpenter.add_node_class("next")
    lab.apply(deployment("web", 2, one_per_node=True), service("web"))
    blue, before = karpenter.pools()["small"].nodes, karpenter.spec("small")
    spec = template(nodeClassRef={"name": "next"})
    variables = {"nodepool_blue": "small", "nodepool_green": "large", "nodepool_green_spec": spec} | QUICK

    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "soak"}).succeeded()

    assert lab.nodes_of("web") == set(karpenter.pools()["large"].nodes)
    assert labels_of(karpenter, "large", "karpenter.kwok.sh/kwoknodeclass") == ["next"] * 2
    assert [labels_of(karpenter, "large", key) for key in (TYPE, ZONE)] == [
        labels_of(karpenter, "small", key) for key in (TYPE, ZONE)
    ]
    lab.playbook("hold-pool.yml").succeeded()
    assert karpenter.spec("small") == merged(before, {"disruption": {"budgets": CLOSED}})

    lab.playbook("rollback-pool.yml", variables).succeeded()

    assert (karpenter.spec("small"), list(karpenter.pools())) == (before, ["small"])
    assert lab.nodes_of("web") == set(blue) and HELD not in notes_on(lab, "small")
    assert lab.referee["web"].fewest == 2 and lab.referee.killed == []


@pytest.mark.slow
@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
def test_a_surge_keeps_the_zones(lab, start, static):
    karpenter = start("karpenter", pool={"zones": ZONES[:2]}, static=static)
    lab.apply(deployment("web", 2, one_per_node=True), service("web"))

    lab.playbook("migrate-pool.yml", karpenter.migration() | QUICK | {"nodepool_surge": 1}).succeeded()

    (green,) = karpenter.pools().values()
    assert (green.size, green.autoscaling, HELD in notes_on(lab, "large")) == (2, not static, False)
    assert static or labels_of(karpenter, "large", ZONE) == list(ZONES[:2])
    assert lab.referee["web"].fewest == 2 and lab.referee.killed == []


def test_a_static_pool_loses_the_chosen_node_and_no_other(lab, start, connect):
    karpenter = start("karpenter", 3, static=True)
    chosen, *others = karpenter.pools()["small"].nodes
    before = karpenter.spec("small")

    lab.wait_for(
        lambda: not vars(connect(karpenter).step("remove_nodes", "small", [chosen])), "each step, by a new run"
    )

    assert [name for name, _pods in lab.machines.ended] == [chosen]
    assert (karpenter.pools()["small"].nodes, karpenter.pools()["small"].size) == (others, 2)
    assert karpenter.spec("small") == before | {"replicas": 2} and HELD not in notes_on(lab, "small")
    caller = connect(karpenter)
    caller.finish("update", caller.design("small", size=1))
    assert karpenter.spec("small")["replicas"] == 2  # Or Karpenter would choose.


def test_what_karpenter_would_accept_and_not_do_is_found_first(lab, start, connect):
    karpenter = start("karpenter", pool={"limits": {"cpu": 10}} | template(expireAfter="2h"))
    lab.api.patch("nodepools", "small", {"metadata": {"annotations": {"meta.helm.sh/release-name": "pools"}}})
    caller = connect(karpenter)

    def blockers(**request):
        return {code: item.cause for code, item in caller.review(**request).items() if item.verdict == "blocked"}

    assert {code: item.verdict for code, item in caller.review().items()} == dict.fromkeys(
        ("node_expiry", "pool_owner"), "warning"
    )
    assert "at least 12 (cpu), and its limit is 10" in blockers(size=6)["pool_limits"]
    assert "does not exist" in blockers(spec=template(nodeClassRef={"name": "typo"}))["node_class"]
    assert "weight" in blockers(spec={"weight": 500})["pool_schema"]
    assert "cpu" in blockers(spec={"limits": {"cpu": "lots"}})["pool_schema"]
    assert karpenter.writes == 0

    with pytest.raises(NodePoolError, match=r"at least 16 \(cpu\)"):
        caller.create(machine_type=karpenter.large)  # Only the first machine shows the size.
    assert karpenter.pools()["large"].size == 1

    lab.api.patch("nodepools", "small", {"metadata": {"annotations": {HELD: "{"}}})
    with pytest.raises(InputError, match="is damaged"):
        caller.pools()


@pytest.mark.slow
def test_our_claims_drift_as_karpenters_own_do(lab, start, connect):
    karpenter = start("karpenter", 1, pool={"disruption": {"consolidateAfter": "Never", "budgets": CLOSED}})
    rules = [allowing(TYPE, karpenter.small), allowing("team", "shop", "lab")]
    connect(karpenter).create(spec=template(requirements=rules))
    let_karpenter_act(lab, karpenter)
    assert labels_of(karpenter, "large", "team") == ["shop"]
    assert not has_condition(karpenter.claims("large")[0], "Drifted")

    edit(lab, "large", template={"metadata": {"labels": {"new": "label"}}})

    lab.wait_for(lambda: has_condition(karpenter.claims("large")[0], "Drifted"), "the claim to drift")


@stand_in_only
@pytest.mark.slow
def test_other_requirements_give_machines_as_large_as_blues_once_there_are_any(lab, start, connect):
    karpenter = start("karpenter", 1)
    karpenter.sold_out.add("m7i.large")
    caller = connect(karpenter)
    wanted = caller.design("large", "small", spec=template(requirements=[allowing(FAMILY, "c6i", "m7i")]))

    lab.wait_for(lambda: "insufficient capacity" in caller.step("create", wanted).reason, "the cause to be shown")
    karpenter.sold_out.clear()
    caller.finish("create", wanted)

    assert labels_of(karpenter, "large", TYPE) == ["m7i.large"]
    connect(karpenter, node_resources={"cpu": "500m"}).create("tiny", "large")
    assert labels_of(karpenter, "tiny", TYPE) == ["c6i.medium"]
