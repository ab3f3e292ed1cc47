import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from lab.runs import ROOT, environment
from lab.standins import EVERY_STAND_IN, stand_in


def write_source(lab, directory, contexts, **options):
    """`contexts` says of each whether it reaches the lab, or a closed port."""
    config = yaml.safe_load(lab.kubeconfig.read_text())
    closed = config["clusters"][0]["cluster"] | {"server": f"https://127.0.0.1:{lab.processes.free_port()}"}
    config["clusters"].append({"name": "closed", "cluster": closed})
    config["contexts"] = [
        {"name": name, "context": {"cluster": "lab" if is_up else "closed", "user": "product"}}
        for name, is_up in contexts.items()
    ]
    (directory / "kubeconfig").write_text(yaml.safe_dump(config))
    source = directory / "lab.clusters.yml"
    source.write_text(yaml.safe_dump({"plugin": "bluegreen.nodepool.clusters", "kubeconfig": "kubeconfig", **options}))
    return source


def listed(source, **variables):
    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", source, "--list"]
    env = environment(source.parent) | variables
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, check=True)
    inventory = json.loads(done.stdout, object_hook=lambda item: item.get("__ansible_unsafe", item))
    return inventory, " ".join(done.stderr.split())


def test_contexts_become_clusters_and_nodes_become_hosts(lab, ovh, tmp_path):
    (node,) = ovh.seed_pool("web", 1)
    gcloud = "gke_shop_europe-west1_blog"
    source = write_source(
        lab,
        tmp_path,
        {"admin@shop-eu": True, gcloud: False, "scratch": True},
        exclude_contexts=["scr*"],
        nodes=True,
        compose={"nodepool_wave": "2 if nodepool_provider == 'gke' else 1"},
        keyed_groups=[{"key": "k8s_zone", "prefix": "zone"}],
        cache=True,
        cache_plugin="ansible.builtin.jsonfile",
        cache_connection=str(tmp_path / "cache"),
    )

    inventory, warnings = listed(source)

    variables, machine = inventory["_meta"]["hostvars"], f"{node}.admin-shop-eu"
    assert inventory["clusters"]["hosts"] == ["admin-shop-eu", gcloud]
    assert variables["admin-shop-eu"] == {
        "nodepool_kubeconfig": str(tmp_path / "kubeconfig"),
        "nodepool_context": "admin@shop-eu",
        "nodepool_provider": "ovh",
        "nodepool_wave": variables["admin-shop-eu"]["nodepool_wave"],
    }
    assert [int(variables[host]["nodepool_wave"]) for host in inventory["clusters"]["hosts"]] == [1, 2]
    assert variables[gcloud]["nodepool_gke"] == {"project": "shop", "location": "europe-west1", "cluster": "blog"}
    assert f"Context {gcloud} gave no provider and no nodes" in warnings
    assert inventory["admin_shop_eu_pool_web"]["hosts"] == inventory["zone_nova"]["hosts"] == [machine]
    assert variables[machine]["ansible_host"] == lab.api.get("nodes", node)["status"]["addresses"][0]["address"]
    assert not any(lab.tokens["product"] in path.read_text() for path in (tmp_path / "cache").iterdir())

    lab.audit.mark()
    assert listed(source)[0] == inventory
    assert lab.audit.requests(user="product") == []


def test_a_playbook_runs_on_it_and_a_contexts_name_stays_text(lab, ovh, tmp_path):
    ovh.seed_pool("web", 1)

    run = lab.playbook("fleet-status.yml", inventory=write_source(lab, tmp_path, {"shop{{7*7}}": True})).succeeded()

    assert "web 1/1" in run.output


def test_a_kubeconfig_from_the_environment_is_left_to_it(lab, tmp_path):
    """AWX stores the variables, and gives each job its credential under another name."""
    source = tmp_path / "lab.clusters.yml"
    source.write_text("{plugin: bluegreen.nodepool.clusters, detect_provider: false}")

    inventory, _ = listed(source, K8S_AUTH_KUBECONFIG=str(lab.kubeconfig))

    assert inventory["_meta"]["hostvars"] == {"lab": {"nodepool_context": "lab"}}


def test_a_context_that_aws_or_eksctl_has_named_locates_its_cluster(lab, tmp_path):
    lab.machines.add("node", {"eks.amazonaws.com/nodegroup": "web"})
    contexts = {"arn:aws:eks:eu-west-1:111122223333:cluster/shop": True, "ana@blog.us-east-2.eksctl.io": False}

    inventory, _ = listed(write_source(lab, tmp_path, contexts))

    found = [inventory["_meta"]["hostvars"][host]["nodepool_eks"] for host in inventory["eks_clusters"]["hosts"]]
    assert found == [{"cluster": "shop", "region": "eu-west-1"}, {"cluster": "blog", "region": "us-east-2"}]


def test_external_pools_are_named_by_one_label_and_never_by_a_guess(lab, tmp_path):
    with stand_in("external", lab) as cloud:
        (node,) = cloud.seed_pool("web", 1, labels={"node-pool": "front"})
        unclear, warning = listed(write_source(lab, tmp_path, {"shop": True}, nodes=True))
        told, _ = listed(write_source(lab, tmp_path, {"shop": True}, nodes=True, external_label="node-pool"))

    assert "they disagree" in warning and not [group for group in unclear if "_pool_" in group]
    assert told["external_clusters"]["hosts"] == ["shop"] and told["shop_pool_front"]["hosts"] == [f"{node}.shop"]
    assert told["_meta"]["hostvars"]["shop"]["nodepool_external"] == {"label": "node-pool"}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(EVERY_STAND_IN))
def test_each_provider_is_detected(lab, tmp_path, name):
    with stand_in(name, lab) as provider:
        (node,) = provider.seed_pool("web", 1)
        inventory, _ = listed(write_source(lab, tmp_path, {"shop": True}, nodes=True))

    assert inventory[f"{provider.provider}_clusters"]["hosts"] == ["shop"]
    assert inventory["shop_pool_web"]["hosts"] == [f"{node}.shop"]
