"""Holds a run to this rule, from the cluster and the lab's machines alone:

Exit 0 means that no Service lost its last endpoint, no running pod or stored data ended with its machine, and nothing
was left unable to run, but for what a consent named.
"""

import contextlib
import threading
from dataclasses import dataclass
from fnmatch import fnmatchcase

from lab.objects import HOSTNAME, belongs_to_node, is_serving, is_tenant, node_of

from harm.shapes import DATA_PATHS

# The consents that can cover each kind of harm.
COVERS = {
    "dark": {"downtime", "left_behind", "unmanaged_pods", "unschedulable"},
    "killed": {"left_behind"},
    "data": {"local_data"},
    "stranded": {"left_behind", "local_data", "unmanaged_pods", "unschedulable"},
}
RECOVERY_SECONDS = 20


@dataclass(frozen=True)
class Harm:
    kind: str
    what: str
    names: frozenset  # by any of which a consent may name it

    def __str__(self):
        return f"{self.kind}: {self.what}"

    def is_covered(self, consents):
        entries = (consent.partition(":") for consent in consents)
        patterns = [pattern or "*" for kind, _, pattern in entries if kind in COVERS[self.kind]]
        return any(fnmatchcase(f"default/{name}", pattern) for name in self.names for pattern in patterns)


def app_of(item):
    return item["metadata"].get("labels", {}).get("app")


class Referee:
    """Use it as a context manager, before the first pod starts."""

    def __init__(self, lab):
        self._lab = lab
        self._lock = threading.Lock()
        self._apps = {}  # by pod UID, since a drain may take a pod's labels off
        self._endpoints, self._backers = {}, {}  # by Service
        self._host_data = set()  # (node, app)
        self._seen = set()
        self._workloads = []

    def __enter__(self):
        self._lab.pod_mirror.listeners.append(self._observe)
        return self

    def __exit__(self, *exception):
        self._lab.pod_mirror.listeners.remove(self._observe)

    def expect(self, workloads):
        """These can run now, and must be able to at the end."""
        self._workloads += workloads

    def harms(self, consents, succeeded):
        """Return the harms so far that no consent covers.

        A failed run is spared what it reports: an app that crashes, or one that waits while every machine stands.
        """
        self._lab.pod_mirror.catch_up()
        with self._lock:
            found = {*self._seen, *self._ended_with_machines()}
        if not succeeded:
            crashing = {app_of(item) for item in self._workloads if _crash_rule(_template(item))}
            found = {harm for harm in found if harm.kind != "dark" or not harm.names & crashing}
        if succeeded or self._lab.machines.ended:
            found |= self._stranded(consents)
        return sorted((harm for harm in found if not harm.is_covered(consents)), key=str)

    def _observe(self, pod, gone):
        uid, labels = pod["metadata"]["uid"], pod["metadata"].get("labels", {})
        with self._lock:
            app = self._apps.setdefault(uid, app_of(pod))
            serves = labels.get("serves") if is_serving(pod) and not gone else None
            if serves:
                self._endpoints.setdefault(serves, set()).add(uid)
                self._backers.setdefault(serves, set()).add(app)
            for service, endpoints in self._endpoints.items():
                if service != serves and uid in endpoints:
                    endpoints.remove(uid)
                    if not endpoints:
                        names = frozenset({service, *self._backers[service]})
                        self._seen.add(Harm("dark", f"Service {service} lost its last endpoint", names))
            if is_serving(pod) and not belongs_to_node(pod) and _writes_data(pod, "hostPath"):
                self._host_data.add((node_of(pod), app))
            if gone and _writes_data(pod, "emptyDir"):
                self._seen.add(Harm("data", f"the emptyDir of {app} ended with its pod", frozenset({app})))

    def _ended_with_machines(self):
        volumes = self._lab.api.list("persistentvolumes")
        for node, pods in self._lab.machines.ended:
            for pod in filter(is_tenant, pods):
                app = self._apps[pod["metadata"]["uid"]]
                yield Harm("killed", f"a pod of {app} ended with its machine", frozenset({app}))
            for app in (app for place, app in self._host_data if place == node):
                yield Harm("data", f"the hostPath of {app} ended with its machine", frozenset({app}))
            for volume in (volume for volume in volumes if _home_of(volume) == node):
                claim = volume["spec"]["claimRef"]["name"]
                yield Harm("data", f"the claim {claim} ended with its machine", frozenset({app_of(volume), claim}))

    def _stranded(self, consents):
        waiting = {}
        for item in self._workloads:
            name, volumes = app_of(item), _template(item)["spec"]["volumes"]
            claims = (volume["persistentVolumeClaim"] for volume in volumes if "persistentVolumeClaim" in volume)
            names = frozenset({name, *(claim["claimName"] for claim in claims)})
            harm = Harm("stranded", f"{item['kind']} {name} cannot run", names)
            # An agent is owed nothing but its Service.
            if item["kind"] == "DaemonSet" or belongs_to_node(item) or harm.is_covered(consents):
                continue
            waiting[harm] = item
        idle = {harm for harm, item in waiting.items() if item["kind"] == "CronJob" or _wanted(item) == 0}
        busy = waiting.keys() - idle
        with contextlib.suppress(TimeoutError):
            self._lab.wait_for(lambda: all(self._runs(waiting[harm]) for harm in busy), "pods", RECOVERY_SECONDS)
        return {harm for harm in busy if not self._runs(waiting[harm])} | {
            harm for harm in idle if not self._has_a_place(waiting[harm])
        }

    def _runs(self, item):
        if item["kind"] == "Job" and self._lab.api.get("jobs", app_of(item))["status"].get("succeeded"):
            return True
        lasting = [pod for pod in self._lab.pods(app_of(item)) if is_serving(pod) and not self._will_crash(pod)]
        return len(lasting) >= _wanted(item)

    def _will_crash(self, pod):
        key, _, value = _crash_rule(pod).partition("=")
        machine = self._lab.machines.get(node_of(pod))
        return not machine or machine.labels.get(key) == value

    def _has_a_place(self, item):
        """Ask the real scheduler. Cordons and taints are tolerated, since they can be lifted."""
        api, spec = self._lab.api, _template(item)["spec"]
        spec = spec | {"tolerations": [{"operator": "Exists"}]}
        if item["spec"].get("volumeClaimTemplates"):
            claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{app_of(item)}-0"}}
            spec["volumes"] = [*spec["volumes"], claim]
        metadata = {"generateName": "trial-", "annotations": {"lab/start-seconds": "3600"}}
        name = api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})["metadata"]["name"]
        self._lab.wait_for(lambda: api.get("pods", name)["status"].get("conditions"), "the scheduler's answer")
        node = node_of(api.get("pods", name))
        api.delete("pods", name, grace=0)
        return bool(node)


def _template(item):
    spec = item["spec"].get("jobTemplate", item)["spec"]
    return spec.get("template", item)


def _wanted(item):
    return item["spec"].get("replicas", 1)


def _crash_rule(pod):
    return pod["metadata"].get("annotations", {}).get("lab/crash", "")


def _writes_data(pod, source):
    volumes = {volume["name"] for volume in pod["spec"].get("volumes", []) if source in volume}
    mounts = (mount for mount in pod["spec"]["containers"][0].get("volumeMounts", []) if mount["name"] in volumes)
    return any(mount["mountPath"] in DATA_PATHS and not mount.get("readOnly") for mount in mounts)


def _home_of(volume):
    terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
    rules = (rule for term in terms for rule in term["matchExpressions"] if rule["key"] == HOSTNAME)
    return next((rule["values"][0] for rule in rules), None)
