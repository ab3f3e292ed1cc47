"""A run stays on the cluster that it began on, whatever happens to its kubeconfig."""

import json
import re

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import MustStopError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab.pki import Authority
from lab.proxy import FaultProxy, Reply, refusal


class Elsewhere:
    """A second server, under the context `other` of the lab's kubeconfig."""

    def __init__(self, lab, path, proxy):
        self.path, self.requests = path, []
        proxy.intercept = lambda request, forward: self.requests.append(request) or forward()
        self.cluster = yaml.safe_load(lab.kubeconfig.read_text())["clusters"][0]["cluster"]
        lab.kubeconfig = path

    def edit(self, change):
        config = yaml.safe_load(self.path.read_text())
        change(config)
        self.path.with_suffix(".new").write_text(yaml.safe_dump(config))
        self.path.with_suffix(".new").replace(self.path)

    def use_context(self):
        def switch(config):
            config["clusters"].append({"name": "other", "cluster": self.cluster})
            config["contexts"].append({"name": "other", "context": {"cluster": "other", "user": "product"}})
            config["current-context"] = "other"

        self.edit(switch)

    def take_over_context(self):
        self.edit(lambda config: config["clusters"][0].update(cluster=self.cluster))


@pytest.fixture
def elsewhere(scene, lab):
    path = lab.kubeconfig
    with FaultProxy(lab) as proxy:
        yield Elsewhere(lab, path, proxy)


def test_a_switch_of_context_is_not_followed_and_credentials_still_refresh(scene, elsewhere):
    scene.deploy()
    scene.proxy.expire_token()
    switched = scene.at_write("nodepools", lambda: (elsewhere.use_context(), scene.proxy.expire_token()))

    run = scene.start(soak="11s").succeeded()  # Long enough for the lock's keeper to connect.

    assert switched.is_set() and scene.proxy.unauthorized
    assert elsewhere.requests == []
    assert "this run stays on lab" in run.text
    scene.assert_migrated()


@pytest.mark.parametrize("kubeconfig", ["{}", "{{{{ lookup('file', '{}') }}}}"], ids=["path", "lookup"])
def test_a_context_that_now_leads_elsewhere_stops_the_run(scene, elsewhere, kubeconfig):
    scene.deploy()
    scene.at_write("nodepools", elsewhere.take_over_context)

    run = scene.start(kubeconfig=kubeconfig.format(elsewhere.path)).failed()

    assert "not the cluster that the run began on" in run.result["msg"]
    assert elsewhere.requests == []


def test_a_play_may_aim_its_tasks_at_several_clusters(lab, scene, elsewhere):
    elsewhere.use_context()
    task = {"bluegreen.nodepool.migration": {"use_variables": True, "context": "{{ item }}"}, "loop": ["lab", "other"]}

    run = lab.tasks([task], variables=scene.ovh.migration()).succeeded()

    assert elsewhere.requests and all("plan" in result for result in run.result["results"])
    assert "nodepool_run" not in json.dumps(run.results)


def test_another_cluster_at_the_same_address_gets_no_write(lab, scene, elsewhere, tmp_path):
    def client():
        return KubeClient(connection_from({"kubeconfig": str(lab.kubeconfig)}, set(), str(tmp_path)), Run())

    def answer_for_namespaces(reply):
        def intercept(request, forward):
            assert not request.is_write
            return reply if re.search("/namespaces$", request.path) else forward()

        scene.proxy.intercept = intercept

    def is_refused(kube):
        kube.reconnect()
        with pytest.raises(MustStopError, match="another cluster now answers") as refused:
            kube.patch(f"/api/v1/nodes/{scene.blue[0]}", {"spec": {"unschedulable": True}})
        return refused

    known = client()
    known.get("/version")
    answer_for_namespaces(Reply(200, {}, json.dumps({"items": [{"metadata": {"uid": "another"}}]}).encode()))
    assert is_refused(known)

    # With no right to list namespaces, the CA tells.
    answer_for_namespaces(refusal(403))
    humble = client()
    humble.get("/version")
    both = lab.control_plane.authority.cert_file.read_text() + Authority(tmp_path).cert_file.read_text()
    (tmp_path / "both.crt").write_text(both)
    cluster = {"server": humble.server, "certificate-authority": str(tmp_path / "both.crt")}
    elsewhere.edit(lambda config: config["clusters"][0].update(cluster=cluster))
    assert is_refused(humble)


def test_a_timeout_fires_where_only_watches_fail(scene):
    scene.deploy(never_ready="nodepool=large")
    usual = scene.proxy.intercept
    scene.proxy.intercept = lambda request, forward: refusal(503) if request.is_watch else usual(request, forward)

    run = scene.start(timeout="20s", health_grace="1h").wait(120).failed()

    assert "Timed out after 20s" in run.result["msg"]
    assert "Watches of the Kubernetes API keep failing" in run.text
    scene.assert_held()
