"""A small JSON client for the Kubernetes API. Resources go by plural name (`pods`) or by kind (`Pod`)."""

import json
from dataclasses import dataclass
from urllib.parse import urlencode

import urllib3

from lab.binaries import KUBERNETES_MINOR

Unreachable = urllib3.exceptions.HTTPError

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Resource:
    prefix: str
    plural: str
    kind: str
    namespaced: bool
    verbs: tuple


class Api:
    """`namespace` defaults to `default` for one object, and to all namespaces for a list or a watch."""

    def __init__(self, url, ca_file, token):
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.PoolManager(ca_certs=str(ca_file), maxsize=16, retries=False)
        self._resources = {}

    def close(self):
        self._pool.clear()

    def request(self, method, path, body=None, *, query=None, headers=None):
        response = self._send(method, path, body, query, headers, timeout=90)
        is_json = "json" in response.headers.get("Content-Type", "")
        return json.loads(response.data) if is_json else response.data.decode()

    def get(self, resource, name, namespace=None):
        return self.request("GET", self.path(resource, name, namespace))

    def find(self, resource, name, namespace=None):
        """Like `get`, with None for an object that is not there."""
        return unless_gone(self.get, resource, name, namespace)

    def list(self, resource, namespace=None, *, labels=None, fields=None):
        query = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", self.path(resource, None, namespace), query=query)["items"]

    def create(self, manifest):
        namespace = manifest["metadata"].get("namespace", "default")
        path = self.path(manifest["kind"], None, namespace, api_version=manifest["apiVersion"])
        if manifest["kind"] == "CustomResourceDefinition":  # an earlier test may have had those names in another group
            for name in ("kind", "plural"):
                self._resources.pop(manifest["spec"]["names"][name], None)
        return self.request("POST", path, manifest)

    def patch(self, resource, name, patch, namespace=None, *, subresource=None, kind="merge"):
        path = self.path(resource, name, namespace) + (f"/{subresource}" if subresource else "")
        return self.request("PATCH", path, patch, headers={"Content-Type": PATCH_TYPES[kind]})

    def delete(self, resource, name, namespace=None, *, grace=None, uid=None):
        """Delete an object if it is there."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            return unless_gone(self.request, "DELETE", self.path(resource, name, namespace), options)
        except ApiError as error:
            if uid and error.status == 409:  # the name now belongs to another object
                return None
            raise

    def evict(self, name, namespace="default"):
        eviction = {"kind": "Eviction", "metadata": {"name": name}}
        return self.request("POST", self.path("pods", name, namespace) + "/eviction", eviction)

    def watch(self, resource, namespace=None, *, version=None, labels=None, seconds=None, opened=None):
        """Yield (type, object). `opened` receives the response, whose `shutdown()` ends the watch."""
        query = {"watch": "1", "resourceVersion": version, "labelSelector": labels, "timeoutSeconds": seconds}
        timeout = urllib3.Timeout(connect=30, read=None)
        path = self.path(resource, None, namespace)
        response = self._send("GET", path, None, query, None, timeout=timeout, preload_content=False)
        try:
            if opened:
                opened(response)
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]
        finally:
            response.close()

    def path(self, resource, name=None, namespace=None, api_version=None):
        if resource not in self._resources:
            self.discover()
        if not (found := self._resources.get(resource)):
            raise ApiError(404, f"the server has no resource {resource}")
        prefix = f"/apis/{api_version}" if api_version and "/" in api_version else found.prefix
        namespace = namespace or (name and "default")
        scope = f"/namespaces/{namespace}" if found.namespaced and namespace else ""
        return f"{prefix}{scope}/{found.plural}" + (f"/{name}" if name else "")

    def discover(self):
        """Return every resource that the server has now, at its preferred version."""
        known = {}
        for found in self._aggregated() if KUBERNETES_MINOR >= 30 else self._group_by_group():
            known.setdefault(found.plural, found)
            known.setdefault(found.kind, found)
        self._resources = known
        return set(known.values())

    def _aggregated(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": DISCOVERY})["items"]:
                for version in group["versions"]:
                    prefix = "/".join(filter(None, [root, group["metadata"].get("name"), version["version"]]))
                    for item in version.get("resources", []):
                        kind, namespaced = item["responseKind"]["kind"], item["scope"] == "Namespaced"
                        yield Resource(prefix, item["resource"], kind, namespaced, tuple(item["verbs"]))

    def _group_by_group(self):
        versions = (version for group in self.request("GET", "/apis")["groups"] for version in group["versions"])
        for prefix in ("/api/v1", *(f"/apis/{version['groupVersion']}" for version in versions)):
            for item in (unless_gone(self.request, "GET", prefix) or {}).get("resources", []):
                if "/" not in item["name"]:
                    yield Resource(prefix, item["name"], item["kind"], item["namespaced"], tuple(item["verbs"]))

    def _send(self, method, path, body, query, headers, **options):
        parameters = urlencode({key: value for key, value in (query or {}).items() if value is not None})
        response = self._pool.request(
            method,
            self.url + path + (f"?{parameters}" if parameters else ""),
            body=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json", **self._headers, **(headers or {})},
            **options,
        )
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.data.decode()[:1500]}")
        return response


def unless_gone(function, *args, **options):
    """Call `function`, with None for a 404."""
    try:
        return function(*args, **options)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
