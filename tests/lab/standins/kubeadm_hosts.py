"""Simulated hosts: directories behind a stand-in for `ssh`, with a `kubeadm` that checks what the real one would."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from lab.api import Api, ApiError
from lab.binaries import KUBERNETES_VERSION
from lab.standins.metal import name_of
from lab.standins.programs import Program, Refusal, write_script

# Ansible's own ssh plugin calls it, with the host and the command last. It opens no connection.
SSH = """#!/bin/sh
while [ $# -gt 2 ]; do shift; done
host={directory}/by-address/$1
[ -d "$host" ] || {{ echo "ssh: connect to host $1 port 22: No route to host" >&2; exit 255; }}
cd -P "$host"
exec env -i LAB_HOST="$PWD" HOME="$PWD" PATH={directory}/bin:/usr/bin:/bin PYTHONPATH={python_path} sh -c "$2"
"""
SUDO = '#!/bin/sh\nwhile [ "$1" != /bin/sh ]; do shift; done\nexec "$@"\n'
KUBELET = '#!/bin/sh\necho "Kubernetes v$(cat "$LAB_HOST/version")"\n'
IP = '#!/bin/sh\n[ "$1 $2" = "link delete" ] && rm -r "${LAB_HOST:?}/sys/class/net/${3:?}"\n'
CA_FILE, KUBELET_CONF = "etc/kubernetes/pki/ca.crt", "etc/kubernetes/kubelet.conf"
RUNTIME = "run/containerd/containerd.sock"
KUBELET_SETTINGS = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


class SimulatedHosts:
    def __init__(self, lab, directory, capacity, intercept):
        self._lab, self._directory, self._capacity = lab, directory, capacity
        self.kubelet_settings, self.settings = KUBELET_SETTINGS, {}
        self.calls = []  # of kubeadm join and reset, each with its host's name
        self._intercept = intercept
        self.tokens = set()
        self.before_join = lambda name: None  # may wait, or raise Refusal
        python_path = Path(__file__).with_name("simulated_host")
        self._ssh = write_script(directory / "ssh", SSH.format(directory=directory, python_path=python_path))
        write_script(directory / "bin/sudo", SUDO)
        write_script(directory / "bin/kubelet", KUBELET)
        write_script(directory / "bin/ip", IP)
        self._kubeadm = Program(lab, directory / "bin/kubeadm", self._run_kubeadm)
        (directory / "by-address").mkdir()

    def stop(self):
        self._kubeadm.stop()

    def environment(self):
        return {
            "ANSIBLE_SSH_EXECUTABLE": self._ssh,
            "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
            "ANSIBLE_SSH_USETTY": "false",
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        }

    def path(self, address, path=""):
        return self._directory / "hosts" / name_of(address) / path

    def write(self, address, path, text=""):
        self.path(address, path).parent.mkdir(parents=True, exist_ok=True)
        self.path(address, path).write_text(text)

    def add(self, address):
        self.write(address, "version", KUBERNETES_VERSION)
        self.write(address, "etc/machine-id", uuid.uuid4().hex)
        self.write(address, "proc/net/fib_trie", f"|-- {address}\n   /32 host LOCAL\n")
        self.write(address, RUNTIME)
        self.route(address, address)

    def route(self, address, to):
        """Have SSH to one address reach the machine of another, or for None, nothing."""
        link = self._directory / "by-address" / address
        link.unlink(missing_ok=True)
        if to:
            link.symlink_to(self.path(to))

    def seed(self, addresses, labels, taints):
        for address in addresses:
            self._register(address, labels, taints)

    def _register(self, address, labels, taints):
        self.write(address, CA_FILE, self._lab.control_plane.authority.cert_file.read_text())
        self.write(address, KUBELET_CONF, "kind: Config")
        status = {"status": {"nodeInfo": {"machineID": self.path(address, "etc/machine-id").read_text()}}}
        facts = {"version": self.path(address, "version").read_text(), **self._capacity(address)}
        self._lab.machines.add(name_of(address), labels, taints, address=address, overrides=status, **facts)

    def _run_kubeadm(self, argv, cwd, host):
        name = Path(host).name
        address = re.search(r"[\d.]+", Path(host, "proc/net/fib_trie").read_text())[0]
        if argv == ["version", "-o", "short"]:
            return "v" + self.path(address, "version").read_text()
        return self._intercept(f"kubeadm {argv[0]} on {name}", lambda: self._change(argv, name, address))

    def _change(self, argv, name, address):
        self.calls.append((argv[0], name))
        if argv[:2] == ["join", "--config"]:
            return self._join(address, Path(argv[2]).read_text())
        if argv[:2] != ["reset", "--force"]:
            raise Refusal(f"unknown command {argv}")
        shutil.rmtree(self.path(address, "etc/kubernetes"), ignore_errors=True)
        if name in self._lab.machines:
            self._lab.machines.remove(name, keep_node=True)
        return "[reset] done"

    def _join(self, address, text):
        path = self.path(address, "join.json")
        config = json.loads(text)
        # Given a socket, the real program does not look for this machine's runtime.
        config["nodeRegistration"].setdefault("criSocket", f"unix://{self.path(address, RUNTIME)}")
        path.write_text(json.dumps(config))
        validate = [self._lab.bin / "kubeadm", "config", "validate", f"--config={path}"]
        verdict = subprocess.run(validate, capture_output=True, text=True, env={})
        path.unlink()
        if verdict.returncode:
            raise Refusal(verdict.stderr)
        if self.path(address, CA_FILE).exists():
            raise Refusal(f"[ERROR FileAvailable--etc-kubernetes-pki-ca.crt]: /{CA_FILE} already exists")
        self._discover(config["discovery"]["bootstrapToken"])
        self.write(address, CA_FILE, self._lab.control_plane.authority.cert_file.read_text())
        self.before_join(name_of(address))
        arguments = config["nodeRegistration"]["kubeletExtraArgs"]
        arguments = arguments if isinstance(arguments, dict) else {item["name"]: item["value"] for item in arguments}
        labels = dict(pair.split("=") for pair in arguments["node-labels"].split(","))
        if any(re.match(r"node-(role|restriction)\.kubernetes\.io/", key) for key in labels):
            raise Refusal("unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels")
        if self._lab.api.find("nodes", name_of(address)):
            raise Refusal(f'a Node with name "{name_of(address)}" already exists in the cluster')
        self._register(address, labels, config["nodeRegistration"]["taints"])
        return "This node has joined the cluster"

    def _discover(self, discovery):
        plane, token = self._lab.control_plane, discovery["token"]
        self.tokens.add(token)
        key = x509.load_pem_x509_certificate(plane.authority.cert_file.read_bytes()).public_key()
        pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
        if f"https://{discovery['apiServerEndpoint']}" != plane.url or f"sha256:{pin}" not in discovery["caCertHashes"]:
            raise Refusal("couldn't validate the identity of the API Server")
        if f"jws-kubeconfig-{token[:6]}" not in self._lab.api.get("configmaps", "cluster-info", "kube-public")["data"]:
            raise Refusal("could not find a JWS signature in the cluster-info ConfigMap")
        api = Api(plane.url, plane.authority.cert_file, token)
        try:
            api.request("GET", "/api/v1/namespaces/kube-system/configmaps/kubeadm-config")
        except ApiError as error:
            raise Refusal(f"unable to fetch the kubeadm-config ConfigMap with token {token}: {error}") from None
        finally:
            api.close()
