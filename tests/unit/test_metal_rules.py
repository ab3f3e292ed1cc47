import itertools
import json
import os
import subprocess

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gdc.quorum import check_members
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kubeadm.designs import kubelet_may_set
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kubeadm.host import (
    file_in_memory,
    join_configuration,
)
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._inventory import with_delegates
from lab import binaries


@pytest.mark.parametrize(("size", "may_be_down"), [(1, -1), (2, -1), (3, 0), (4, 0), (5, 1), (7, 2)])
def test_a_member_goes_and_another_comes_only_while_the_rest_are_a_majority(size, may_be_down):
    rest = [f"10.0.0.{number}" for number in range(1, size)]
    for down, (before, after) in itertools.product(range(size), itertools.permutations([rest, [*rest, "10.0.0.9"]])):
        healthy = [*rest[down:], "10.0.0.9"]
        if down <= may_be_down:
            check_members(before, after, healthy)
        else:
            with pytest.raises(InputError, match="could cost etcd its quorum"):
                check_members(before, after, healthy)


@pytest.mark.parametrize(("version", "api"), [("v1.30.9", "v1beta3"), ("v1.31.0", "v1beta4")])
def test_the_real_kubeadm_takes_both_versions_of_the_join_configuration(tmp_path, version, api):
    options = {
        "address": "10.0.0.5",
        "name": None,
        "endpoint": "10.0.0.1:6443",
        "token": "abcdef.0123456789abcdef",
        "ca_hashes": ["sha256:" + "0" * 64],
        "labels": {"node-pool": "new", "rack": "7"},
        "taints": [{"key": "gpu", "effect": "NoSchedule"}],
        "kubelet_args": {"max-pods": 50},
        "cri_socket": str(tmp_path / "cri.sock"),
        "ignore_preflight_errors": ["Swap"],
    }
    configuration = join_configuration(options, version)
    (tmp_path / "join.json").write_text(json.dumps(configuration))

    command = [binaries.kubernetes() / "kubeadm", "config", "validate", "--config", tmp_path / "join.json"]
    done = subprocess.run(command, capture_output=True, text=True, env={})

    assert configuration["apiVersion"] == f"kubeadm.k8s.io/{api}"
    assert done.returncode == 0, done.stderr


def test_a_kubelet_is_given_only_labels_that_it_may_set():
    allowed = ["rack", "example.com/rack", "node.kubernetes.io/instance-type", "a.kubelet.kubernetes.io/b"]
    refused = ["node-role.kubernetes.io/worker", "node-restriction.kubernetes.io/a", "k8s.io/a", "kubernetes.io/role"]

    assert list(filter(kubelet_may_set, allowed + refused)) == allowed


def test_a_machine_that_cannot_prove_itself_is_matched_to_a_host_by_address_alone():
    hosts = {"10.0.0.7": {}, "worker-1.elsewhere": {"ansible_host": "10.9.0.1"}, "b": {"ip": "10.0.0.2"}}
    variables = {"groups": {"all": list(hosts)}, "hostvars": hosts}
    variables |= {"inventory_hostname": "shop", "ansible_play_hosts_all": ["shop"]}
    machines = [
        {"address": "10.0.0.1", "name": "worker-1"},
        {"address": "10.0.0.2"},
        {"address": "10.0.0.3"},
        {"address": "10.0.0.1", "name": "worker-1", "machine_id": "abc"},
    ]

    found = with_delegates({"hosts": machines}, variables)["hosts"]

    assert [machine["host"] for machine in found] == ["10.0.0.1", "b", "10.0.0.3", "worker-1.elsewhere"]


@pytest.mark.parametrize("lacks_memfd", [False, True])
def test_another_program_reads_the_join_configuration_from_a_file_without_a_name(monkeypatch, lacks_memfd):
    if lacks_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    with file_in_memory() as file:
        print("the token", file=file, flush=True)
        assert subprocess.check_output(["cat", f"/proc/{os.getpid()}/fd/{file.fileno()}"]) == b"the token\n"
        assert os.fstat(file.fileno()).st_nlink == 0
