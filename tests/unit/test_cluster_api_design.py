"""What a copy of a MachineDeployment or of a topology's entry keeps, drops and refuses."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import KubeObject, Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Pool, PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.cluster_api import nodes, spec
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.cluster_api.design import Designer
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.cluster_api.names import (
    CAPACITY,
    DEPLOYMENT_NAME,
    MAX_SIZE,
    MIN_SIZE,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.cluster_api.survey import Group

CLUSTER = KubeObject({"metadata": {"name": "shop"}})
REFERENCE = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachineTemplate"}
SELECTOR = {"matchLabels": {"pool": "blue"}}
NODE_LABEL = "node.cluster.x-k8s.io/pool"


def blue(machine=None, members=()):
    notes = {MIN_SIZE: "2", MAX_SIZE: "5", f"{CAPACITY}cpu": "2", f"{CAPACITY}memory": "8G", "owner": "ops"}
    notes |= {"machinedeployment.clusters.x-k8s.io/revision": "4", "argocd.argoproj.io/tracking-id": "x"}
    template = {"metadata": {"labels": {"pool": "blue", NODE_LABEL: "blue", DEPLOYMENT_NAME: "blue"}}}
    template["spec"] = {"clusterName": "shop", "version": "v1.33.1", "infrastructureRef": REFERENCE | {"name": "t"}}
    own = {"replicas": 3, "selector": SELECTOR, "template": template, "rollout": {"after": "2026-01-01T00:00:00Z"}}
    deployment = KubeObject({"metadata": {"name": "blue", "annotations": notes}, "spec": own})
    infrastructure = {"template": {"spec": machine or {"instanceType": "m5.large", "spotMarketOptions": {}}}}
    observed = spec.observed_spec(Group("blue", CLUSTER, deployment=deployment), infrastructure)
    pool = spec.pool_of("blue", observed, spec.type_in(infrastructure, None), "v1.33.1")
    return Pool(**pool.design(), nodes=tuple(members))


def design(base, name="green", settings=None, topology=None, **request):
    templates = {"gpu": KubeObject({"metadata": {"name": "gpu"}, "spec": {"template": {"spec": {"vmSize": "NC6"}}}})}
    designer = Designer(settings or {}, topology or {}, lambda reference: templates.get(reference["name"]))
    return designer.design(PoolRequest(name, **request), base, SELECTOR)


def entry(variables, /, **fields):
    topology = {"version": "v1.34.0", "variables": [{"name": key, "value": value} for key, value in variables.items()]}
    return {"base": spec.pool_of("blue", {"class": "a", "replicas": 2, **fields}, "s", "v1.34.0"), "topology": topology}


def test_a_copy_drops_what_belongs_to_the_original():
    green = design(blue(), machine_type="m5.xlarge", version="1.34.0", size=1)

    assert green.spec == {
        "replicas": 1,
        "metadata": {"annotations": {MIN_SIZE: "1", MAX_SIZE: "5", "owner": "ops"}},
        "template": {
            "metadata": {"labels": {"pool": "green", NODE_LABEL: "blue"}},
            "spec": {"version": "v1.34.0", "infrastructureRef": REFERENCE},
        },
        "infrastructure": {"template": {"spec": {"instanceType": "m5.xlarge", "spotMarketOptions": {}}}},
    }


def test_only_what_would_start_a_rollout_is_fixed():
    asked = {"template": {"spec": {"failureDomain": "b", "minReadySeconds": 5}}, "metadata": {"labels": {"a": True}}}
    wanted = design(blue(), "blue", machine_type="m5.xlarge", size=4, spec=asked)

    assert {change.field: change.fixed for change in spec.changes(blue().spec, wanted.spec)} == {
        "infrastructure.template.spec.instanceType": True,
        "template.spec.failureDomain": True,
        "template.spec.minReadySeconds": False,
        "metadata.labels.a": False,
        "replicas": False,
    }
    assert design(blue(), "blue").spec == blue().spec


def test_a_pool_can_start_from_a_named_template():
    pool = design(None, spec={"template": {"spec": {"infrastructureRef": REFERENCE | {"name": "gpu"}}}})
    assert (pool.machine_type, pool.size, pool.spec["template"]["spec"]) == ("NC6", 1, {"infrastructureRef": REFERENCE})


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("no infrastructure template", {"base": None}),
        ("machine_type_field", {"base": blue({"numCPUs": 2}), "machine_type": "big"}),
        ("whole version", {"base": blue(), "version": "1.34"}),
        ("selector is not a field", {"base": blue(), "spec": {"selector": {}}}),
        ("rollout.after is not a field", {"base": blue(), "spec": {"rollout": {"after": "now"}}}),
        ("must be a map", {"base": blue(), "spec": {"template": {"spec": {"bootstrap": "x"}}}}),
        ("whole numbers", {"base": blue(), "spec": {"metadata": {"annotations": {MAX_SIZE: "many"}}}}),
        ("not within", {"base": blue(), "size": 9, "spec": {"metadata": {"annotations": {MAX_SIZE: 4}}}}),
        ("Keep one", {"base": blue(), "version": "v1.34.0", "spec": {"template": {"spec": {"version": "v1.33.0"}}}}),
        ("machine_type_variable", entry({"one": "s", "other": "s"}) | {"machine_type": "l"}),
        ("machine_type_variable", entry({"controlPlaneType": "s"}) | {"machine_type": "l"}),
        ("the Cluster's version", entry({}) | {"version": "v1.35.0"}),
        ("needs a name", entry({}) | {"spec": {"variables": {"overrides": ["x"]}}}),
        ("needs a class", entry({}) | {"base": None}),
    ],
)
def test_a_design_that_cannot_be_is_refused(words, arguments):
    with pytest.raises(InputError, match=words):
        design(**arguments)


def test_an_entry_gets_its_machine_type_through_the_variable_that_holds_it():
    variables = {"controlPlane": {"type": "s"}, "worker": {"type": "s", "disk": 50}}
    overrides = [{"name": "zone", "value": "a"}]

    green = design(**entry(variables, variables={"overrides": overrides}), machine_type="l")

    assert green.spec["variables"]["overrides"] == [*overrides, {"name": "worker", "value": {"type": "l", "disk": 50}}]
    assert design(**entry(variables), spec={"class": "gpu"}).machine_type is None
    assert design(**entry(variables), name="blue", machine_type="s").spec == entry(variables)["base"].spec


def node(name, labels, taints=()):
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}}
    return Node({"metadata": metadata, "spec": {"taints": list(taints)}, "status": {"allocatable": {"cpu": "2"}}})


def test_machines_with_no_type_are_of_unknown_size_once_their_template_differs():
    old = blue({"numCPUs": 2}, [node("a", {})])

    def size(**request):
        return nodes.predict(design(old, **request), old, {}, ({}, []))[0].status.get("allocatable")

    assert size() == {"cpu": "2"}
    assert size(spec={"infrastructure": {"template": {"spec": {"numCPUs": 1}}}}) is None


def test_labels_and_taints_come_from_the_bootstrap_template_or_else_from_the_nodes():
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    arguments = {"node-labels": "a=1,b=2", "register-with-taints": "gpu=yes:NoSchedule"}
    join = {"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments}}}
    template = KubeObject({"metadata": {"name": "t"}, "spec": {"template": {"spec": join}}})
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    members = [node(name, {"a": "1", "b": "2", name: "x"}, [taint, cordon]) for name in ("one", "two")]

    assert nodes.kubeadm_marks(template) == nodes.common_marks(members) == ({"a": "1", "b": "2"}, [taint])
