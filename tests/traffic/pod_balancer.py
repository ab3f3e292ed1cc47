"""A real HAProxy that sends to pods directly, and a stand-in for the cloud's controller that tells it of them late."""

import socket
import time

from lab.api import unless_gone
from lab.objects import has_condition, timestamp
from lab.waiting import Worker

LAG_SECONDS, TICK_SECONDS, SLOTS = 20, 0.5, 12
GLOBAL = """
global
    stats socket 127.0.0.1:{port} level admin
defaults
    mode http
    retries 0
    timeout connect 5s
    timeout check 5s
    timeout client 30s
    timeout server 30s
"""
LISTENER = """
listen {name}
    bind 127.0.0.1:{port}
    balance roundrobin
    option httpchk GET /
    server-template pod {slots} 127.0.0.1:8080 disabled check inter 5s rise 1 fall 2
"""


class PodBalancer:
    """While it is entered, `addresses` has one for each Service. It opens a pod's gate once HAProxy sends to it."""

    def __init__(self, lab, services):
        self._lab = lab
        self._admin = ("127.0.0.1", lab.processes.free_port())
        self.addresses = {name: ("127.0.0.1", lab.processes.free_port()) for name in services}
        self._slots = {name: {} for name in services}  # a pod's address: its server
        self._seen = []  # (when, {service: {address: pod}})

    def __enter__(self):
        listeners = (LISTENER.format(name=name, port=port, slots=SLOTS) for name, (_, port) in self.addresses.items())
        config = self._lab.directory / "pod-balancer.cfg"
        config.write_text(GLOBAL.format(port=self._admin[1]) + "".join(listeners))
        self._lab.processes.start("pod-balancer", ["haproxy", "-db", "-f", config])
        self._worker = Worker("pod balancer", self._lab.errors)
        self._worker.soon(self._tick)
        return self

    def __exit__(self, *exception):
        self._worker.stop()

    def _tick(self):
        self._seen.append((time.monotonic(), {name: self._endpoints(name) for name in self.addresses}))
        while self._seen[0][0] < time.monotonic() - LAG_SECONDS:
            for name, pods in self._seen.pop(0)[1].items():
                self._program(name, pods)
        self._worker.later(TICK_SECONDS, self._tick)

    def _endpoints(self, service):
        """Unready ones too, since those wait for their gate."""
        slices = self._lab.api.list("endpointslices", "default", labels=f"kubernetes.io/service-name={service}")
        endpoints = (endpoint for item in slices for endpoint in item["endpoints"] or ())
        live = (endpoint for endpoint in endpoints if not endpoint["conditions"].get("terminating"))
        return {endpoint["addresses"][0]: endpoint["targetRef"]["name"] for endpoint in live}

    def _program(self, service, pods):
        slots = self._slots[service]
        for address in slots.keys() - pods.keys():
            self._ask(f"set server {slots.pop(address)} state maint")
        for address in pods.keys() - slots.keys():
            server = slots[address] = min({f"{service}/pod{n + 1}" for n in range(SLOTS)} - {*slots.values()})
            self._ask(f"set server {server} addr {address}; set server {server} state ready")
        rows = (line.split(",") for line in self._ask("show stat").splitlines() if line)
        healthy = {f"{row[0]}/{row[1]}" for row in rows if row[17] == "UP" and row[36] == "L7OK"}
        for pod in self._lab.pod_mirror.all():
            if slots.get(pod["status"].get("podIP")) in healthy and pod["metadata"]["name"] in pods.values():
                self._open_gates(pod)

    def _open_gates(self, pod):
        for gate in (gate["conditionType"] for gate in pod["spec"].get("readinessGates", ())):
            if not has_condition(pod, gate):
                patch = {
                    "status": {"conditions": [{"type": gate, "status": "True", "lastTransitionTime": timestamp()}]}
                }
                name = pod["metadata"]["name"]
                unless_gone(self._lab.api.patch, "pods", name, patch, subresource="status", kind="strategic")

    def _ask(self, command):
        with socket.create_connection(self._admin, timeout=30) as connection:
            connection.sendall(f"{command}\n".encode())
            return connection.makefile().read()
