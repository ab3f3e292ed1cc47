"""Real etcd, API server, controller manager and scheduler."""

import base64
import json
import secrets

import yaml

from lab import audit, binaries, pki
from lab.api import Api, ApiError, Unreachable
from lab.waiting import wait_for

SERVICE_NETWORK = "10.96.0.0/16"
# `admin` is the lab itself and is left out of the audit log. The last three have no rights until a test grants some.
USERS = {
    "admin": "system:masters",
    "product": "system:masters",
    "peer": "system:masters",
    "alice": "visitors",
    "bob": "visitors",
    "carol": "visitors",
}
CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,horizontalpodautoscaling,"
    "disruption,endpoint,endpointslice,garbagecollector,podgc,namespace,resourcequota,"
    "nodelifecycle,persistentvolume-binder,pvc-protection,pv-protection,"
    "serviceaccount,serviceaccount-token,root-ca-cert-publisher,clusterrole-aggregation,"
    "bootstrapsigner,tokencleaner,csrsigning,csrapproving"
) + (",taint-eviction-controller" if binaries.KUBERNETES_MINOR >= 29 else "")
# Memory is cheaper than the collector's CPU time.
GO_ENVIRONMENT = {"GOGC": "300"}
# Go's runtime naps for microseconds after each request. With 5 ms of slack the kernel wakes it far less often.
WITH_TIMER_SLACK = ["sh", "-c", 'echo 5000000 >/proc/self/timerslack_ns; exec "$@"', "sh"]


class ControlPlane:
    def __init__(self, processes, address="127.0.0.1", thrifty=False):
        # With more threads, Go spends a seventh of its CPU time on handing work from one to another.
        self._environment = GO_ENVIRONMENT | ({"GOMAXPROCS": "1"} if thrifty else {})
        self._launcher = WITH_TIMER_SLACK if thrifty else []
        self._processes, self._directory, self.address = processes, processes.directory, address
        self.bin = binaries.kubernetes()
        self.authority = pki.Authority(self._directory)
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.port, self._etcd_port = processes.free_port(), processes.free_port()
        self.url = f"https://{address}:{self.port}"
        self.audit_log = self._directory / "audit.jsonl"
        self.api = Api(self.url, self.authority.cert_file, self.tokens["admin"])
        self._running, self._had_outage = {}, False

    def start(self):
        self._start_etcd()
        pki.write_key(self._directory / "accounts.key")
        rows = (f"{self.tokens[user]},{user},{user},{group}\n" for user, group in USERS.items())
        (self._directory / "tokens.csv").write_text("".join(rows))
        (self._directory / "audit-policy.json").write_text(json.dumps(audit.POLICY))
        self.audit_log.touch()  # An old server makes it only with the first entry.
        self.start_api_server()
        self.start_controllers()
        self._wait(lambda: self.api.find("serviceaccounts", "default"), "kube-controller-manager")

    def write_kubeconfig(self, user="product", *, server=None, token=None, path=None):
        """Write a kubeconfig with one context, `lab`, and return its path."""
        authority = base64.b64encode(self.authority.cert_file.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token or self.tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
        }
        path = path or self._directory / f"{user}-{secrets.token_hex(3)}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    def start_api_server(self):
        if "kube-apiserver" in self._running:
            return
        hosts = [self.address, "localhost", "10.96.0.1", "kubernetes", "kubernetes.default.svc"]
        cert, key = self.authority.issue("apiserver", groups=["system:masters"], hosts=hosts)
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            "--permit-address-sharing",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            f"--tls-cert-file={cert}",
            f"--tls-private-key-file={key}",
            f"--kubelet-client-certificate={cert}",
            f"--kubelet-client-key={key}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--client-ca-file={self.authority.cert_file}",
            "--token-auth-file=tokens.csv",
            "--enable-bootstrap-token-auth",
            "--authorization-mode=Node,RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            "--audit-policy-file=audit-policy.json",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=100000",
        )
        self._wait(lambda: self.api.request("GET", "/readyz"), "kube-apiserver")

    def stop_api_server(self):
        self._stop("kube-apiserver")
        self._had_outage = True

    def start_controllers(self):
        kubeconfig = self.write_kubeconfig("admin")
        shared = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        shared += ["--kube-api-qps=1000", "--kube-api-burst=2000"]
        shared += ["--port=0"] if binaries.KUBERNETES_MINOR < 23 else []  # or they serve plain HTTP on every address
        self._start("kube-scheduler", *shared)
        self._start(
            "kube-controller-manager",
            *shared,
            f"--controllers={CONTROLLERS}",
            "--node-monitor-grace-period=24h",  # simulated nodes send no heartbeats
            "--pvclaimbinder-sync-period=3s",
            "--service-account-private-key-file=accounts.key",
            f"--root-ca-file={self.authority.cert_file}",
            f"--cluster-signing-cert-file={self.authority.cert_file}",
            f"--cluster-signing-key-file={self.authority.key_file}",
        )

    def stop_controllers(self):
        self._stop("kube-scheduler")
        self.stop_controller_manager()

    def stop_controller_manager(self):
        self._stop("kube-controller-manager")

    def revive(self):
        """Start whatever a test left stopped."""
        self.start_api_server()
        if self._had_outage:  # They may be backing off for minutes.
            self.stop_controllers()
            self._had_outage = False
        if "kube-scheduler" not in self._running:
            self.start_controllers()

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._processes.free_port()))
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
            "--log-level=error",
        )

    def _start(self, name, *flags):
        command = [*self._launcher, self.bin / name, *flags]
        self._running[name] = self._processes.start(name, command, cwd=self._directory, env=self._environment)

    def _stop(self, name):
        if process := self._running.pop(name, None):
            self._processes.kill(process)

    def _wait(self, answer, name):
        def answers():
            for program, process in self._running.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{program} exited:\n{self._processes.log(program).read_text()[-3000:]}")
            try:
                return answer()
            except (ApiError, Unreachable):
                return False

        wait_for(answers, lambda: f"{name} to start:\n{self._processes.log(name).read_text()[-3000:]}", 240)
