"""The little of compute.googleapis.com that concerns node pools."""

import uuid

from lab.standins.gke.cloud import MACHINE_TYPES, PROJECT, REGION
from lab.standins.gke.server import Refusal

PAGE_SIZE = 2  # so that paging is always exercised


def page(request, key, items):
    start = int(request.query.get("pageToken", 0))
    more = {"nextPageToken": str(start + PAGE_SIZE)} if start + PAGE_SIZE < len(items) else {}
    return {key: items[start : start + PAGE_SIZE], **more} if items else {}


class ComputeApi:
    def __init__(self, cloud):
        self.allowed = True  # False is roles/container.admin alone
        self.quotas = {"CPUS": 2400}
        self.operation_error = None  # fails deletions after accepting them
        self._cloud = cloud
        self._operations = {}

    def routes(self):
        project = f"/compute/v1/projects/{PROJECT}"
        zone = f"{project}/zones/([^/]+)"
        group = f"{zone}/instanceGroupManagers/([^/]+)"
        routes = [
            (f"GET {project}/regions/{REGION}", self._region),
            (f"GET {zone}/machineTypes/([^/]+)", self._machine_type),
            (f"GET {zone}/operations/([^/]+)", lambda request, zone, name: self._operations[name]),
            (f"GET {zone}/instanceGroupManagers", self._groups),
            (f"POST {group}/listManagedInstances", self._members),
            (f"POST {group}/deleteInstances", self._delete_instances),
            (f"POST {group}/resize", self._resize),
        ]
        return [(pattern, self._guarded(serve)) for pattern, serve in routes]

    def _guarded(self, serve):
        def guarded(*arguments):
            if not self.allowed:
                raise Refusal(403, f"Required 'compute.instanceGroupManagers.list' permission for 'projects/{PROJECT}'")
            return serve(*arguments)

        return guarded

    def _region(self, request):
        pools = self._cloud.pools.values()
        cpus = sum(MACHINE_TYPES[pool.body["config"]["machineType"]][0] * len(pool.machines) for pool in pools)
        usage = {"CPUS": cpus}
        return {"quotas": [{"metric": k, "limit": v, "usage": usage.get(k, 0)} for k, v in self.quotas.items()]}

    def _machine_type(self, request, zone, name):
        if name not in MACHINE_TYPES:
            raise Refusal(404, f"The resource 'projects/{PROJECT}/zones/{zone}/machineTypes/{name}' was not found")
        cpus, memory, size = MACHINE_TYPES[name]
        architecture = "ARM64" if size.arch == "arm64" else "X86_64"
        return {"guestCpus": cpus, "memoryMb": memory, "isSharedCpu": name == "e2-medium", "architecture": architecture}

    def _in_zone(self, zone):
        return {group.name: group for pool in self._cloud.pools.values() for group in pool.groups if group.zone == zone}

    def _group(self, zone, name):
        if name not in self._in_zone(zone):
            raise Refusal(404, f"The resource 'zones/{zone}/instanceGroupManagers/{name}' was not found")
        return self._in_zone(zone)[name]

    def _groups(self, request, zone):
        items = [
            {
                "kind": "compute#instanceGroupManager",
                "name": name,
                "baseInstanceName": name.removesuffix("-grp"),
                "targetSize": group.target,
                "currentActions": group.actions,
                "status": {"isStable": group.settled},
            }
            for name, group in self._in_zone(zone).items()
        ]
        return page(request, "items", items)

    def _members(self, request, zone, name):
        group, root = self._group(zone, name), f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{zone}"
        items = [
            {"instance": f"{root}/instances/{vm}", "currentAction": "DELETING" if vm in group.deleting else "NONE"}
            for vm in group.machines
        ]
        return page(request, "managedInstances", items)

    def _delete_instances(self, request, zone, name):
        group = self._group(zone, name)
        if self.operation_error:
            return self._done(error={"errors": [{"code": "ERROR", "message": self.operation_error}]})
        for vm in (url.removeprefix(f"zones/{zone}/instances/") for url in request.body["instances"]):
            if vm in group.machines and vm not in group.deleting:
                group.deleting.append(vm)
                group.target -= 1
            elif not request.body.get("skipInstancesOnValidationError"):
                raise Refusal(400, f"Instance '{vm}' is not a member of '{name}', or is being deleted.")
        return self._done()

    def _resize(self, request, zone, name):
        self._group(zone, name).target = int(request.query["size"])
        return self._done()

    def _done(self, **fields):
        """As the real one, it is done when the group has taken the order, before any machine has gone."""
        name = f"operation-{uuid.uuid4()}"
        self._operations[name] = {"name": name, "status": "DONE", "progress": 100, **fields}
        return {"name": name, "status": "RUNNING", "progress": 0}
