"""What runs on a machine itself. Its Python may be as old as 3.9, so this imports nothing that needs a later one."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import socket
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from ..._errors import NodePoolError
from . import pod_network

KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
CA_FILE = "/etc/kubernetes/pki/ca.crt"
_API_SERVER_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
_LOCK = "/run/bluegreen-nodepool.lock"
_CRI_SOCKETS = ("/run/containerd/containerd.sock", "/var/run/crio/crio.sock", "/var/run/cri-dockerd.sock")
_KUBELET_SKEW = 3


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(1 << 22).strip()
    except OSError:
        return ""


def fingerprint() -> str:
    """The same for two processes only if they are on one machine."""
    return f"{socket.gethostname()} {_read('/proc/sys/kernel/random/boot_id')}"


def local_addresses() -> set[str]:
    found = set(re.findall(r"([\d.]+)\n\s+/32 host LOCAL", _read("/proc/net/fib_trie")))
    packed = (bytes.fromhex(line.split()[0]) for line in _read("/proc/net/if_inet6").splitlines())
    return found | {socket.inet_ntop(socket.AF_INET6, address) for address in packed}


def _minor(version: str) -> int:
    match = re.search(r"\d+\.(\d+)", version)
    if not match:
        raise NodePoolError(f"{version[:100]!r} is not a version of Kubernetes. Write it as 1.34 or v1.34.3.")
    return int(match[1])


def _certificates(text: str) -> set[str]:
    return {"".join(body.split()) for body in re.findall(r"BEGIN CERTIFICATE-+([^-]+)", text)}


def join_configuration(options: dict[str, Any], kubeadm_version: str) -> dict[str, Any]:
    arguments = {"node-ip": options["address"], **{key: str(value) for key, value in options["kubelet_args"].items()}}
    if options["labels"]:
        arguments["node-labels"] = ",".join(f"{key}={value}" for key, value in options["labels"].items())
    token = {"apiServerEndpoint": options["endpoint"], "token": options["token"], "caCertHashes": options["ca_hashes"]}
    registration = {"taints": options["taints"], "ignorePreflightErrors": options["ignore_preflight_errors"]}
    if options["cri_socket"]:
        registration["criSocket"] = "unix://" + options["cri_socket"].replace("unix://", "")
    if options["name"]:
        registration["name"] = options["name"]
    is_current = _minor(kubeadm_version) >= 31
    listed = [{"name": name, "value": value} for name, value in arguments.items()]
    return {
        "apiVersion": f"kubeadm.k8s.io/{'v1beta4' if is_current else 'v1beta3'}",
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": token},
        "nodeRegistration": {**registration, "kubeletExtraArgs": listed if is_current else arguments},
    }


class Host:
    """`options` are those of the module `kubeadm_host`, and `run` and `find` its `run_command` and `get_bin_path`."""

    def __init__(self, options: dict[str, Any], run: Callable[..., Any], find: Callable[[str], Any]) -> None:
        self._options, self._run, self._find = options, run, find

    def identify(self) -> None:
        options, here = self._options, socket.gethostname()
        if options["controller"] == fingerprint():
            raise NodePoolError(
                f"The connection for {options['address']} leads to the controller itself, so nothing was run. "
                "Correct that host's ansible_host and ansible_connection."
            )
        if options["address"] not in local_addresses():
            raise NodePoolError(
                f"The machine reached ({here}) does not have the address {options['address']}. Correct its "
                "ansible_host; if SSH uses another address than Kubernetes, put the latter in its `ip` variable."
            )
        # The address alone proves nothing where two sites use one private range, nor the id where disks are cloned.
        for what, expected, path in (
            ("machine ID", options["machine_id"], "/etc/machine-id"),
            ("system UUID", options["system_uuid"], "/sys/class/dmi/id/product_uuid"),
        ):
            actual = _read(path)
            if expected and actual and actual.lower() != expected.lower():
                raise NodePoolError(
                    f"The machine reached ({here}) is not that of Node {options['name']}: its {what} is {actual}, and "
                    f"the Node's {expected}. Correct the inventory, or remove the Node with dead_node."
                )

    def join(self, check_only: bool) -> bool:
        """Whether it had to."""
        with self._alone(check_only):
            if self._is_member() and _read(KUBELET_CONF):
                return False
            version = self._check_fitness()
            if check_only:
                return True
            if not self._options["token"]:
                raise NodePoolError("A join needs endpoint, token and ca_hashes. Get them from kubeadm_token.")
            if self._options["wait"]:
                self._join(version)
            else:
                _detached(lambda: self._join(version))
        return True

    def reset(self, check_only: bool) -> bool:
        with self._alone(check_only):
            if not self._is_member():
                return False
            self._version("kubeadm", "version", "-o", "short")
            if not check_only:
                self._reset()
        return True

    @contextlib.contextmanager
    def _alone(self, check_only: bool) -> Iterator[None]:
        if check_only and not os.path.exists(_LOCK):
            yield
            return
        with open(_LOCK, "a", encoding="utf-8") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _is_member(self) -> bool:
        """Whether it has begun to join this cluster as a worker. Any other membership is an error."""
        if _read(_API_SERVER_MANIFEST):
            raise NodePoolError("It is a control-plane machine, and cannot be in a worker pool. Name another machine.")
        authority = _read(CA_FILE)
        if not authority and not _read(KUBELET_CONF):
            return False
        if not _certificates(authority) & _certificates(self._options["ca_certificates"]):
            raise NodePoolError(
                f"It belongs to another cluster: {CA_FILE} is not this cluster's CA. If it is free, drain it there "
                "and run kubeadm reset on it."
            )
        return True

    def _check_fitness(self) -> str:
        """Every obstacle at once. Gives kubeadm's version."""
        options, problems = self._options, []
        cluster = options["cluster_version"]
        kubeadm, kubelet = self._version("kubeadm", "version", "-o", "short"), self._version("kubelet", "--version")
        if cluster and not 0 <= _minor(cluster) - _minor(kubelet) <= _KUBELET_SKEW:
            problems.append(
                f"Its kubelet is {kubelet}, and the cluster {cluster}. Install one that is no newer, and at most "
                f"{_KUBELET_SKEW} minor versions older."
            )
        if cluster and _minor(kubeadm) - _minor(cluster) not in (0, 1):
            problems.append(f"Its kubeadm is {kubeadm}, and the cluster {cluster}. Install the cluster's version.")
        if options["version"] and not f"{kubelet}.".startswith(f"v{options['version'].lstrip('v')}."):
            problems.append(f"Its kubelet is {kubelet}, and {options['version']} is asked for. Install that.")
        sockets = [options["cri_socket"].replace("unix://", "")] if options["cri_socket"] else _CRI_SOCKETS
        if not any(map(_answers, sockets)):
            problems.append(f"No container runtime answers at {', '.join(sockets)}. Start it, or set cri_socket.")
        name = options["name"] or socket.gethostname().lower()
        if name in options["taken_names"]:
            problems.append(f"Another machine is already the Node {name}. Give this one a host name of its own.")
        if problems:
            raise NodePoolError(" ".join(problems))
        return kubeadm

    def _version(self, program: str, *arguments: str) -> str:
        path = self._find(program)
        if not path:
            raise NodePoolError(f"It has no {program}. Install the cluster's version of kubeadm and of the kubelet.")
        return str((self._run([path, *arguments])[1].split() or [""])[-1])

    def _join(self, kubeadm_version: str) -> None:
        if _read(CA_FILE):  # An earlier join got halfway, and kubeadm would trip over what it left.
            self._reset()
        pod_network.clear(self._run, self._find)  # Whoever reset it may have left that.
        with file_in_memory() as file:
            json.dump(join_configuration(self._options, kubeadm_version), file)
            file.flush()
            self._kubeadm("join", "--config", f"/proc/{os.getpid()}/fd/{file.fileno()}")

    def _reset(self) -> None:
        runtime = self._options["cri_socket"]
        self._kubeadm(
            "reset", "--force", *(["--cri-socket", "unix://" + runtime.replace("unix://", "")] if runtime else [])
        )
        pod_network.clear(self._run, self._find)

    def _kubeadm(self, *arguments: str) -> None:
        status, stdout, stderr = self._run([self._find("kubeadm"), *arguments], data="", expand_user_and_vars=False)
        if status:
            said = " ".join((stderr or stdout).split())[-1500:]
            raise NodePoolError(f"kubeadm {arguments[0]} exits with {status}: {said}")


def file_in_memory() -> IO[str]:
    """It has no name and ends with this process, even on SIGKILL, so the token never reaches a disk."""
    if hasattr(os, "memfd_create"):  # A Python that was built for an old C library lacks it.
        return os.fdopen(os.memfd_create("join"), "w")
    return tempfile.TemporaryFile("w", dir="/dev/shm")


def _detached(work: Callable[[], None]) -> None:
    """In a child that outlives the task and keeps its lock. Ansible's `async` would put the token in a file."""
    ready, say_ready = os.pipe()
    if os.fork():
        os.close(say_ready)
        os.read(ready, 1)  # Until then, the end of the SSH session would end the child too.
        os.close(ready)
        return
    try:
        os.setsid()
        os.chdir("/")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.close(say_ready)
        work()
    finally:
        os._exit(0)


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(5)
        return client.connect_ex(path) == 0
