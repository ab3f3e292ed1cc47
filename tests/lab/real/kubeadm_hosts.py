"""Machines that run sshd, and that the real kubeadm joins and resets."""

import json
import re
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.mirror import Mirror
from lab.real.host import CRI_SOCKET, ENVIRONMENT, KUBELET_SETTINGS
from lab.standins.kubeadm_cluster import NODE_TOKENS
from lab.standins.metal import name_of
from lab.waiting import wait_for

# These look at the kernel, which the machines share with the one that runs the lab.
IGNORED_CHECKS = ["SystemVerification", "Swap"]
SSHD = """
ListenAddress {address}
HostKey /etc/ssh/lab_host_key
AuthorizedKeysFile /etc/ssh/lab_authorized_keys
PasswordAuthentication no
PermitRootLogin prohibit-password
StrictModes no
SetEnv PATH={path}
Subsystem sftp internal-sftp
"""


class RealHosts:
    def __init__(self, lab, directory):
        self._lab, self._directory = lab, directory
        # kubeadm drops an empty list, and the default would then apply.
        self.kubelet_settings = KUBELET_SETTINGS | {"enforceNodeAllocatable": ["none"]}
        self.settings = {"ignore_preflight_errors": IGNORED_CHECKS}
        self.bridged = False  # whether pods are on a bridge with their Node's own range, as under kube-router
        self._hosts, self._registered = {}, set()
        for name in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
        (directory / "known_hosts").write_text(f"10.10.* {(directory / 'host_key.pub').read_text()}")
        self._nodes = Mirror(lab.api, "nodes", lab.errors, self._node_changed)

    def stop(self):
        self._nodes.stop()

    @property
    def calls(self):
        """Of kubeadm join and reset, each with its host's name."""
        logs = {name: host.path("/var/log/kubeadm-calls").read_text() for name, host in self._hosts.items()}
        return [(verb, name) for name, log in logs.items() for verb in log.split() if verb in ("join", "reset")]

    def environment(self):
        shared = "-o ControlMaster=auto -o ControlPersist=60s"
        return {
            "ANSIBLE_REMOTE_USER": "root",
            "ANSIBLE_PRIVATE_KEY_FILE": self._directory / "user_key",
            "ANSIBLE_SSH_ARGS": f"-F none -o UserKnownHostsFile={self._directory}/known_hosts {shared}",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": self._lab.directory,
            "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        }

    def add(self, address):
        host = self._hosts[name_of(address)] = self._lab.machines.add_host(name_of(address), address)
        host.write("/usr/local/sbin/systemctl", Path(__file__).with_name("systemctl.sh").read_text(), 0o755)
        host.path("/usr/local/sbin/kubeadm").unlink()
        noting = f'#!/bin/sh\necho "$1" >> /var/log/kubeadm-calls\nexec {self._lab.bin}/kubeadm "$@"\n'
        host.write("/usr/local/sbin/kubeadm", noting, 0o755)
        host.write("/usr/local/sbin/modprobe", "#!/bin/sh\nexit 1\n", 0o755)  # the kernel is not this host's own
        host.write("/var/log/kubeadm-calls", "")
        host.write("/etc/passwd", "root:*:0:0::/var/tmp:/bin/sh\nsshd:*:999:65534::/run/sshd:/usr/sbin/nologin\n")
        host.write("/etc/shadow", "root:*:1::::::\n", 0o600)
        host.write("/etc/ssh/lab_host_key", (self._directory / "host_key").read_text(), 0o600)
        host.write("/etc/ssh/lab_authorized_keys", (self._directory / "user_key.pub").read_text())
        host.write("/etc/ssh/sshd_config", SSHD.format(address=address, path=ENVIRONMENT["PATH"]))
        host.path("/run/sshd").mkdir()
        host.start("sshd", "/usr/sbin/sshd", "-D", "-e")
        wait_for(lambda: re.search("Server listening", host.log("sshd")), lambda: host.log("sshd"))

    def seed(self, addresses, labels, taints):
        name, secret = secrets.token_hex(3), secrets.token_hex(8)
        fields = {"token-id": name, "token-secret": secret, "auth-extra-groups": NODE_TOKENS}
        fields |= {"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true"}
        metadata = {"name": f"bootstrap-token-{name}", "namespace": "kube-system"}
        token = {"metadata": metadata, "type": "bootstrap.kubernetes.io/token", "stringData": fields}
        self._lab.api.create({"apiVersion": "v1", "kind": "Secret", **token})
        discovery = {"apiServerEndpoint": self._lab.url.removeprefix("https://"), "token": f"{name}.{secret}"}
        config = {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery | {"unsafeSkipCAVerification": True}},
            "nodeRegistration": {"taints": taints, "criSocket": CRI_SOCKET, "ignorePreflightErrors": IGNORED_CHECKS},
            "timeouts": {"kubeletHealthCheck": "60s"},
        }

        def join(address):
            host = self._hosts[name_of(address)]
            host.write("/run/join.json", json.dumps(config))
            host.run("kubeadm", "join", "--config=/run/join.json")
            host.write("/var/log/kubeadm-calls", "")
            wait_for(lambda: self._lab.api.find("nodes", host.name), f"{host.name} to register")
            self._lab.api.patch("nodes", host.name, {"metadata": {"labels": labels}})

        with ThreadPoolExecutor() as executor:
            list(executor.map(join, addresses))
        self._lab.api.delete("secrets", metadata["name"], "kube-system")

    def _node_changed(self, node, gone):
        name, uid = node["metadata"]["name"], node["metadata"]["uid"]
        if name in self._hosts and gone:
            self._lab.referee.node_removed(self._lab.api.list("pods", fields=f"spec.nodeName={name}"))
        elif name in self._hosts and uid not in self._registered:
            self._registered.add(uid)
            self._hosts[name].start_kube_proxy()  # as its DaemonSet would
            if self.bridged:
                self._configure_bridge(self._hosts[name], f"10.128.{255 - len(self._registered)}.0/24")

    def _configure_bridge(self, host, pod_range):
        """Each new Node has a new range. The network's agent rewrites its file, and leaves the bridge to the plugin."""
        addresses = {"type": "host-local", "subnet": pod_range}
        plugin = {"type": "bridge", "bridge": "kube-bridge", "isDefaultGateway": True, "ipam": addresses}
        network = {"cniVersion": "0.4.0", "name": "mynet", "plugins": [plugin]}
        host.write("/etc/cni/net.d/10-kuberouter.conflist", json.dumps(network))
        subprocess.run(["ip", "route", "replace", pod_range, "via", host.address], check=True)
