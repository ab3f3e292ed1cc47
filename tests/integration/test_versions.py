"""A cluster that is too old is refused by name, and any other pays no request for that."""

import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import OLDEST_KUBERNETES, KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.proxy import FaultProxy, Reply
from lab.runs import ROOT


def list_nodes(lab):
    connection = connection_from({"kubeconfig": str(lab.kubeconfig)}, set(), str(lab.directory))
    return KubeClient(connection, Run()).items("/api/v1/nodes")


def as_if(version):
    """Before 1.21 a namespace has no label of its own."""
    answers = {"/version": {"gitVersion": version}, "/api/v1/namespaces": {"items": [{"metadata": {"uid": "1"}}]}}
    return lambda request, forward: (
        Reply(200, {}, json.dumps(answers[request.path]).encode()) if request.path in answers else forward()
    )


def test_a_supported_cluster_is_not_asked_for_its_version(lab):
    lab.audit.mark()
    list_nodes(lab)
    assert [request.resource for request in lab.audit.requests()] == ["namespaces", "nodes"]


def test_an_older_cluster_is_refused_and_a_missing_label_alone_is_not(lab):
    with FaultProxy(lab) as proxy:
        for version in ("v1.20.15-gke.100", "v1.9.11"):
            proxy.intercept = as_if(version)
            with pytest.raises(InputError, match=f"runs Kubernetes {version}, and this collection needs 1.21 or later"):
                list_nodes(lab)
        proxy.intercept = as_if("v1.21.0")
        assert list_nodes(lab) == []


def test_the_oldest_version_is_the_one_that_is_tested():
    assert f"OLDEST_KUBERNETES := {OLDEST_KUBERNETES}." in (ROOT / "tests/release/targets.mk").read_text()
