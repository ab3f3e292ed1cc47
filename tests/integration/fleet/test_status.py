import json
import re

import pytest
from lab.binaries import KUBERNETES_VERSION


@pytest.mark.feature
def test_the_table_shows_what_needs_a_look_and_an_unreachable_cluster_is_a_row(lab, ovh, tmp_path):
    web = ovh.seed_pool("web", 2)
    lab.machines.add("old", version=f"1.{int(KUBERNETES_VERSION.split('.')[1]) - 3}.0")
    lab.api.patch("nodes", web[0], {"spec": {"unschedulable": True}})
    damaged = {"name": "nodepool-ledger", "namespace": "kube-system"}
    lab.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": damaged, "data": {"ledger.json": "{"}})
    nowhere = lab.write_kubeconfig("alice", server=f"https://127.0.0.1:{lab.processes.free_port()}")
    hosts = {"shop": lab.variables(), "<b>gone": lab.variables() | {"nodepool_kubeconfig": str(nowhere)}}
    inventory = {"clusters": {"hosts": hosts, "vars": {"nodepool_report_dir": str(tmp_path)}}}
    lab.audit.mark()

    run = lab.playbook("fleet-status.yml", inventory=inventory).succeeded()

    assert (run.changed, lab.audit.writes()) == (0, [])
    assert re.search(rf"^shop +ovh +v{KUBERNETES_VERSION} .* 3 +web 2/2 {ovh.small} ", run.output, re.MULTILINE), run
    assert re.search(r"^<b>gone .* unreadable: ", run.output, re.MULTILINE), run
    attention = json.loads((tmp_path / "fleet-status.json").read_text())["clusters"]["shop"]["attention"]
    assert "nodepool-ledger is damaged" in attention[0]
    assert attention[1:] == [f"1 foreign cordon: {web[0]}", "nodes lag by 3 minor versions, and Kubernetes supports 3"]
    page = (tmp_path / "fleet-status.html").read_text()
    assert "&lt;b&gt;gone" in page
    assert "<b>" not in page
