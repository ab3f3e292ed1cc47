"""The part of OVHcloud's REST API that removes chosen nodes. It checks each request's signature or token."""

import base64
import hashlib
import secrets
import time
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl

from lab.standins.web import Reply, Web

SERVICE, KUBE_ID = "5f2c9d1e7a4b4c0f8e3d6b1a9c7e2f40", "0b9f6c52-6f0e-4c0b-9a51-1d2e3f4a5b6c"
KEYS = {
    "application_key": "ak-5Tn8-lab",
    "application_secret": "as-2Wc6-not-for-logs",
    "consumer_key": "ck-8Rd1-not-for-logs",
}
OAUTH2 = {"client_id": "EU.4c1f7a0e", "client_secret": "cs-6Vb3-not-for-logs"}


class OvhRest:
    def __init__(self, lab, ovh):
        self._api, self._ovh = lab.api, ovh
        self.rules = [{"method": method, "path": "/cloud/project/*"} for method in ("GET", "PUT")]
        self.tokens = set()
        self.web = Web(lab)
        self.token_url = f"{self.web.url}/auth/oauth2/token"
        self.web.route("POST /auth/oauth2/token", lambda request: self.sign_in(request))
        self.web.route("GET /1.0/auth/currentCredential", self._credential)
        self.web.route("GET /1.0/auth/time", lambda _: int(time.time()))
        pools = f"/1.0/cloud/project/{SERVICE}/kube/{KUBE_ID}/nodepool"
        for pattern, handler in {
            f"GET {pools}": self._list,
            f"GET {pools}/id-([^/]+)/nodes": self._nodes,
            f"PUT {pools}/id-([^/]+)": self._update,
        }.items():
            self.web.route(pattern, lambda request, *groups, handler=handler: handler(self._allowed(request), *groups))

    def settings(self):
        return {"service_name": SERVICE, "kube_id": KUBE_ID, "endpoint": f"{self.web.url}/1.0", **KEYS}

    def sign_in(self, request):
        login = base64.b64encode(":".join(OAUTH2.values()).encode()).decode()
        form = dict(parse_qsl(request.data.decode()))
        if (request.headers.get("Authorization"), form.get("grant_type")) != (f"Basic {login}", "client_credentials"):
            return Reply(400, {"error": "invalid_client", "error_description": "ovhcloud: invalid client"})
        self.tokens.add(token := secrets.token_hex(16))
        return {"access_token": token, "token_type": "Bearer", "expires_in": 3599, "scope": "all"}

    def _credential(self, request):
        self._signed(request)
        return {"credentialId": 1, "applicationId": 1, "status": "validated", "expiration": None, "rules": self.rules}

    def _allowed(self, request):
        """`rules` also stand for an OAuth2 client's IAM policy."""
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            self._signed(request)
        path = request.path.removeprefix("/1.0")
        if not any(rule["method"] == request.method and fnmatchcase(path, rule["path"]) for rule in self.rules):
            raise Reply(403, {"message": "This call has not been granted", "errorCode": "NOT_GRANTED_CALL"})
        return request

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
            have = len(pool.nodes)
            status = "READY" if have == pool.size else "UPSCALING" if have < pool.size else "DOWNSCALING"
            row = {"id": f"id-{pool.name}", "name": pool.name, "status": status, "currentNodes": have}
            rows.append({"minNodes": 0, **item["spec"], **row})
        return rows

    def _nodes(self, request, pool):
        return [
            {"id": f"id-{name}", "name": name, "nodePoolId": f"id-{pool}", "status": "READY"}
            for name in self._ovh.pools()[pool].nodes
        ]

    def _update(self, request, pool):
        spec = dict(request.body)
        nodes = {node["spec"].get("providerID"): node["metadata"]["name"] for node in self._api.list("nodes")}
        self._ovh.chosen.update(filter(None, map(nodes.get, spec.pop("nodesToRemove", ()))))
        self._api.patch("nodepools", pool, {"spec": spec})
        return Reply(204)
