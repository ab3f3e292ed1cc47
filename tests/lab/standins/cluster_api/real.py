"""The real Cluster API manager in the place of the stand-in's controllers, and the providers that it needs.

LAB_CAPI_MANAGER names the program, and LAB_CAPI_CONFIG the directory with its `crd/bases` and `webhook`.
"""

import base64
import os
import socket
from pathlib import Path

import yaml

from lab.api import ApiError, unless_gone
from lab.objects import is_terminating
from lab.standins.cluster_api.cloud import Loop
from lab.standins.cluster_api.resources import CLUSTER, CLUSTER_NAME, GROUP, NAMESPACE, VERSION
from lab.waiting import wait_for

FINALIZER = "lab.test/machine"


def is_wanted():
    return bool(os.getenv("LAB_CAPI_MANAGER"))


class Manager:
    def __init__(self, lab, plane, cloud):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("The manager's webhooks listen on every interface. Give the tests a network namespace.")
        self._lab, self._plane, self._api, self._cloud = lab, plane, plane.api, cloud
        self._config, self._port = Path(os.environ["LAB_CAPI_CONFIG"]), lab.processes.free_port()

    def _target(self, path):
        bundle = base64.b64encode(self._plane.authority.cert_file.read_bytes()).decode()
        return {"url": f"https://127.0.0.1:{self._port}{path}", "caBundle": bundle}

    def definitions(self):
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": self._target("/convert")}
        found = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in self._config.glob("crd/bases/*.yaml")]
        for definition in found:
            definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        self._definitions = [definition["metadata"]["name"] for definition in found]
        return found

    def start(self):
        cert, key = self._plane.authority.issue("capi", hosts=["127.0.0.1"])
        command = [os.environ["LAB_CAPI_MANAGER"], f"--kubeconfig={self._plane.write_kubeconfig('admin')}"]
        command += ["--health-addr=0", "--diagnostics-address=0", f"--webhook-port={self._port}"]
        command += [f"--webhook-cert-dir={cert.parent}", f"--webhook-cert-name={cert.name}"]
        command += [f"--webhook-key-name={key.name}", "--feature-gates=ClusterTopology=true"]
        command += [
            f"--skip-crd-migration-phases={phase}" for phase in ("StorageVersionMigration", "CleanupManagedFields")
        ]
        self._process = self._lab.processes.start("capi-manager", command, env={})
        self._webhooks = list(filter(None, yaml.safe_load_all((self._config / "webhook/manifests.yaml").read_text())))
        for configuration in self._webhooks:
            for webhook in configuration["webhooks"]:
                webhook["clientConfig"] = self._target(webhook["clientConfig"]["service"]["path"])
            self._api.create(configuration)
        self._loop = Loop(
            self._api,
            self._lab.errors,
            ("labmachines", "kubeadmconfigs", "labclusters", "labcontrolplanes"),
            self._provide,
        )
        wait_for(self._admits, lambda: f"the manager:\n{self._lab.processes.log('capi-manager').read_text()[-3000:]}")
        kubeconfig = self._lab.write_kubeconfig("admin").read_text()
        for name, value in ((f"{CLUSTER}-kubeconfig", kubeconfig), ("bootstrap", "#cloud-config")):
            metadata = {"name": name, "namespace": NAMESPACE, "labels": {CLUSTER_NAME: CLUSTER}}
            self._api.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": value}}
            )

    def _admits(self):
        spec = {"clusterName": "probe", "bootstrap": {"dataSecretName": "a"}}
        spec["infrastructureRef"] = {"apiGroup": "a.b", "kind": "A", "name": "a"}
        probe = {"apiVersion": f"{GROUP}/v1beta2", "kind": "Machine", "metadata": {"name": "probe"}, "spec": spec}
        try:
            answer = self._api.request(
                "POST", self._api.path("machines", None, NAMESPACE), probe, query={"dryRun": "All"}
            )
        except ApiError:
            return False
        return CLUSTER_NAME in answer["metadata"].get("labels", {})

    def stop(self):
        self._loop.stop()
        for configuration in self._webhooks:
            self._api.delete(configuration["kind"], configuration["metadata"]["name"])
        for name in self._definitions:
            self._api.patch(
                "customresourcedefinitions", name, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
            )
        self._lab.processes.kill(self._process)

    def _provide(self):
        """The contracts of an infrastructure, a bootstrap and a managed control plane provider."""
        plane = {"initialization": {"controlPlaneInitialized": True}, "externalManagedControlPlane": True}
        statuses = {
            "labclusters": {"initialization": {"provisioned": True}},
            "labcontrolplanes": plane | {"version": VERSION},
            "kubeadmconfigs": {"initialization": {"dataSecretCreated": True}, "dataSecretName": "bootstrap"},
        }
        for plural, status in statuses.items():
            for item in self._api.list(plural, NAMESPACE):
                if plural == "labclusters" and "controlPlaneEndpoint" not in item["spec"]:
                    self._patch(
                        item,
                        {"spec": {"controlPlaneEndpoint": {"host": "127.0.0.1", "port": self._lab.control_plane.port}}},
                    )
                if "status" not in item:
                    self._patch(item, {"status": status}, "status")
        for item in self._api.list("labmachines", NAMESPACE):
            self._machine(item)

    def _machine(self, item):
        owner = next(
            (ref["name"] for ref in item["metadata"].get("ownerReferences", []) if ref["kind"] == "Machine"), None
        )
        if is_terminating(item):
            if not self._cloud.holds_deletions:
                self._cloud.destroy(owner)
                self._patch(item, {"metadata": {"finalizers": None}})
        elif "status" not in item and not self._cloud.obstacle(item["spec"]):
            machine = owner and self._api.find("machines", owner, NAMESPACE)
            if machine:
                bootstrap = self._api.get(
                    "kubeadmconfigs", machine["spec"]["bootstrap"]["configRef"]["name"], NAMESPACE
                )
                self._patch(item, {"metadata": {"finalizers": [FINALIZER]}})
                self._patch(item, {"spec": {"providerID": self._cloud.boot(machine, item["spec"], bootstrap["spec"])}})
                self._patch(item, {"status": {"initialization": {"provisioned": True}}}, "status")

    def _patch(self, item, patch, subresource=None):
        unless_gone(self._api.patch, item["kind"], item["metadata"]["name"], patch, NAMESPACE, subresource=subresource)
