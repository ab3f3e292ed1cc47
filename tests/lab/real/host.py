"""One machine: namespaces, an address on the lab's bridge, and containerd."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from lab.real import cgroups, images
from lab.real.sandbox import BRIDGE, GATEWAY
from lab.waiting import wait_for

POD_NETWORK = "10.128.0.0/16"
REGISTRY = f"{GATEWAY}:5000"
CRI_SOCKET = "unix:///run/containerd/containerd.sock"
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/sbin:/usr/bin", "HOME": "/var/tmp", "GOGC": "200"}
CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }}
registry = {{ mirrors = {{ "{REGISTRY}" = {{ endpoint = ["http://{REGISTRY}"] }} }} }}
"""
# What any kubelet on a host needs, however it is started.
KUBELET_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": CRI_SOCKET,
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "failCgroupV1": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": "/var/lib/volume-plugins",
}


def _ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _child_of(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # that process has ended
            if f"\nPPid:\t{parent}\n" in status.read_text():
                return int(status.parent.name)
    raise LookupError(f"process {parent} has no child")


class Host:
    """It has its own /etc, /var, /run and /usr/local/sbin, where the kubelet and kubeadm are. The rest is shared."""

    def __init__(self, lab, name, number, address):
        self._lab, self.name, self.address = lab, name, address
        self._id = f"host{number}"
        self._pod_network = f"10.128.{number % 256}.0/24"
        self._processes = []
        self._boot()
        self._connect()
        self._install()
        self._start_containerd()

    def path(self, path):
        """Return where one of this host's files is to be found from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def write(self, path, text, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)
        self.path(path).chmod(mode)

    def command(self, *words):
        """Return the words that run a command on this host."""
        return [*cgroups.joining(self._groups), "nsenter", f"--target={self.pid}", "--all", *map(str, words)]

    def run(self, *words, **options):
        """Run a command to its end, and return its output."""
        done = subprocess.run(self.command(*words), env=ENVIRONMENT, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(f"{words} failed on {self.name}: {done.stdout}{done.stderr}")
        return done.stdout

    def start(self, name, *words):
        """Start a daemon, whose output goes to `log(name)`."""
        self._processes.append(self._lab.processes.start(f"{self._id}-{name}", self.command(*words), env=ENVIRONMENT))
        return self._processes[-1]

    def log(self, name):
        return self._lab.processes.log(f"{self._id}-{name}").read_text(errors="replace")

    def start_kubelet(self):
        plane = self._lab.control_plane
        cert, key = plane.authority.issue(f"system:node:{self.name}", groups=["system:nodes"])
        config = {
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "node"}}],
            "clusters": [
                {
                    "name": "lab",
                    "cluster": {"server": plane.url, "certificate-authority": str(plane.authority.cert_file)},
                }
            ],
            "users": [{"name": "node", "user": {"client-certificate": str(cert), "client-key": str(key)}}],
        }
        self.write("/etc/kubernetes/kubelet.conf", json.dumps(config))
        serving_cert, serving_key = plane.authority.issue(self._id, hosts=[self.address])
        settings = KUBELET_SETTINGS | {
            "authentication": {"x509": {"clientCAFile": str(plane.authority.cert_file)}},
            "tlsCertFile": str(serving_cert),
            "tlsPrivateKeyFile": str(serving_key),
        }
        self.write("/var/lib/kubelet/config.yaml", json.dumps(settings))
        files = ["--kubeconfig=/etc/kubernetes/kubelet.conf", "--config=/var/lib/kubelet/config.yaml"]
        self.start("kubelet", "kubelet", *files, f"--node-ip={self.address}", "--housekeeping-interval=1m")

    def start_kube_proxy(self):
        self.start(
            "kube-proxy",
            "kube-proxy",
            f"--kubeconfig={self._lab.write_kubeconfig('admin')}",
            f"--cluster-cidr={POD_NETWORK}",
            "--conntrack-max-per-core=0",
            "--oom-score-adj=0",
        )

    def destroy(self):
        """Pull the plug: the cable goes first, so that no peer is told."""
        _ip(f"link delete {self._id}", f"route delete {self._pod_network}")
        os.kill(self.pid, signal.SIGKILL)
        for process in self._processes[::-1]:
            self._lab.processes.kill(process)

    def _boot(self):
        state = self._lab.directory / self._id
        self._groups = cgroups.create(f"{self._lab.directory.name}-{self._id}")
        unshare = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--mount-proc"]
        boot = ["bash", Path(__file__).with_name("boot.sh"), self.name, state, *cgroups.own()]
        command = [*cgroups.joining(self._groups), *unshare, *boot]
        process = self._lab.processes.start(f"{self._id}-boot", command, env=ENVIRONMENT)
        self._processes.append(process)
        wait_for(lambda: (state / "booted").exists() or process.poll() is not None, f"{self.name} to boot")
        if process.poll() is not None:
            raise RuntimeError(f"{self.name} did not boot: {self.log('boot')}")
        self.pid = _child_of(process.pid)

    def _connect(self):
        _ip(
            f"link add {self._id} type veth peer name eth0 netns {self.pid}",
            f"link set {self._id} master {BRIDGE} up",
            f"route add {self._pod_network} via {self.address}",
            f"neighbour flush to {self.address}",
        )
        inside = ["link set lo up", f"address add {self.address}/16 dev eth0", "link set eth0 up"]
        inside += [f"route add default via {GATEWAY}", f"route add unreachable {self._pod_network}"]
        self.run("ip", "-batch", "-", input="\n".join(inside))

    def _install(self):
        for program in ("kubelet", "kubeadm", "kube-proxy", "kubectl"):
            self.path(f"/usr/local/sbin/{program}").symlink_to(self._lab.bin / program)
        addresses = {"type": "host-local", "subnet": self._pod_network, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]}
        self.write("/etc/cni/net.d/lab.conflist", json.dumps(network))
        self.write("/etc/containerd/config.toml", CONTAINERD)
        driver = Path(__file__).with_name("disk.sh").read_text()
        self.write(f"{KUBELET_SETTINGS['volumePluginDir']}/lab~disk/disk", driver, 0o755)

    def _start_containerd(self):
        self.start("containerd", "containerd")
        wait_for(lambda: "successfully booted" in self.log("containerd"), lambda: self.log("containerd"))
        self.run("ctr", "--namespace=k8s.io", "images", "import", self._lab.images)
