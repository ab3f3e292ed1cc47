"""Google Distributed Cloud: its resources, a controller, and a `bmctl` that returns before the work is done."""

import base64
import json
import tempfile
from pathlib import Path

import yaml

from lab.api import ApiError, unless_gone
from lab.objects import merged
from lab.standins import gdc_crd, system_workloads
from lab.standins.base import Pool
from lab.standins.gdc_controller import Controller, addresses_of
from lab.standins.metal import TYPE_LABEL, Metal, name_of
from lab.standins.programs import Program, Refusal
from lab.waiting import wait_for

HEADER = """\
# Keys are on the admin workstation.
gcrKeyPath: /keys/gcr.json  # read-only account
sshPrivateKeyPath: /keys/id_ed25519
"""
IMMUTABLE = [("clusterNetwork", "pods"), ("loadBalancer", "mode"), ("loadBalancer", "vips")]
LOG_TIME = "[2026-01-15 16:38:46+0000]"


def _refusal(cluster, reason, spec):
    """In the form that Google's list of known issues shows: the cause stands between dumps of the whole Cluster."""
    dump = json.dumps(spec, separators=(",", ":"))
    as_go_map = dump.replace("{", "map[").replace("}", "]").replace('"', "")
    denial = f'admission webhook "vcluster.kb.io" denied the request: Cluster "{cluster}" is invalid: {reason}.'
    lines = [f"{LOG_TIME} Failed to calculate diff:", "---", "E000090: Unable to calculate diff", ""]
    lines += [f"Wrapped error: error in dryRunClient.Update for {{{as_go_map}}}: {denial}", "(A in old)", "(B in new)"]
    return "\n".join([*lines, "", dump[:-1], "", f'A: ,"serviceAccountSecret":{dump}', "", f"B: }},{dump[1:]}"])


class Gdc(Metal):
    """A hybrid cluster; or with `admin`, a second control plane, a user cluster that it manages."""

    provider = "gdc"
    lists_machines = True
    cluster, namespace = "shop", "cluster-shop"

    def __init__(self, lab, control_plane=1, load_balancers=0, version="1.30.0", admin=None, spares=8):
        super().__init__(lab, spares)
        self.version = version
        self.node_seconds = self.reset_seconds = 0.3
        self.paused = False  # no machine comes or goes
        self.unreachable = set()  # addresses whose preflight check fails
        self.bmctl_prunes = True  # whether it also creates and deletes objects, which Google does not say
        self.bmctl_failure = None
        self.bmctl_gives_up = False  # it changes nothing and ends well, as after a question that nobody answers
        self.bmctl_runs = 0
        self.config_file = None
        self._admin_plane = admin or lab.control_plane
        self.admin = self._admin_plane.api
        self.control_plane = [f"10.10.100.{number}" for number in range(1, control_plane + 1)]
        self.load_balancers = [f"10.10.100.{number}" for number in range(101, load_balancers + 101)]
        self._route = None

    def start(self):
        self._audit_mark = self.lab.control_plane.audit_log.stat().st_size
        self._directory = Path(tempfile.mkdtemp(prefix="gdc-", dir=self.lab.directory))
        self.admin_kubeconfig = self._admin_plane.write_kubeconfig("product")
        self.admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        for kind in gdc_crd.KINDS:
            self.admin.create(gdc_crd.definition(kind))
        for _, plural in gdc_crd.KINDS.values():
            wait_for(lambda plural=plural: unless_gone(self.admin.list, plural) is not None, f"the resource {plural}")
        self.admin.create(self.manifest("Cluster", self.cluster, self._cluster_spec()))
        if self.admin is not self.lab.api:
            data = {"value": base64.b64encode(self.lab.kubeconfig.read_bytes()).decode()}
            metadata = {"name": f"{self.cluster}-kubeconfig", "namespace": self.namespace}
            self.admin.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
        self._bmctl = Program(self.lab, self._directory / "bin/bmctl", self._update_cluster)
        self._controller = Controller(self)
        self.lab.machines.wait_ready(*map(name_of, self.control_plane + self.load_balancers))

    def stop(self):
        self._controller.stop()
        self._bmctl.stop()

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **spec):
        """Further keywords are fields of the NodePool's `spec`."""
        assert not autoscaling, "bare metal has no autoscaler"
        addresses = self._rack(size, machine_type)
        spec |= {"clusterName": self.cluster, "nodes": [{"address": address} for address in addresses]}
        spec |= {"labels": {TYPE_LABEL: machine_type or self.small, **(labels or {})}}
        self.admin.create(self.manifest("NodePool", name, spec | ({"taints": list(taints)} if taints else {})))
        self.lab.machines.wait_ready(*map(name_of, addresses))
        wait_for(lambda: self.get("NodePool", name).get("status", {}).get("readyNodes", 0) == size, f"pool {name}")
        return sorted(map(name_of, addresses))

    def pools(self):
        """A deleted pool is listed, with size 0, until its last machine has gone."""
        specs = {item["metadata"]["name"]: item["spec"] for item in self.admin.list("nodepools", self.namespace)}
        with self._controller.worker.busy:
            members = [(member.pool, name_of(address)) for address, member in self._controller.members.items()]
        members = [(pool, node) for pool, node in members if node in self.lab.machines]
        return {
            name: Pool(
                name,
                specs.get(name, {}).get("labels", {}).get(TYPE_LABEL),
                len(addresses_of(specs.get(name))),
                sorted(node for pool, node in members if pool == name),
            )
            for name in sorted({*specs, *(pool for pool, _ in members)} - {self.cluster, f"{self.cluster}-lb"})
        }

    @property
    def writes(self):
        ours = {plural for _, plural in gdc_crd.KINDS.values()}
        return self.bmctl_runs + sum(write.resource in ours for write in self.lab.audit.writes(since=self._audit_mark))

    def settings(self, **more):
        """Return the provider's option."""
        settings = {"cluster": self.cluster, "spares": self.spares}
        if self.config_file:
            settings |= {"config_file": str(self.config_file), "route": self._route, "bmctl": str(self._bmctl.path)}
        if self._route == "bmctl" or self.admin is not self.lab.api:
            settings["admin_kubeconfig"] = str(self.admin_kubeconfig)
        return merged(settings, more)

    def variables(self):
        return {"nodepool_provider": self.provider, "nodepool_gdc": self.settings()}

    def demo_twist(self):
        self.lab.apply(system_workloads.of_gdc([node for pool in self.pools().values() for node in pool.nodes]))
        self.write_config_file()
        return {}

    def write_config_file(self, route="bmctl"):
        """Write the cluster file as the cluster now stands, and have later runs use it."""
        self._route = route
        self.config_file = self._directory / f"bmctl-workspace/{self.cluster}/{self.cluster}.yaml"
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        documents = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}]
        for kind, name in [("Cluster", self.cluster), *(("NodePool", name) for name in self.pools())]:
            documents.append(self.manifest(kind, name, self.get(kind, name)["spec"]))
        self.config_file.write_text(HEADER + yaml.safe_dump_all(documents, explicit_start=True, sort_keys=False))
        return self.config_file

    def hurry(self):
        """Let the machines that are under way arrive now, and later ones at once."""
        with self._controller.worker.busy:
            self.node_seconds = 0
            for member in self._controller.members.values():
                member.due = 0

    def written(self):
        """Return {(kind, name): document} of the cluster file."""
        documents = filter(None, yaml.safe_load_all(self.config_file.read_bytes()))
        return {(item["kind"], item["metadata"]["name"]): item for item in documents if "kind" in item}

    def get(self, kind, name=cluster):
        return self.admin.find(gdc_crd.KINDS[kind][1], name, self.namespace)

    def manifest(self, kind, name, spec):
        metadata = {"name": name, "namespace": self.namespace}
        return {"apiVersion": gdc_crd.KINDS[kind][0], "kind": kind, "metadata": metadata, "spec": spec}

    def put(self, manifest):
        """Create an object unless it is there."""
        try:
            self.admin.create(manifest)
        except ApiError as error:
            if error.status != 409:
                raise

    def boot(self, address, labels, taints):
        identity = {"address": address, "provider_id": f"baremetal://{address}"}
        self.lab.machines.add(name_of(address), labels, taints, **identity, **self._capacity(address))

    def _cluster_spec(self):
        def pool(addresses):
            return {"nodePoolSpec": {"nodes": [{"address": address} for address in addresses]}} if addresses else {}

        return {
            "type": "hybrid" if self.admin is self.lab.api else "user",
            "anthosBareMetalVersion": self.version,
            "controlPlane": pool(self.control_plane),
            "clusterNetwork": {
                "pods": {"cidrBlocks": ["192.168.0.0/16"]},
                "services": {"cidrBlocks": ["10.96.0.0/20"]},
            },
            "loadBalancer": {
                "mode": "bundled",
                "vips": {"controlPlaneVIP": "10.10.103.1"},
                "addressPools": [{"name": "pool1", "addresses": ["10.10.103.2-10.10.103.9"]}],
                **pool(self.load_balancers),
            },
        }

    def _update_cluster(self, argv, cwd, host):
        self.bmctl_runs += 1
        if argv[:4] != ["update", "cluster", "-c", self.cluster] or not argv[4].startswith("--kubeconfig="):
            raise Refusal(f"Error: unknown command or flag in {argv}")
        config = yaml.safe_load(Path(argv[4].partition("=")[2]).read_text())
        if [item["cluster"]["server"] for item in config["clusters"]] != [self._admin_plane.url]:
            raise Refusal("Error: that is not the admin cluster's kubeconfig")
        if Path(cwd, f"bmctl-workspace/{self.cluster}/{self.cluster}.yaml") != self.config_file:
            raise Refusal("Error: cannot read the cluster config file")
        written = {key: item for key, item in self.written().items() if key[0] in gdc_crd.KINDS}
        before, after = self.get("Cluster")["spec"], written["Cluster", self.cluster]["spec"]
        if self.bmctl_failure or any(before[section][key] != after[section][key] for section, key in IMMUTABLE):
            reason = self.bmctl_failure or "Forbidden: Fields should be immutable"
            raise Refusal(_refusal(self.cluster, reason, before))
        if self.bmctl_gives_up:
            return f"{LOG_TIME} Nothing was updated"
        for (kind, name), document in written.items():
            self._apply(kind, name, document)
        for kind in ("NodePool", *gdc_crd.EXTRA_KINDS) if self.bmctl_prunes else ():
            names = self.pools() if kind == "NodePool" else [item["metadata"]["name"] for item in self.admin.list(kind)]
            for name in (name for name in names if (kind, name) not in written):
                self.admin.delete(kind, name, self.namespace)
        return f"{LOG_TIME} Update cluster finished"

    def _apply(self, kind, name, document):
        if self.get(kind, name):
            parts = {f"/metadata/{key}": document["metadata"].get(key, {}) for key in ("labels", "annotations")}
            patch = [{"op": "add", "path": path, "value": value} for path, value in parts.items()]
            patch.append({"op": "add", "path": "/spec", "value": document["spec"]})
            self.admin.patch(kind, name, patch, self.namespace, kind="json")
        elif self.bmctl_prunes:
            self.admin.create(document)
