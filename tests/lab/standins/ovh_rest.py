"""The part of OVHcloud's REST API that removes chosen nodes. It checks each request's signature."""

import hashlib
import time

from lab.standins.web import Reply, Web

SERVICE, KUBE_ID = "5f2c9d1e7a4b4c0f8e3d6b1a9c7e2f40", "0b9f6c52-6f0e-4c0b-9a51-1d2e3f4a5b6c"
KEYS = {
    "application_key": "ak-5Tn8-lab",
    "application_secret": "as-2Wc6-not-for-logs",
    "consumer_key": "ck-8Rd1-not-for-logs",
}


class OvhRest:
    def __init__(self, lab, ovh):
        self._api, self._ovh = lab.api, ovh
        self.web = Web(lab)
        self.web.route("GET /1.0/auth/time", lambda _: int(time.time()))
        pools = f"/1.0/cloud/project/{SERVICE}/kube/{KUBE_ID}/nodepool"
        for pattern, handler in {
            f"GET {pools}": self._list,
            f"GET {pools}/id-([^/]+)/nodes": lambda _, pool: [{"name": name} for name in ovh.pools()[pool].nodes],
            f"PUT {pools}/id-([^/]+)": self._update,
        }.items():
            self.web.route(pattern, lambda request, *groups, handler=handler: handler(self._signed(request), *groups))

    def settings(self):
        return {"service_name": SERVICE, "kube_id": KUBE_ID, "endpoint": f"{self.web.url}/1.0", **KEYS}

    def _signed(self, request):
        words = [KEYS["application_secret"], KEYS["consumer_key"], request.method, self.web.url + request.target]
        words += [request.data.decode(), request.headers.get("X-Ovh-Timestamp", "")]
        if request.headers.get("X-Ovh-Signature") != "$1$" + hashlib.sha1("+".join(words).encode()).hexdigest():
            raise Reply(400, {"message": "Invalid signature", "errorCode": "INVALID_SIGNATURE"})
        return request

    def _list(self, request):
        pools, rows = self._ovh.pools(), []
        for item in self._api.list("nodepools"):
            pool = pools[item["metadata"]["name"]]
            status = "READY" if len(pool.nodes) == pool.size else "RESIZING"
            rows.append({"minNodes": 0, **item["spec"], "id": f"id-{pool.name}", "name": pool.name, "status": status})
        return rows

    def _update(self, request, pool):
        spec = dict(request.body)
        nodes = {node["spec"].get("providerID"): node["metadata"]["name"] for node in self._api.list("nodes")}
        self._ovh.chosen.update(filter(None, map(nodes.get, spec.pop("nodesToRemove", ()))))
        self._api.patch("nodepools", pool, {"spec": spec})
        return Reply(204)
