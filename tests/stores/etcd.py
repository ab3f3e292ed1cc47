"""Three members of etcd, which take only clients with a certificate."""

import base64
import http.client
import ipaddress
import json
import ssl

from lab.control_plane import SERVICE_NETWORK
from lab.manifests import service, statefulset
from traffic import apps

from stores.base import POD_NAME, TIMEOUT_SECONDS, RefusedError, Store

# The lab has no DNS, so each member has a Service at a known address, and its name is in every pod's hosts file.
MEMBERS = {f"store-{ordinal}": str(ipaddress.ip_network(SERVICE_NETWORK)[20 + ordinal]) for ordinal in range(3)}
FLAGS = {
    "name": "$(POD_NAME)",
    "data-dir": "/data/etcd",
    "pre-vote": "true",  # the default since 3.5
    "listen-client-urls": "https://0.0.0.0:2379",
    "advertise-client-urls": "https://$(POD_NAME):2379",
    "listen-peer-urls": "http://0.0.0.0:2380",
    "initial-advertise-peer-urls": "http://$(POD_NAME):2380",
    "initial-cluster": ",".join(f"{name}=http://{name}:2380" for name in MEMBERS),
    "listen-metrics-urls": "http://0.0.0.0:2381",
    "client-cert-auth": "true",
    "trusted-ca-file": "/tls/ca.crt",
    "cert-file": "/tls/tls.crt",
    "key-file": "/tls/tls.key",
}


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


class Etcd(Store):
    workload = "store"
    longest_gap = TIMEOUT_SECONDS
    _connection = None

    @property
    def files(self):
        return [self.lab.bin / "etcd", self.lab.bin / "etcdctl"]

    def manifests(self):
        secret, volume, (authority, *own) = self.certificates([*MEMBERS, "127.0.0.1"])
        self._tls = ssl.create_default_context(cafile=authority)
        self._tls.check_hostname = False
        self._tls.load_cert_chain(*own)
        container = {
            "command": ["etcd", *(f"--{name}={value}" for name, value in FLAGS.items())],
            "env": [POD_NAME, {"name": "PATH", "value": str(self.lab.bin)}],  # so there is no shell
            "readinessProbe": {"httpGet": {"path": "/health", "port": 2381}, "periodSeconds": 1, "timeoutSeconds": 5},
        }
        hosts = {"hostAliases": [{"ip": address, "hostnames": [name]} for name, address in MEMBERS.items()]}
        pods = statefulset(
            "store", 3, storage="lab", volumes=[volume], container=container, pod_spec=apps.spread("store") | hosts
        )
        shared = {
            "publishNotReadyAddresses": True,
            "ports": [{"name": f"p{port}", "port": port} for port in (2379, 2380)],
        }
        of_members = (
            service(
                name,
                app="store",
                spec=shared | {"clusterIP": address, "selector": {"statefulset.kubernetes.io/pod-name": name}},
            )
            for name, address in MEMBERS.items()
        )
        return [secret, *of_members, service("store", port=2379, target_port=2379), pods]

    def _post(self, path, **body):
        connection, self._connection = self._connection, None
        connection = connection or http.client.HTTPSConnection(
            *self.service_address("store"), timeout=TIMEOUT_SECONDS, context=self._tls
        )
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(body))
            response = connection.getresponse()
            reply = response.read()
        except http.client.HTTPException:
            raise ConnectionResetError from None
        if response.status != 200:
            raise RefusedError(f"status {response.status}")
        self._connection = connection
        return json.loads(reply)

    def is_whole(self):
        return bool(self._post("kv/range", key=_encoded("n/")))

    def write(self, number):
        self._post("kv/put", key=_encoded(f"n/{number}"))

    def missing(self, numbers):
        found = self._post("kv/range", key=_encoded("n/"), range_end=_encoded("n0")).get("kvs", ())
        return set(numbers) - {int(base64.b64decode(item["key"])[2:]) for item in found}

    def elections(self):
        return int(self._post("maintenance/status")["raftTerm"])
