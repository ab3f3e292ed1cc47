"""A record and a ledger hold the largest cluster that the plan admits, whatever its names."""

import random
import string

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.ledger import Ledger, MaintenanceBatch
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.record import (
    MOST_NODES,
    MOST_WORKLOADS,
    Records,
)
from chaos.state import PREFIX

CHANCE = random.Random(1)


def name(length=63):
    """As long as Kubernetes allows, and such that it does not compress."""
    return "".join(CHANCE.choices(string.ascii_lowercase + string.digits, k=length))


def parts(lab):
    return lab.api.list("configmaps", "kube-system", labels=PREFIX + "part-of")


def client(lab):
    return KubeClient(connection_from({"kubeconfig": str(lab.kubeconfig)}, set(), str(lab.directory)), Run())


def test_the_largest_record_holds_rolls_back_and_takes_its_parts_along(lab, scene):
    scene.deploy()
    scene.start(stop_after="drain").succeeded()
    records = Records(client(lab), "kube-system")
    [record] = records.all()
    workloads = [f"Deployment {name(20)}/{name()}" for _ in range(MOST_WORKLOADS)]
    record.baseline["workloads"] |= {item: [3, 3] for item in workloads}
    record.baseline["services"] |= {item.partition(" ")[2]: [item] for item in workloads}
    record.moved |= dict.fromkeys(workloads, 3)
    record.nodes |= {name(36): {"shield": None, "cordon": None} for _ in range(MOST_NODES)}
    record.removed |= {name(): f"openstack:///{name(36)}" for _ in range(MOST_NODES // 2)}
    records.save(record)

    assert Records(client(lab), "kube-system").all() == [record]
    scene.start("hold").succeeded()
    scene.assert_held()
    assert {item["metadata"]["name"] for item in parts(lab)} == {
        part for names in scene.record["parts"].values() for part in names
    }
    scene.start("rollback").succeeded()
    scene.assert_as_it_began()
    lab.api.delete("configmaps", record.name, "kube-system")
    lab.wait_for(lambda: not parts(lab), "the parts to be collected")


def test_the_parts_of_a_ledger_go_with_it(lab):
    ledger = Ledger(client(lab), "kube-system")
    workloads = {f"Deployment {name(20)}/{name()}": [1, 1] for _ in range(MOST_WORKLOADS)}
    ledger.visit = MaintenanceBatch("2027-01", ["a"], {"taken": 1.0, "workloads": workloads, "broken": []})
    ledger.save()

    assert Ledger(client(lab), "kube-system").visit == ledger.visit
    assert len(parts(lab)) > 1
    lab.api.delete("configmaps", "nodepool-ledger", "kube-system")
    lab.wait_for(lambda: not parts(lab), "the parts to be collected")
