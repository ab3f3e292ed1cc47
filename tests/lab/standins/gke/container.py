"""container.googleapis.com, with GKE's own error texts where they are known."""

import json
import re

from lab.standins.gke.cloud import MACHINE_TYPES, PROJECT, SANDBOX
from lab.standins.gke.disks import DISK_TYPES, family
from lab.standins.gke.server import Refusal

NAME = r"(?:[a-z](?:[-a-z0-9]{0,38}[a-z0-9])?)"
OUTPUT_ONLY = {"selfLink", "instanceGroupUrls", "status", "statusMessage", "conditions", "podIpv4CidrSize", "etag"}
OUTPUT_ONLY |= {"kubeletCertInfo", "updateInfo"}
KEEP_NODES = {"labels", "taints", "tags", "upgradeSettings", "nodeDrainConfig", "maintenancePolicy"}


def parsed(kind, body):
    """The SDK sends enums as numbers. Its own schema gives them their names back, and refuses unknown fields."""
    from google.cloud import container_v1
    from google.protobuf.json_format import MessageToDict

    message = getattr(container_v1, kind)
    return MessageToDict(message.pb(message.from_json(json.dumps(body))))


def numbered(body, descriptor):
    """A reply with its enums as numbers. Unknown fields stay."""
    fields, result = {field.json_name: field for field in descriptor.fields}, dict(body)
    for key in body.keys() & fields.keys():
        field = fields[key]

        def single(value, field=field):
            if field.enum_type and value in field.enum_type.values_by_name:
                return field.enum_type.values_by_name[value].number
            return numbered(value, field.message_type) if field.message_type and isinstance(value, dict) else value

        result[key] = list(map(single, body[key])) if isinstance(body[key], list) else single(body[key])
    return result


def replying(kind, serve):
    """The SDK asks for numbers, and gets them."""

    def reply(request, *arguments):
        from google.cloud import container_v1

        body = serve(request, *arguments)
        as_numbers = "enum-encoding=int" in request.query.get("$alt", "")
        return numbered(body, getattr(container_v1, kind).pb().DESCRIPTOR) if as_numbers else body

    return reply


class ContainerApi:
    def __init__(self, cloud):
        self.versions = ["1.33.9-gke.500", "1.33.5-gke.100", "1.32.8-gke.300"]  # besides the control plane's
        self.busy_text = "Cluster is running incompatible operation {}."
        self.busy_reason = "CLUSTER_ALREADY_HAS_OPERATION"
        self._cloud, self._cluster = cloud, cloud.cluster

    def routes(self):
        location = f"/v1/projects/{PROJECT}/locations/{self._cluster['location']}"
        cluster = f"{location}/clusters/{self._cluster['name']}"
        pool = f"{cluster}/nodePools/([^/:]+)"
        operations = [
            (f"GET {location}/operations/(.+)", lambda request, name: self._cloud.operations[name].body),
            (f"POST {cluster}/nodePools", self._create),
            (f"PUT {pool}", self._update),
            (f"POST {pool}:setSize", self._set_size),
            (f"POST {pool}:setAutoscaling", self._set_autoscaling),
            (f"POST {pool}:setManagement", self._set_management),
            (f"DELETE {pool}", self._delete),
        ]
        return [
            (f"GET {cluster}", replying("Cluster", self._describe)),
            (f"GET {location}/serverConfig", self._server_config),
            (f"GET {location}/operations", replying("ListOperationsResponse", self._operations)),
            (f"GET {pool}", replying("NodePool", lambda request, name: self._pool(name).body)),
            *((pattern, replying("Operation", serve)) for pattern, serve in operations),
        ]

    def _describe(self, request):
        pools = self._cloud.pools.values()
        counted = {"currentNodeCount": sum(len(pool.machines) for pool in pools)}
        return counted | self._cluster | {"nodePools": [pool.body for pool in pools]}

    def _server_config(self, request):
        return {"validNodeVersions": [self._cluster["currentMasterVersion"], *self.versions]}

    def _operations(self, request):
        operations = [operation.body for operation in self._cloud.operations.values()]
        return {"operations": operations} if operations else {}

    def _refuse_autopilot(self):
        if self._cluster.get("autopilot", {}).get("enabled"):
            raise Refusal(400, "Autopilot node pools cannot be accessed or modified.")

    def _pool(self, name):
        self._refuse_autopilot()
        if name not in self._cloud.pools:
            raise Refusal(404, f'Not found: node pool "{name}" not found.')
        return self._cloud.pools[name]

    def _refuse_if_busy(self):
        """GKE's rules for what may overlap are unpublished, so nothing may."""
        for name, operation in self._cloud.operations.items():
            if operation.running:
                raise Refusal(400, self.busy_text.format(name), "FAILED_PRECONDITION", self.busy_reason)

    def _begin(self, kind, name):
        if name in self._cloud.pools:
            self._cloud.touch(self._cloud.pools[name])
        return self._cloud.begin(kind, name).body

    def _create(self, request):
        self._refuse_autopilot()
        body = parsed("NodePool", request.body["nodePool"])
        name = body.get("name", "")
        if not re.fullmatch(NAME, name):
            raise Refusal(400, f'Invalid value for field "node_pool.name": "{name}". Must be a match of regex {NAME!r}')
        if name in self._cloud.pools:
            raise Refusal(409, f"Already exists: {request.path.removeprefix('/v1/')}/{name}.", "ALREADY_EXISTS")
        self._refuse_if_busy()
        self._validate(body)
        self._cloud.add_pool(body)
        return self._begin("CREATE_NODE_POOL", name)

    def _validate(self, body):
        """Where GKE may ignore a mistake or refuse it, this refuses."""
        config, network = body.get("config", {}), body.get("networkConfig", {})
        disk = config.get("bootDisk", {})
        faults = {
            "Output-only fields must not be set.": OUTPUT_ONLY & body.keys() or "effectiveCgroupMode" in config,
            f'Invalid machine type "{config.get("machineType")}".': config.get("machineType") not in MACHINE_TYPES,
            f'Node label "{SANDBOX}" is reserved for gke sandbox.': SANDBOX in config.get("labels", {}),
            "Resource labels that start with goog- are reserved.": any(
                key.startswith("goog-") for key in config.get("resourceLabels", {})
            ),
            "The metadata key kube-env is reserved.": "kube-env" in config.get("metadata", {}),
            "pod_ipv4_cidr_block needs create_pod_range.": "podIpv4CidrBlock" in network
            and not network.get("createPodRange"),
            "boot_disk contradicts disk_size_gb.": int(disk.get("sizeGb", 0)) not in (0, config.get("diskSizeGb")),
            "A pool cannot be both spot and preemptible.": config.get("spot") and config.get("preemptible"),
            f'Node version "{body.get("version")}" is unsupported.': "version" in body
            and body["version"] not in self._server_config(None)["validNodeVersions"],
        }
        for message in (message for message, applies in faults.items() if applies):
            raise Refusal(400, message)
        self._validate_machines(body, config, disk)
        self._validate_autoscaling(body.get("autoscaling", {}))

    def _validate_machines(self, body, config, disk):
        bootable = DISK_TYPES[family(config)]
        disk_type = config.get("diskType") or disk.get("diskType") or bootable[0]
        keys = [taint["key"] for taint in (*config.get("taints", []), *self._cloud.automatic_taints(config))]
        on_demand = config.get("flexStart") or body.get("queuedProvisioning", {}).get("enabled")
        faults = {
            f"{disk_type} disk type cannot be used by {config['machineType']} machine type.": disk_type not in bootable,
            "Provisioned IOPS and throughput need hyperdisk-balanced.": disk_type != "hyperdisk-balanced"
            and {"provisionedIops", "provisionedThroughput"} & disk.keys(),
            "Found more than one taint with the same key and effect.": len(keys) != len(set(keys)),
            "node_image_config needs a custom image type.": "nodeImageConfig" in config
            and not config.get("imageType", "").startswith("CUSTOM"),
            "Flex-start and queued pools must start with 0 nodes.": on_demand and body.get("initialNodeCount"),
        }
        for message in (message for message, applies in faults.items() if applies):
            raise Refusal(400, message)

    def _validate_autoscaling(self, limits):
        if {"minNodeCount", "maxNodeCount"} & limits.keys() and {
            "totalMinNodeCount",
            "totalMaxNodeCount",
        } & limits.keys():
            raise Refusal(400, "Per-zone and total node count limits are mutually exclusive.")

    def _update(self, request, name):
        pool, body = self._pool(name), parsed("UpdateNodePoolRequest", request.body)
        self._refuse_if_busy()
        if body.pop("etag", pool.body["etag"]) != pool.body["etag"]:
            raise Refusal(409, "The node pool has changed since it was read.", "ABORTED")
        if not body:
            raise Refusal(400, "At least one of ['node_version', 'image_type', ...] must be specified.")
        old = dict(pool.body["config"])
        for key in body.keys() & KEEP_NODES:
            if key in ("labels", "taints", "tags"):
                pool.body["config"][key] = body[key].get(key, {} if key == "labels" else [])
            else:
                pool.body[key] = body[key]
        self._cloud.relabel(pool, old)
        if body.keys() - KEEP_NODES:
            for group in pool.groups:
                group.deleting = list(group.machines)
        return self._begin("UPGRADE_NODES", name)

    def _set_size(self, request, name):
        pool = self._pool(name)
        self._refuse_if_busy()
        pool.body["initialNodeCount"] = request.body.get("nodeCount", 0)
        for group in pool.groups:
            group.target = pool.body["initialNodeCount"]
        return self._begin("SET_NODE_POOL_SIZE", name)

    def _set_autoscaling(self, request, name):
        pool, limits = self._pool(name), parsed("NodePoolAutoscaling", request.body["autoscaling"])
        self._refuse_if_busy()
        self._validate_autoscaling(limits)
        pool.body["autoscaling"] = limits
        return self._begin("UPDATE_CLUSTER", name)

    def _set_management(self, request, name):
        pool = self._pool(name)
        self._refuse_if_busy()
        pool.body["management"] = request.body["management"]
        return self._begin("SET_NODE_POOL_MANAGEMENT", name)

    def _delete(self, request, name):
        pool = self._pool(name)
        self._refuse_if_busy()
        pool.body["status"] = "STOPPING"
        for group in pool.groups:
            group.target = 0
        return self._begin("DELETE_NODE_POOL", name)
