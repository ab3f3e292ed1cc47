"""The lab as tests see it."""

import contextlib
import subprocess
import sys

from lab import kubelets, manifests, runs, volumes
from lab.api import ApiError
from lab.audit import Audit
from lab.binaries import KUBERNETES_MINOR
from lab.control_plane import ControlPlane
from lab.machines import Machines
from lab.mirror import Mirror
from lab.objects import is_finished, is_serving, is_terminating, node_of
from lab.processes import Processes
from lab.referee import Referee, workload_of
from lab.sweeper import Sweeper
from lab.waiting import wait_for


class Lab:
    """A control plane with simulated nodes. Use it as a context manager."""

    address = "127.0.0.1"
    wait_for = staticmethod(wait_for)

    def __init__(self, start_seconds=kubelets.START_SECONDS, stop_seconds=kubelets.STOP_SECONDS, thrifty=False):
        """With `thrifty` a run takes less CPU time than a user's would, so it is not for benchmarks."""
        self._is_thrifty = thrifty
        self._delays = (start_seconds, stop_seconds, volumes.DETACH_SECONDS)
        self.start_seconds, self.stop_seconds, self.detach_seconds = self._delays
        self.errors = []  # from the lab's own threads
        self.stand_ins = []
        self.registry = {}  # name: kubelets.Image, for those that are slow to pull or cannot be
        self._runs = []
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        with self._cleanup:
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        with self._cleanup:
            self._stop_guests()

    def _start(self):
        self.processes = Processes()
        self._cleanup.callback(self.processes.close)
        self.directory = self.processes.directory
        self.control_plane = plane = ControlPlane(self.processes, self.address, self._is_thrifty)
        self.api, self.url, self.bin, self.tokens = plane.api, plane.url, plane.bin, plane.tokens
        self._cleanup.callback(self.api.close)
        self.write_kubeconfig = plane.write_kubeconfig
        self.stop_api_server, self.start_api_server = plane.stop_api_server, plane.start_api_server
        plane.start()
        self.kubeconfig = self.write_kubeconfig("product")
        self.audit = Audit(plane.audit_log)
        self.pod_mirror = Mirror(self.api, "pods", self.errors)
        self._cleanup.callback(self.pod_mirror.stop)
        self.referee = Referee(self.pod_mirror)
        self.volumes = volumes.Volumes(self)
        self._cleanup.callback(self.volumes.stop)
        self._start_machines()
        self._sweeper = Sweeper(self.api)

    def _start_machines(self):
        self.machines = Machines(self)
        self.kubelets = kubelets.Kubelets(self)
        self._cleanup.callback(self.kubelets.stop)

    def _stop_guests(self):
        while self._runs:
            self._runs.pop().kill()
        for stand_in in self.stand_ins[::-1]:
            stand_in.__exit__()

    def reset(self):
        """End all runs and stand-ins, and delete everything made since the start."""
        self._stop_guests()
        self.control_plane.revive()
        self.machines.reset()
        self.volumes.reset()
        self.registry.clear()
        self._sweeper.sweep()
        self.pod_mirror.catch_up()
        self.referee.reset()
        self.audit.mark()
        self.start_seconds, self.stop_seconds, self.detach_seconds = self._delays

    def raise_errors(self):
        """Fail if one of the lab's own threads has."""
        errors, self.errors[:] = list(self.errors), []
        if errors:
            raise ExceptionGroup("the lab itself failed", errors[:5])

    def apply(self, *objects, wait=True):
        """Create or update objects and their namespaces. Then wait until they serve, and start scoring them."""
        objects = [item for entry in objects for item in (entry if isinstance(entry, list) else [entry])]
        for namespace in {item["metadata"].get("namespace", "default") for item in objects} - {"default"}:
            self._put({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            self._put(
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": namespace}}
            )
        created = [self._put(item) for item in objects]
        if wait:
            self.wait_serving(*objects)
            runs_pods = (item for item in objects if item["kind"] == "Pod" or "template" in item.get("spec", {}))
            if workloads := list(filter(None, map(workload_of, runs_pods))):
                self.referee.begin(*workloads)
        return created

    def wait_serving(self, *objects, timeout=180):
        """Wait until these workloads have all their pods Ready, and these budgets have counted them."""
        for item in objects:
            key = (item["kind"], item["metadata"]["name"], item["metadata"].get("namespace"))
            wait_for(
                lambda key=key: self._is_up(self.api.get(*key)),
                lambda key=key: f"{key[0]} {key[1]} to serve; its status is {self.api.get(*key).get('status')}",
                timeout,
            )

    def pods(self, app=None, namespace=None):
        return self.api.list("pods", namespace, labels=app and f"app={app}")

    def nodes_of(self, app, namespace=None):
        """Return the nodes that hold an app's pods, terminating and finished ones aside."""
        pods = (pod for pod in self.pods(app, namespace) if not is_terminating(pod) and not is_finished(pod))
        return set(filter(None, map(node_of, pods)))

    def cordoned(self):
        return {node["metadata"]["name"] for node in self.api.list("nodes", fields="spec.unschedulable=true")}

    def behave(self, pod, namespace="default", **behaviours):
        """Change how a running pod behaves, as in `behave("web-0", crash=True)`."""
        self.api.patch("pods", pod, {"metadata": {"annotations": manifests.behaviour(**behaviours)}}, namespace)

    def kubectl(self, *args, user="peer", **options):
        command = [self.bin / "kubectl", f"--kubeconfig={self.write_kubeconfig(user)}", *args]
        return subprocess.run(command, env=runs.environment(self.directory), capture_output=True, text=True, **options)

    def variables(self):
        """Return the inventory variables that aim a playbook at this lab and its stand-in."""
        variables = {"nodepool_kubeconfig": str(self.kubeconfig)}
        for stand_in in self.stand_ins:
            variables |= stand_in.variables()
        return variables

    def environment(self):
        own = {name: value for stand_in in self.stand_ins for name, value in stand_in.environment().items()}
        return own | (runs.thrift(self.directory / "thrift") if self._is_thrifty else {})

    def start_playbook(self, playbook, variables=None, *args, **options):
        self._runs.append(runs.Run(self, playbook, variables, *args, **options))
        return self._runs[-1]

    def playbook(self, playbook, variables=None, *args, timeout=500, **options):
        return self.start_playbook(playbook, variables, *args, **options).wait(timeout)

    def start_tasks(self, tasks, *args, variables=None, env=None, **options):
        """Run tasks on the controller, with `KUBECONFIG` naming the lab."""
        local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        play = {"hosts": "clusters", "gather_facts": False, "tasks": tasks}
        env = {"KUBECONFIG": self.kubeconfig, **(env or {})}
        return self.start_playbook([play], local | (variables or {}), *args, env=env, **options)

    def tasks(self, tasks, *args, timeout=500, **options):
        return self.start_tasks(tasks, *args, **options).wait(timeout)

    def module(self, name, arguments, *args, **options):
        """Run one module of the collection, and return its result."""
        return self.tasks([{f"bluegreen.nodepool.{name}": arguments}], *args, **options).result

    def _put(self, item):
        try:
            return self.api.create(item)
        except ApiError as error:
            if error.status != 409:
                raise
        return self.api.patch(item["kind"], item["metadata"]["name"], item, item["metadata"].get("namespace"))

    def _is_up(self, item):
        kind, status = item["kind"], item.get("status", {})
        is_observed = status.get("observedGeneration") == item["metadata"].get("generation")
        if kind in ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"):
            counts = {status.get("readyReplicas", 0), status.get("replicas", 0)}
            return is_observed and counts == {item["spec"]["replicas"]}
        if kind == "DaemonSet":
            return is_observed and status["numberReady"] == status["desiredNumberScheduled"]
        if kind == "Job":
            running = status.get("ready" if KUBERNETES_MINOR >= 24 else "active")
            return running or status.get("succeeded") or status.get("failed")
        if kind == "Pod":
            return is_serving(item) or is_finished(item)
        if kind == "PodDisruptionBudget":
            selector = item["spec"].get("selector", {})
            if list(selector) != ["matchLabels"]:
                return is_observed
            labels = ",".join(f"{key}={value}" for key, value in selector["matchLabels"].items())
            pods = self.api.list("pods", item["metadata"]["namespace"], labels=labels)
            has_failed = any(condition["reason"] == "SyncFailed" for condition in status.get("conditions", []))
            return has_failed or (is_observed and status["currentHealthy"] == sum(map(is_serving, pods)))
        return True
