"""Simulated kubelets: they start and stop bound pods as the pods' `lab/` annotations say (see docs/lab.md)."""

import itertools
import time
from dataclasses import dataclass, field

from lab.api import unless_gone
from lab.objects import has_condition, is_finished, is_ready, is_terminating, node_of, timestamp
from lab.waiting import Worker

START_SECONDS = 0.3
STOP_SECONDS = 0.2
RESTART_SECONDS = 1.0
NEVER = float("inf")


@dataclass
class Life:
    """What a kubelet remembers about one pod. Times are monotonic."""

    address: str
    start_time: str = field(default_factory=timestamp)
    mounted_at: float | None = None
    stop_asked_at: float | None = None
    crashed_at: float | None = None
    restarts: int = 0
    wake_at: float = NEVER
    reported: tuple | None = None


@dataclass
class Image:
    """How its pull goes on the nodes where the rule `on` holds. Any other pull takes no time."""

    seconds: float = 0.0
    error: str = ""
    on: str = "true"
    began: dict = field(default_factory=dict)  # node: time.monotonic()


class Kubelets:
    def __init__(self, lab):
        self._lab, self._api = lab, lab.api
        self._worker = Worker("kubelets", lab.errors)
        self._numbers = itertools.count(2)
        self._lives = {}
        lab.pod_mirror.listeners.append(self._pod_changed)

    def reset(self):
        self._worker.clear()

    def stop(self):
        self._worker.stop()

    def node_changed(self, name):
        for pod in self._lab.pod_mirror.all():
            if node_of(pod) == name:
                self._pod_changed(pod, gone=False)

    def _pod_changed(self, pod, gone):
        if node_of(pod):
            self._worker.soon(self._sync, pod["metadata"]["uid"])

    def _sync(self, uid):
        if not (pod := self._lab.pod_mirror.get(uid)):
            self._lives.pop(uid, None)
            return
        machine = self._lab.machines.get(node_of(pod))
        if not machine:
            return
        if uid not in self._lives:
            number = next(self._numbers)
            self._lives[uid] = Life(f"10.{128 + number // 65536}.{number // 256 % 256}.{number % 256}")
        life = self._lives[uid]
        if not machine.alive:
            life.reported = None
            if is_ready(pod):
                self._write(pod, {"conditions": [_condition(pod, "Ready", False)]})
        elif is_terminating(pod):
            self._stop_pod(pod, life, machine)
        elif not is_finished(pod):
            self._run_pod(pod, life, machine)

    def _run_pod(self, pod, life, machine):
        if life.mounted_at is None and not self._pull(pod, life, machine):
            return
        if life.mounted_at is None and self._lab.volumes.attach(pod):
            life.mounted_at = time.monotonic()
        if life.mounted_at is None:
            state, restarts, next_change = "ContainerCreating", 0, 0.3
        else:
            age = time.monotonic() - life.mounted_at - float(_setting(pod, "start-seconds", self._lab.start_seconds))
            state, restarts, next_change = _state_at(age, pod, machine)
        if state == "CrashLoopBackOff":
            life.crashed_at = life.crashed_at or time.monotonic()
            restarts, since_last = divmod(time.monotonic() - life.crashed_at, RESTART_SECONDS)
            restarts, next_change = int(restarts) + 1, RESTART_SECONDS - since_last
        life.restarts = max(life.restarts, restarts)
        self._wake_in(next_change, pod, life)
        # A short start is not worth a write of its own.
        if state != "ContainerCreating" or next_change > 1 or life.mounted_at is None:
            self._report(pod, life, machine, state)

    def _pull(self, pod, life, machine):
        """Return whether its containers can start. A kubelet reports nothing until it has tried them all."""
        containers, now = pod["spec"]["containers"], time.monotonic()
        images = {spec["name"]: self._lab.registry.get(spec["image"]) for spec in containers}
        images = {name: image for name, image in images.items() if image and _applies(image.on, machine)}
        if any(image.began.setdefault(machine.name, now) + image.seconds > now for image in images.values()):
            self._wake_in(0.1, pod, life)
            return False
        errors = {name: image.error for name, image in images.items() if image.error}
        if not errors and not any(spec.get("command", [""])[0].startswith("/dev/null/") for spec in containers):
            return True
        statuses = [_unstarted_status(spec, errors.get(spec["name"])) for spec in containers]
        if life.reported != statuses:
            self._write(pod, {"phase": "Pending" if errors else "Failed", "containerStatuses": statuses})
            life.reported = statuses
        self._wake_in(0.3, pod, life)
        return False

    def _stop_pod(self, pod, life, machine):
        metadata = pod["metadata"]
        life.stop_asked_at = life.stop_asked_at or time.monotonic()
        needs = min(
            float(_setting(pod, "stop-seconds", self._lab.stop_seconds)), metadata["deletionGracePeriodSeconds"]
        )
        left = life.stop_asked_at + needs - time.monotonic()
        if left > 0 and not is_finished(pod):
            self._wake_in(left, pod, life)
            return
        if not is_finished(pod):
            self._report(pod, life, machine, "Completed" if pod["spec"]["restartPolicy"] == "Always" else "Error")
        if metadata["deletionGracePeriodSeconds"]:
            self._api.delete("pods", metadata["name"], metadata["namespace"], grace=0, uid=metadata["uid"])

    def _wake_in(self, seconds, pod, life):
        now = time.monotonic()
        if seconds != NEVER and (life.wake_at <= now or now + seconds < life.wake_at - 0.01):
            life.wake_at = now + seconds
            self._worker.later(seconds, self._sync, pod["metadata"]["uid"])

    def _report(self, pod, life, machine, state):
        gates = pod["spec"].get("readinessGates", [])
        ready = state == "Running" and all(has_condition(pod, gate["conditionType"]) for gate in gates)
        # The node controller also marks pods unready, and a live kubelet puts that right.
        if life.reported == (state, life.restarts, ready) and is_ready(pod) == ready:
            return
        address = machine.address if pod["spec"].get("hostNetwork") else life.address
        conditions = {"Initialized": True, "ContainersReady": state == "Running", "Ready": ready}
        containers = [_container_status(pod, spec, life, state) for spec in pod["spec"]["containers"]]
        status = {
            "phase": {"ContainerCreating": "Pending", "Completed": "Succeeded", "Error": "Failed"}.get(
                state, "Running"
            ),
            "startTime": life.start_time,
            "hostIP": machine.address,
            "podIP": address,
            "conditions": [_condition(pod, kind, holds) for kind, holds in conditions.items()],
            "containerStatuses": containers,
        }
        self._write(pod, status)
        life.reported = (state, life.restarts, ready)

    def _write(self, pod, status):
        name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        patch = {"metadata": {"uid": uid}, "status": status}
        unless_gone(self._api.patch, "pods", name, patch, namespace, subresource="status", kind="strategic")


def _setting(pod, name, default=None):
    return pod["metadata"].get("annotations", {}).get(f"lab/{name}", default)


def _applies(rule, machine):
    """A rule is `true`, or the `key=value` or `key` of a label on the nodes where it holds."""
    if rule is None:
        return False
    key, _, value = rule.partition("=")
    return rule == "true" or (machine.labels.get(key) == value if value else key in machine.labels)


def _state_at(age, pod, machine):
    """Return the state of a pod's containers `age` seconds after their start, their restarts, and how long it lasts."""
    if age < 0:
        return "ContainerCreating", 0, -age
    if _applies(_setting(pod, "bad-image"), machine):
        return "ImagePullBackOff", 0, NEVER
    crashes = _applies(_setting(pod, "crash"), machine)
    ends = {
        "CrashLoopBackOff": float(_setting(pod, "crash-after", 0)) if crashes else NEVER,
        "Completed": float(_setting(pod, "complete-after", NEVER)),
        "Error": float(_setting(pod, "fail-after", NEVER)),
    }
    state = min(ends, key=ends.get)
    if age < ends[state]:
        restarts = int(_setting(pod, "restarts", 0))
        return "Unready" if _applies(_setting(pod, "never-ready"), machine) else "Running", restarts, ends[state] - age
    return state, 0, NEVER


def _condition(pod, kind, holds):
    status = str(holds)
    same = (c for c in pod["status"].get("conditions", []) if c["type"] == kind and c["status"] == status)
    return {"type": kind, "status": status, "lastTransitionTime": next(same, {}).get("lastTransitionTime", timestamp())}


def _container_status(pod, spec, life, state):
    running = state in ("Running", "Unready")
    status = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": life.restarts}
    status |= {"ready": state == "Running", "started": running}
    times = {"startedAt": life.start_time, "finishedAt": timestamp()}
    if running:
        status["state"] = {"running": {"startedAt": life.start_time}}
    elif state in ("Completed", "Error"):
        status["state"] = {"terminated": {"reason": state, "exitCode": int(state == "Error"), **times}}
    else:
        status["state"] = {"waiting": {"reason": state}}
    if life.restarts:
        reason = _setting(pod, "crash-reason", "Error")
        status["lastState"] = {
            "terminated": {"reason": reason, "exitCode": 137 if reason == "OOMKilled" else 1, **times}
        }
    return status


def _unstarted_status(spec, error):
    """As containerd's kubelet has it, of a container with no image or with no such command."""
    status = {"name": spec["name"], "image": spec["image"], "restartCount": 0, "ready": False}
    if error:
        return status | {"imageID": "", "state": {"waiting": {"reason": "ErrImagePull", "message": error}}}
    return status | {"imageID": "sha256:0", "state": {"terminated": {"reason": "StartError", "exitCode": 128}}}
