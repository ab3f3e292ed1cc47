"""Keystone, Nova, Cinder and Octavia, as far as openstacksdk is asked to read them."""

import secrets
import time
import uuid
from dataclasses import dataclass

import yaml

from lab.objects import is_ready, is_serving, node_of
from lab.standins.web import Reply, Web

PROJECT, REGION = "5f2c9d1e7a4b4c0f8e3d6b1a9c7e2f40", "GRA11"
USER, PASSWORD = "user-lab", "pw-7Hq2-not-for-logs"
CREDENTIAL_ID, CREDENTIAL_SECRET = "3c1d7e5a", "ac-9Zk4-not-for-logs"
BALANCER_ID = "loadbalancer.openstack.org/load-balancer-id"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
ENDPOINTS = {
    "compute": "/compute/v2.1",
    "volumev3": f"/volume/v3/{PROJECT}",
    "load-balancer": "/lb",
    "container-infra": "/magnum/v1",
}


@dataclass
class Server:
    node: str
    flavor: str
    ends: float | None = None


class OpenStack:
    """`flavors` is {name: (vcpus, MiB)}. The attributes set in `__init__` may be changed at any time."""

    def __init__(self, lab, flavors):
        self.flavors = flavors
        self.services = set(ENDPOINTS)
        self.regions = [REGION]  # any other has nothing
        self.quota = dict.fromkeys(("instances", "cores", "ram", "server_groups", "volumes", "gigabytes"), -1)
        self.quota["server_group_members"] = -1
        self.token_seconds = 86400  # keystoneauth renews a token that has under two minutes left
        self.linger_seconds = 0.0  # for which a server outlives its Node
        self.stuck_volumes = {}  # {volume handle: node} that Cinder still has attached
        self.monitors = True  # whether balancers have health monitors
        self.frozen_members = None  # the nodes that balancers keep, instead of following the cluster
        self.failing_members = set()
        self.servers = {}
        self.tokens = set()
        self._lab = lab
        self.web = web = Web(lab)
        self.auth_url = f"{web.url}/identity/v3"
        web.route("GET /identity/v3", lambda _: {"version": self._version("v3.14", "/identity/v3")})
        web.route("POST /identity/v3/auth/tokens", self._log_in)
        web.route("GET /compute/v2.1", lambda _: {"version": self._version("v2.1", "/compute/v2.1", "2.1", "2.96")})
        web.route("GET /volume(?:/v3)?", lambda _: {"versions": [self._version("v3.0", "/volume/v3", "3.0", "3.70")]})
        for pattern, handler in {
            "GET /compute/v2.1/flavors/detail": self._list_flavors,
            "GET /compute/v2.1/limits": self._compute_limits,
            "GET /compute/v2.1/servers/([^/]+)": self._show_server,
            f"GET /volume/v3/{PROJECT}/limits": self._volume_limits,
            f"GET /volume/v3/{PROJECT}/volumes/detail": self._list_volumes,
            "GET /lb/v2.0/lbaas/pools": self._list_pools,
            "GET /lb/v2.0/lbaas/pools/([^/]+)/members": self._list_members,
        }.items():
            self.route(pattern, handler)

    def route(self, pattern, handler):
        def for_users(request, *groups):
            if request.headers.get("X-Auth-Token") not in self.tokens:
                return Reply(
                    401, {"error": {"code": 401, "message": "The request you have made requires authentication."}}
                )
            return handler(request, *groups)

        self.web.route(pattern, for_users)

    def stop(self):
        self.web.stop()

    def settings(self):
        """Return credentials as the inventory takes them."""
        auth = {"auth_url": self.auth_url, "username": USER, "password": PASSWORD, "project_id": PROJECT}
        return {"auth": auth | {"user_domain_name": "Default"}, "region_name": REGION, "ca_cert": self.web.ca_file}

    def write_clouds_file(self, path, *names):
        entry = {"auth": self.settings()["auth"], "region_name": REGION, "cacert": self.web.ca_file}
        path.write_text(yaml.safe_dump({"clouds": dict.fromkeys(names, entry)}))
        return str(path)

    def boot(self, node, flavor):
        """Return the new server's providerID."""
        server = str(uuid.uuid4())
        self.servers[server] = Server(node, flavor)
        return f"openstack:///{server}"

    def destroy(self, node):
        for server in self.servers.values():
            if server.node == node:
                server.ends = server.ends or time.monotonic() + self.linger_seconds

    def living(self):
        now = time.monotonic()
        return {key: server for key, server in list(self.servers.items()) if not server.ends or server.ends > now}

    def lacks_quota_for(self, flavor):
        wanted = dict(zip(("instances", "cores", "ram"), (1, *self.flavors[flavor]), strict=True))
        return any(0 <= self.quota[key] < used + wanted[key] for key, used in self._usage().items())

    def _version(self, name, path, oldest="", newest=""):
        links = [{"rel": "self", "href": self.web.url + path}]
        return {"id": name, "status": "CURRENT", "links": links, "min_version": oldest, "version": newest}

    def _log_in(self, request):
        identity = request.body["auth"]["identity"]
        user, credential = identity.get("password", {}).get("user", {}), identity.get("application_credential", {})
        by_password = (user.get("name"), user.get("password")) == (USER, PASSWORD) and "scope" in request.body["auth"]
        if not by_password and (credential.get("id"), credential.get("secret")) != (CREDENTIAL_ID, CREDENTIAL_SECRET):
            return Reply(401, {"error": {"code": 401, "message": "The request you have made requires authentication."}})
        self.tokens.add(token := f"gAAAAA{secrets.token_hex(16)}")
        catalog = [
            {"type": kind, "endpoints": [self._endpoint(region, path) for region in self.regions]}
            for kind, path in ENDPOINTS.items()
            if kind in self.services
        ]
        expiry = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(time.time() + self.token_seconds))
        body = {"expires_at": expiry, "project": {"id": PROJECT}, "user": {"id": USER}}
        return Reply(201, {"token": body | {"catalog": catalog}}, {"X-Subject-Token": token})

    def _endpoint(self, region, path):
        url = self.web.url + ("" if region == REGION else f"/{region}") + path
        return {"interface": "public", "region": region, "region_id": region, "url": url}

    def _list_flavors(self, request):
        return {
            "flavors": [
                {"id": f"id-{name}", "name": name, "vcpus": vcpus, "ram": ram, "disk": 50}
                for name, (vcpus, ram) in self.flavors.items()
            ]
        }

    def _usage(self):
        sizes = [self.flavors[server.flavor] for server in self.living().values()]
        return {"instances": len(sizes), "cores": sum(size[0] for size in sizes), "ram": sum(size[1] for size in sizes)}

    def _compute_limits(self, request):
        quota, used = self.quota, self._usage()
        absolute = {"maxTotalInstances": quota["instances"], "totalInstancesUsed": used["instances"]}
        absolute |= {"maxTotalCores": quota["cores"], "totalCoresUsed": used["cores"]}
        absolute |= {"maxTotalRAMSize": quota["ram"], "totalRAMUsed": used["ram"]}
        absolute |= {"maxServerGroups": quota["server_groups"], "totalServerGroupsUsed": 1}
        absolute |= {"maxServerGroupMembers": quota["server_group_members"]}
        return {"limits": {"rate": [], "absolute": absolute}}

    def _volume_limits(self, request):
        servers = len(self.living())
        absolute = {"maxTotalVolumes": self.quota["volumes"], "totalVolumesUsed": servers}
        absolute |= {"maxTotalVolumeGigabytes": self.quota["gigabytes"], "totalGigabytesUsed": 20 * servers}
        return {"limits": {"rate": [], "absolute": absolute}}

    def _show_server(self, request, server):
        if server not in self.living():
            return Reply(404, {"itemNotFound": {"code": 404, "message": f"Instance {server} could not be found."}})
        return {"server": {"id": server, "name": self.servers[server].node, "status": "ACTIVE"}}

    def _list_volumes(self, request):
        """Each server's boot volume, and whatever the cluster has attached."""
        servers = {server.node: key for key, server in self.living().items()}
        attachments = (item["spec"] for item in self._lab.api.list("volumeattachments"))
        held = {item["source"]["persistentVolumeName"]: item["nodeName"] for item in attachments}
        held |= {f"boot-{node}": node for node in servers} | self.stuck_volumes
        return {
            "volumes": [
                {"id": handle, "status": "in-use", "attachments": [{"server_id": servers.get(node)}]}
                for handle, node in held.items()
            ]
        }

    def _services(self):
        return {
            item["metadata"]["uid"]: item
            for item in self._lab.api.list("services")
            if BALANCER_ID in item["metadata"].get("annotations", {})
        }

    def _list_pools(self, request):
        return {
            "pools": [
                {"id": f"{key}:{index}", "healthmonitor_id": f"monitor-{key}" if self.monitors else None}
                for key, service in self._services().items()
                if service["metadata"]["annotations"][BALANCER_ID] == request.query["loadbalancer_id"]
                for index in range(len(service["spec"]["ports"]))
            ]
        }

    def _list_members(self, request, pool):
        """A Service has a pool for each port, which stays empty if that has no node port."""
        service, _, index = pool.partition(":")
        spec = self._services()[service]["spec"]
        if not (node_port := spec["ports"][int(index)].get("nodePort")):
            return {"members": []}
        pods = (pod for pod in self._lab.pod_mirror.all() if is_serving(pod))
        hosts = {node_of(pod) for pod in pods if spec["selector"].items() <= pod["metadata"].get("labels", {}).items()}
        members = []
        for node in self._lab.api.list("nodes"):
            name, follows = node["metadata"]["name"], is_ready(node) and EXCLUDED not in node["metadata"]["labels"]
            if follows if self.frozen_members is None else name in self.frozen_members:
                answers = name in hosts if spec["externalTrafficPolicy"] == "Local" else bool(hosts)
                health = "ONLINE" if answers and name not in self.failing_members else "ERROR"
                member = {"id": name, "name": name, "address": node["status"]["addresses"][0]["address"]}
                member |= {"protocol_port": node_port, "provisioning_status": "ACTIVE"}
                members.append(member | {"operating_status": health if self.monitors else "NO_MONITOR"})
        return {"members": members}
