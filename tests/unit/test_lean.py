"""What the copy of a cluster shares and leaves out."""

import copy

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds, lean
from lab import manifests
from lab.objects import merged
from lab.runs import ROOT


def test_neighbours_share_what_is_equal_and_keep_their_own():
    pods = [manifests.pod("a", pod_spec={"x": 1}), manifests.pod("b", cpu="1", claims=["data"], pod_spec={"x": True})]

    first, second = lean.lean_views(kinds.PODS, copy.deepcopy(pods))

    assert repr([first.raw, second.raw]) == repr(pods)
    assert first.containers[0]["readinessProbe"] is second.containers[0]["readinessProbe"]


def test_a_replica_set_keeps_its_template_unless_a_deployment_has_it():
    def owned_by(api_version, kind):
        owners = [{"apiVersion": api_version, "kind": kind, "controller": True}]
        return copy.deepcopy(merged(manifests.replicaset("web"), {"metadata": {"ownerReferences": owners}}))

    sets = owned_by("apps/v1", "Deployment"), owned_by("argoproj.io/v1alpha1", "Rollout"), manifests.replicaset("web")

    assert [bool(item.template) for item in lean.lean_views(kinds.REPLICA_SETS, sets)] == [False, True, True]


def test_a_restarted_pods_containers_keep_their_start():
    def started(restarts):
        status = {"containerStatuses": [{"restartCount": restarts, "state": {"running": {"startedAt": "then"}}}]}
        return lean.lean_view(kinds.PODS, manifests.pod("a") | {"status": status}).container_statuses[0]["state"]

    assert (started(0), started(1)) == ({"running": {}}, {"running": {"startedAt": "then"}})


def test_no_code_reads_what_is_left_out():
    names = {*lean.UNREAD_CONDITIONS, *lean.UNREAD_STATUS} - {"user", "volumeMounts"}  # a spec has those too
    paths = (path for path in ROOT.glob("plugins/**/*.py") if not {"lean.py", "_providers"} & {*path.parts})
    sources = {str(path): path.read_text() for path in paths}  # providers know no pods

    assert [(file, name) for file, text in sources.items() for name in names if f'{name}"' in text] == []
