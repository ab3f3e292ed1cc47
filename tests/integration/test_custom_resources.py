"""The reading of kinds that a cluster may lack, serve in another version, or keep from us."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.kinds import Kind
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import KubeObject
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.custom_owner import GROUP, define, herd

HERDS = Kind(GROUP, "herds", KubeObject, custom=True)
NEWER = Kind(GROUP, "herds", KubeObject, "v2", custom=True)
SIBLINGS = Kind(GROUP, "flocks", KubeObject, custom=True)
ABSENT = Kind("absent.lab.test", "herds", KubeObject, custom=True)


def cluster_of(lab, user):
    connection = connection_from({"kubeconfig": str(lab.write_kubeconfig(user))}, set(), str(lab.directory))
    return Cluster(KubeClient(connection, Run(read_only=True)))


def test_what_is_absent_is_told_from_what_cannot_be_read(lab):
    define(lab, GROUP, "Herd", "herds")
    lab.api.create(herd("cows"))
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "alice"}}
    rule = {"apiGroups": ["apiregistration.k8s.io"], "resources": ["apiservices"], "verbs": ["list"]}
    binding = {"roleRef": {"kind": "ClusterRole", "name": "alice"}, "subjects": [{"kind": "User", "name": "alice"}]}
    lab.apply(rbac | {"kind": "ClusterRole", "rules": [rule]}, rbac | {"kind": "ClusterRoleBinding", **binding})
    lab.audit.mark()

    snapshot = cluster_of(lab, "product").load([HERDS, NEWER, SIBLINGS, ABSENT])

    assert [item.name for item in snapshot.all(HERDS)] == ["cows"]
    assert snapshot.unreadable == {NEWER: f"herds.{GROUP} is served only as v1, not v2"}
    assert sorted(item.resource for item in lab.audit.requests()) == ["apiservices", "flocks", "herds", "namespaces"]

    refused = cluster_of(lab, "alice")
    refused.watch([HERDS, ABSENT])
    assert refused.snapshot().unreadable == {HERDS: f"this user may not list herds.{GROUP}"}
