"""PostgreSQL under Patroni at its default timings, with the Kubernetes API as its store."""

import json
import socket
import struct
from pathlib import Path

from lab.manifests import service, statefulset
from traffic import apps

from stores.base import POD_IP, POD_NAME, TIMEOUT_SECONDS, RefusedError, Store

NOBODY = 65534
CONFIGURATION = {
    "scope": "db",
    "name": "$POD_NAME",
    "kubernetes": {"namespace": "default", "labels": {"app": "db"}},
    "restapi": {"listen": "0.0.0.0:8008", "connect_address": "$POD_IP:8008"},
    "bootstrap": {"dcs": {"postgresql": {"use_pg_rewind": True}}, "initdb": ["no-sync", "data-checksums"]},
    "postgresql": {
        "listen": "0.0.0.0:5432",
        "connect_address": "$POD_IP:5432",
        "bin_dir": "/usr/lib/postgresql/15/bin",
        "data_dir": "/data/pg",
        "pgpass": "/data/pgpass",
        "authentication": {name: {"username": name, "password": name} for name in ("superuser", "replication")},
        "pg_hba": ["local all all trust", "host all all all trust", "host replication all all trust"],
        "parameters": {"unix_socket_directories": "/data", "jit": "off"},
    },
}
START = f"cat > /data/patroni.yml <<END\n{json.dumps(CONFIGURATION)}\nEND\nTMPDIR=/data exec patroni /data/patroni.yml"
PACKAGES = (
    "patroni* cdiff* click colorama dateutil pkg_resources prettytable* psutil psycopg2 six.py urllib3 wcwidth yaml"
)


class Session:
    """As much of PostgreSQL's protocol as a trusted client needs."""

    def __init__(self, address):
        with socket.create_connection(address, TIMEOUT_SECONDS) as connected:
            self._stream = connected.makefile("rwb")
        self._exchange(b"", struct.pack("!i", 3 << 16) + b"user\0superuser\0database\0postgres\0\0")

    def query(self, text):
        """Return the first column of each row."""
        return self._exchange(b"Q", text.encode() + b"\0")

    def _exchange(self, kind, body):
        self._stream.write(kind + struct.pack("!i", len(body) + 4) + body)
        self._stream.flush()
        rows = []
        while len(head := self._stream.read(5)) == 5:
            kind, body = head[:1], self._stream.read(struct.unpack("!i", head[1:])[0] - 4)
            if kind == b"E":
                raise RefusedError(next(part[1:] for part in body.decode().split("\0") if part.startswith("M")))
            if kind == b"Z":
                return rows
            if kind == b"D":
                rows.append(body[6:].decode())
        raise ConnectionResetError


class Patroni(Store):
    workload = "db"
    longest_gap = 5
    _session = None

    @property
    def files(self):
        python = Path("/usr/bin/python3").resolve().name
        packages = (path for name in PACKAGES.split() for path in Path("/usr/lib/python3/dist-packages").glob(name))
        programs = (f"/usr/bin/{name}" for name in ("python3", "patroni", "patronictl"))
        directories = (f"lib/{python}", "lib/postgresql/15", "share/postgresql/15", "share/zoneinfo/Etc")
        return [*programs, *packages, *(f"/usr/{name}" for name in directories)]

    def manifests(self):
        api = {"KUBERNETES_SERVICE_HOST": self.lab.address, "KUBERNETES_SERVICE_PORT": str(self.lab.control_plane.port)}
        container = {
            "command": ["sh", "-c", START],
            "env": [POD_IP, POD_NAME, *({"name": name, "value": value} for name, value in api.items())],
            "securityContext": {"runAsUser": NOBODY},
            "readinessProbe": {
                "httpGet": {"path": "/readiness", "port": 8008},
                "periodSeconds": 2,
                "timeoutSeconds": 5,
            },
        }
        pods = statefulset(
            "db", 3, storage="lab", labels={"cluster-name": "db"}, container=container, pod_spec=apps.spread("db")
        )
        spec = pods["spec"]["template"]["spec"]
        own = {key: spec["containers"][0][key] for key in ("image", "volumeMounts")}
        spec["initContainers"] = [own | {"name": "own", "command": ["chown", str(NOBODY), "/data"]}]
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "patroni"}}
        role = rbac | {
            "kind": "Role",
            "rules": [{"apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["*"]}],
        }
        binding = rbac | {
            "kind": "RoleBinding",
            "roleRef": {"kind": "Role", "name": "patroni"},
            "subjects": [{"kind": "ServiceAccount", "name": "default"}],
        }
        return [role, binding, service("db", port=5432, target_port=5432, spec={"selector": {"role": "master"}}), pods]

    def _query(self, text):
        session, self._session = self._session or Session(self.service_address("db")), None
        rows = session.query(text)
        self._session = session
        return rows

    def form(self):
        self.patiently(lambda: self._query("create table if not exists numbers (number int)"), "a primary")

    def is_whole(self):
        return self._query("select count(*) from pg_stat_replication where state = 'streaming'") == ["2"]

    def write(self, number):
        self._query(f"insert into numbers values ({number})")

    def missing(self, numbers):
        return set(numbers) - set(map(int, self._query("select number from numbers")))

    def elections(self):
        """Each promotion starts a timeline."""
        return int(self._query("select pg_walfile_name(pg_current_wal_lsn())")[0][:8], 16)
