"""Magnum's node group API. openstacksdk has no resource for it, so these are raw calls on its proxy."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._errors import InputError
from ..._kube.client import segment
from ..._values import Json, suggestion
from ..openstack.cloud import Cloud, CloudError

NODE_GROUPS, ZERO_NODES, NODE_LABELS = 9, 10, 14
"""Minor microversions, by what they bring."""

_SERVICE = "container-infrastructure-management"


class MagnumApi:
    def __init__(self, cloud: Cloud, cluster: str) -> None:
        self._cloud = cloud
        self._given = cluster

    @cached_property
    def microversion(self) -> int:
        """The newest that both sides know. The SDK's discovery finds no range, but every answer carries it."""
        if not self._cloud.has_service(_SERVICE):
            raise InputError("This OpenStack region has no Magnum (container-infra) service. Check region_name.")
        answer = self._cloud.read("list clusters", _call("GET", "/clusters?limit=1", 1))
        newest = answer.headers.get("OpenStack-API-Maximum-Version", "").rpartition(".")[2]
        if not newest.isdecimal() or int(newest) < NODE_GROUPS:
            raise InputError("This cloud's Magnum has no node groups, which need microversion 1.9. Ask its operator.")
        return min(int(newest), NODE_LABELS)

    @cached_property
    def _path(self) -> str:
        """By UUID, so that a cluster that is recreated under its name is never taken for this one."""
        try:
            return f"/clusters/{self._get('show the cluster', f'/clusters/{segment(self._given)}')['uuid']}"
        except CloudError as error:
            if error.status == 409:
                raise InputError(f"Several Magnum clusters are named {self._given}. Set cluster to a UUID.") from None
            if error.status not in (400, 404):
                raise
        names = [item["name"] for item in self._get("list clusters", "/clusters")["clusters"]]
        raise InputError(
            f"This project has no Magnum cluster {self._given!r}.{suggestion(self._given, names)} "
            f"Set cluster to one of: {', '.join(names) or '(it has none; check the project and the region)'}."
        )

    def cluster(self) -> Json:
        return self._get("show the cluster", self._path)

    def certificate_authority(self) -> str:
        return str(self._get("show the cluster's CA", self._path.replace("/clusters/", "/certificates/"))["pem"])

    def groups(self) -> list[Json]:
        """Each is fetched, because the list has placeholders for the bounds."""
        names: list[str] = []
        query = ""
        while True:
            page = self._get("list node groups", f"{self._path}/nodegroups{query}")
            names += [item["uuid"] for item in page["nodegroups"]]
            if not (page.get("next") and page["nodegroups"]):
                return list(filter(None, map(self.group, names)))
            query = f"?marker={names[-1]}"

    def group(self, name: str) -> Json | None:
        """Also a row that lingers as DELETE_COMPLETE."""
        call = _call("GET", self._group_path(name), self.microversion)
        answer = self._cloud.find(f"show node group {name}", call)
        return None if answer is None else dict(answer.json())

    def create(self, body: Json) -> None:
        self._write(f"create node group {body['name']}", "POST", f"{self._path}/nodegroups", body)

    def set_bounds(self, group: Json, low: int, high: int | None) -> None:
        patch: list[Json] = [{"op": "replace", "path": "/min_node_count", "value": low}]
        if high is not None:
            patch.append({"op": "replace", "path": "/max_node_count", "value": high})
        elif group["max_node_count"] is not None:
            patch.append({"op": "remove", "path": "/max_node_count"})
        self._write(f"set the bounds of node group {group['name']}", "PATCH", self._group_path(group["uuid"]), patch)

    def resize(self, group: Json, size: int, servers: list[str]) -> None:
        # Without `nodegroup`, Magnum resizes the default worker group.
        body = {"nodegroup": group["uuid"], "node_count": size, **({"nodes_to_remove": servers} if servers else {})}
        self._write(f"resize node group {group['name']}", "POST", f"{self._path}/actions/resize", body)

    def delete(self, group: Json) -> None:
        try:
            self._write(f"delete node group {group['name']}", "DELETE", self._group_path(group["uuid"]), None)
        except CloudError as error:
            if error.status != 404:
                raise

    def _group_path(self, name: str) -> str:
        return f"{self._path}/nodegroups/{segment(name)}"

    def _get(self, action: str, path: str) -> Json:
        return dict(self._cloud.read(action, _call("GET", path, self.microversion)).json())

    def _write(self, action: str, method: str, path: str, body: object) -> None:
        self._cloud.write(action, _call(method, path, self.microversion, body))


def _call(method: str, path: str, microversion: int, body: object = None) -> Callable[[Any], Any]:
    # The SDK's own microversion argument sends a service name that Magnum 21 and older reject.
    headers = {"OpenStack-API-Version": f"container-infra 1.{microversion}", "Accept": "application/json"}

    def call(connection: Any) -> Any:
        # No retries below: a write must not be sent twice unseen.
        answer = connection.container_infrastructure_management.request(
            path, method, headers=headers, json=body, connect_retries=0
        )
        if answer.status_code >= 400:  # Raw calls do not raise.
            raise CloudError(f"{method} {path}", answer.status_code, _detail(answer))
        return answer

    return call


def _detail(answer: Any) -> str:
    try:
        return str(answer.json()["errors"][0]["detail"])
    except (ValueError, LookupError, TypeError):
        return str(answer.text[:200] or answer.reason)
