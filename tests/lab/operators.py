"""Stand-ins for operators and the apps that they run. In each, a pod is Ready some time before it has caught up."""

import json
import time
from collections import namedtuple

from lab import manifests
from lab.api import ApiError, unless_gone
from lab.custom_owner import define
from lab.objects import is_serving, is_terminating, merged, node_of
from lab.waiting import Worker

TICK_SECONDS = 0.2
Departure = namedtuple("Departure", "pod led safe")


def _name(pod):
    return pod["metadata"]["name"]


class Operator:
    """A context manager. `departures` has each pod that was told to stop, and whether the app could spare it."""

    resource = None  # group, kind, plural, version
    sync_seconds = 2
    leader = None

    def __init__(self, lab, name, size=3):
        self._lab, self._api, self.name, self.size = lab, lab.api, name, size
        self.departures, self.hand_overs = [], 0
        self._ready_at, self._gone, self._status = {}, set(), None

    def __enter__(self):
        if self.resource:
            group, kind, plural, version = self.resource
            if not self._api.find("customresourcedefinitions", f"{plural}.{group}"):
                define(self._lab, *self.resource)
            head = {"apiVersion": f"{group}/{version}", "kind": kind}
            made = self._api.create(head | {"metadata": {"name": self.name}, "spec": {"instances": self.size}})
            self._owner = head | {"name": self.name, "uid": made["metadata"]["uid"], "controller": True}
        self._lab.apply(*self.manifests(), wait=False)
        self._lab.pod_mirror.listeners.append(self._pod_changed)
        self._worker = Worker(self.name, self._lab.errors)
        self._worker.soon(self._tick)
        return self

    def __exit__(self, *exception):
        self._worker.stop()
        self._lab.pod_mirror.listeners.remove(self._pod_changed)

    def manifests(self):
        return []

    def pods(self):
        return {_name(pod): pod for pod in self._lab.pod_mirror.all() if self._is_own(pod)}

    def in_sync(self):
        return {name for name, pod in self.pods().items() if is_serving(pod) and self.has_caught_up(pod)}

    def has_caught_up(self, pod):
        return time.monotonic() > self._ready_at.get(pod["metadata"]["uid"], float("inf")) + self.sync_seconds

    def is_whole(self):
        return len(self.in_sync()) == self.size

    def can_spare(self, name):
        return len(self.in_sync() - {name}) == self.size - 1

    def _is_own(self, pod):
        return pod["metadata"].get("labels", {}).get("operated") == self.name

    def _pod_changed(self, pod, gone):
        uid = pod["metadata"]["uid"]
        if not self._is_own(pod):
            return
        if is_serving(pod):
            self._ready_at.setdefault(uid, time.monotonic())
        elif (gone or is_terminating(pod)) and uid not in self._gone:
            self._gone.add(uid)
            self.departures.append(Departure(_name(pod), _name(pod) == self.leader, self.can_spare(_name(pod))))

    def _tick(self):
        self.reconcile()
        self._worker.later(TICK_SECONDS, self._tick)

    def _statefulset(self, name, size, labels, **options):
        spec = {"updateStrategy": {"type": "OnDelete"}}
        return manifests.statefulset(name, size, labels=labels | {"operated": self.name}, spec=spec, **options)

    def _budget(self, name, labels, **limits):
        made = manifests.budget(name, spec={"selector": {"matchLabels": {"app": None, **labels}}}, **limits)
        return merged(made, {"metadata": {"ownerReferences": [self._owner]}})

    def _own_pods(self, names, labels):
        """For an operator that makes its pods itself."""
        for name in set(names) - self.pods().keys():
            pod = manifests.pod(name, labels=labels | {"app": self.name, "operated": self.name})
            try:
                self._api.create(merged(pod, {"metadata": {"ownerReferences": [self._owner]}}))
            except ApiError as error:
                if error.status != 409:
                    raise

    def _mark(self, pod, **metadata):
        if merged(pod["metadata"], metadata) != pod["metadata"] and not is_terminating(pod):
            unless_gone(self._api.patch, "pods", _name(pod), {"metadata": metadata})

    def _report(self, **status):
        if status != self._status:
            self._status = status
            self._api.patch(self.resource[2], self.name, {"status": status})

    def _is_cordoned(self, pod):
        return node_of(pod) in self._lab.cordoned()

    def _hand_over(self, heir):
        self.leader = heir
        self.hand_overs += 1


class CloudNativePG(Operator):
    """Leaves a cordoned node for any replica on an open one, unless one shares it. Its pods stay Ready meanwhile."""

    resource = ("postgresql.cnpg.io", "Cluster", "clusters", "v1")

    def __init__(self, lab, name, budgets=True):
        super().__init__(lab, name)
        self._has_budgets = budgets
        self.leader = self._current = f"{name}-3"
        self._switched_at = 0

    def manifests(self):
        own = {"cnpg.io/cluster": self.name}
        names = {"primary": f"{self.name}-primary", "replica": self.name}
        budgets = [
            self._budget(name, own | {"cnpg.io/instanceRole": role}, min_available=1) for role, name in names.items()
        ]
        return budgets if self._has_budgets else []

    def can_spare(self, name):
        return super().can_spare(name) and self._current == self.leader

    def reconcile(self):
        self._own_pods([f"{self.name}-{number}" for number in (1, 2, 3)], {"cnpg.io/cluster": self.name})
        pods, is_whole = self.pods(), self.is_whole()
        if is_whole and self._current == self.leader and (heirs := self._heirs(pods)):
            self._hand_over(min(heirs))
            self._switched_at = time.monotonic()
        if time.monotonic() > self._switched_at + self.sync_seconds:
            self._current = self.leader
        phase = "Cluster in healthy state" if is_whole else "Waiting for the instances to become active"
        self._report(
            phase=phase if self._current == self.leader else "Switchover in progress",
            readyInstances=sum(map(is_serving, pods.values())) or None,
            currentPrimary=self._current,
            targetPrimary=self.leader,
        )
        for name, pod in pods.items():
            self._mark(pod, labels={"cnpg.io/instanceRole": "primary" if name == self.leader else "replica"})

    def _heirs(self, pods):
        cordoned, nodes = self._lab.cordoned(), {name: node_of(pod) for name, pod in pods.items()}
        primarys = nodes.pop(self.leader, None)
        must_leave = primarys in cordoned and primarys not in nodes.values()
        return [name for name, node in nodes.items() if must_leave and node not in cordoned]


class Patroni(Operator):
    """No operator: the replica that is left takes over when the leader stops."""

    role_label = "role"

    def manifests(self):
        self.leader = f"{self.name}-{self.size - 1}"
        return [self._statefulset(self.name, self.size, {"cluster-name": self.name}, probe=False)]

    def reconcile(self):
        pods, synced = self.pods(), self.in_sync()
        if self.departures and self.leader not in synced and synced:
            self._hand_over(min(synced))
        for name, pod in pods.items():
            role = "master" if name == self.leader else "replica"
            status = {"conn_url": "postgres://", "state": "running", "role": role, "timeline": 1}
            status["xlog_location"] = 1 << 30 if name in synced or name == self.leader else 0
            if is_serving(pod):
                self._mark(pod, labels={self.role_label: role}, annotations={"status": json.dumps(status)})


class Zalando(Patroni):
    """At the master's cordon it deletes its chosen replica, whatever else is down. Its status always says Running."""

    resource = ("acid.zalan.do", "postgresql", "postgresqls", "v1")
    role_label = "spilo-role"
    _heir = _cordoned_at = None

    def manifests(self):
        master = {"cluster-name": self.name, "spilo-role": "master"}
        return [*super().manifests(), self._budget(f"postgres-{self.name}-pdb", master, min_available=1)]

    def reconcile(self):
        super().reconcile()
        self._report(PostgresClusterStatus="Running")
        pods = self.pods()
        if self._heir is None and self.leader in pods and self._is_cordoned(pods[self.leader]):
            self._cordoned_at = self._cordoned_at or time.monotonic()
            if time.monotonic() > self._cordoned_at + 1:  # It first asks Patroni for a candidate.
                self._heir = min(pods.keys() - {self.leader})
                self._api.delete("pods", self._heir)
        elif self.departures and self._heir in self.in_sync() - {self.leader}:
            self._hand_over(self._heir)


class Strimzi(Operator):
    """Its budget and its status know nothing of replicas in sync. Only its own rolling restart looks at those."""

    resource = ("kafka.strimzi.io", "Kafka", "kafkas", "v1beta2")

    def manifests(self):
        return [self._budget(f"{self.name}-kafka", {"strimzi.io/cluster": self.name}, min_available=self.size - 1)]

    def reconcile(self):
        labels = {"strimzi.io/cluster": self.name, "strimzi.io/kind": "Kafka", "strimzi.io/name": f"{self.name}-kafka"}
        self._own_pods([f"{self.name}-{number}" for number in range(self.size)], labels)
        self._report(conditions=[{"type": "Ready", "status": "True"}])
        for name, pod in self.pods().items():
            if "strimzi.io/manual-rolling-update" in pod["metadata"].get("annotations", {}) and self.is_whole():
                self._api.delete("pods", name, uid=pod["metadata"]["uid"])
                return


class Eck(Operator):
    """Two node sets of one cluster. The health that it shows is that of some seconds ago."""

    resource = ("elasticsearch.k8s.elastic.co", "Elasticsearch", "elasticsearches", "v1")
    sync_seconds = 4
    stale_seconds = 3

    def manifests(self):
        self._history = []
        own = {"elasticsearch.k8s.elastic.co/cluster-name": self.name}
        http = manifests.service(f"{self.name}-es-http", spec={"selector": {"app": None, **own}})
        return [http, *(self._statefulset(f"{self.name}-es-{number}", 1, own) for number in range(self.size))]

    def reconcile(self):
        self._history.append((time.monotonic(), "green" if self.is_whole() else "yellow"))
        seen = [health for moment, health in self._history if moment < time.monotonic() - self.stale_seconds]
        self._report(health=seen[-1] if seen else "unknown")


class RabbitMQ(Operator):
    """No budget, and its conditions follow the pods' readiness. Only `quorumStatus` knows of the queues."""

    resource = ("rabbitmq.com", "RabbitmqCluster", "rabbitmqclusters", "v1beta1")
    sync_seconds = 13

    def manifests(self):
        labels = {"name": self.name, "component": "rabbitmq", "part-of": "rabbitmq"}
        labels = {f"app.kubernetes.io/{key}": value for key, value in labels.items()}
        return [self._statefulset(f"{self.name}-server", self.size, labels)]

    def reconcile(self):
        ready = sum(map(is_serving, self.pods().values()))
        truths = {"AllReplicasReady": ready == self.size, "ClusterAvailable": ready > 0}
        self._report(
            conditions=[{"type": kind, "status": str(truth)} for kind, truth in truths.items()],
            quorumStatus="ok" if self.is_whole() else f"quorum-critical: {', '.join(sorted(self.in_sync()))}",
        )


class Vault(Operator):
    """A new pod is sealed until `unseal`, and Ready all the same, as with a probe that has `sealedcode=204`."""

    def manifests(self):
        self.leader, self._unsealed = f"{self.name}-{self.size - 1}", set()
        return [self._statefulset(self.name, self.size, {"app.kubernetes.io/name": "vault", "component": "server"})]

    def unseal(self, name):
        self._unsealed.add(self.pods()[name]["metadata"]["uid"])

    def has_caught_up(self, pod):
        return not self.departures or pod["metadata"]["uid"] in self._unsealed

    def reconcile(self):
        unsealed = self.in_sync()
        if not self.departures:
            self._unsealed.update(pod["metadata"]["uid"] for pod in self.pods().values())
        elif self.leader not in unsealed and unsealed:
            self._hand_over(min(unsealed))
        for name, pod in self.pods().items():
            truths = {"vault-active": name == self.leader, "vault-sealed": not self.has_caught_up(pod)}
            self._mark(pod, labels={key: json.dumps(truth) for key, truth in truths.items()})
