"""ResourceQuota: room for a successor beside the old pod, or at least in its place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .._findings import Finding
from .._kube import kinds
from .._kube.objects import KubeObject, Pod
from .._kube.quantities import ONE, Resources, amounts, format_amount, pod_resources
from .._kube.selectors import expression_matches
from .._kube.snapshot import Snapshot, WorkloadId
from .._values import Json
from .movers import Mover

_MUST_BE_SET = {"cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}


def _charge(spec: Json) -> Resources:
    requests, limits = pod_resources(spec), pod_resources(spec, "limits")
    prefixed = {f"requests.{name}": amount for name, amount in requests.items()}
    prefixed |= {f"limits.{name}": amount for name, amount in limits.items()}
    return {**requests, **prefixed, "pods": ONE, "count/pods": ONE}


def _sets(spec: Json, name: str) -> bool:
    """Whether every container states that amount, even as zero. A limit serves as a request."""
    prefix, _sep, resource = name.rpartition(".")
    fields = ("limits",) if prefix == "limits" else ("requests", "limits")
    return bool(spec.get("resources")) or all(
        any(resource in ((container.get("resources") or {}).get(field) or ()) for field in fields)
        for container in (*(spec.get("initContainers") or ()), *spec["containers"])
    )


def _covers(quota: KubeObject, spec: Json) -> bool:
    scopes = [{"scopeName": name, "operator": "Exists"} for name in quota.spec.get("scopes") or ()]
    scopes += (quota.spec.get("scopeSelector") or {}).get("matchExpressions") or []
    if not scopes:
        return True
    holds = {
        "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
        "NotBestEffort" if {"cpu", "memory"} & pod_resources(spec).keys() else "BestEffort": "",
        **({"PriorityClass": spec["priorityClassName"]} if spec.get("priorityClassName") else {}),
    }
    return all(expression_matches({**scope, "key": scope["scopeName"]}, holds) for scope in scopes)


class Quotas:
    def __init__(self, snapshot: Snapshot) -> None:
        self._room: dict[str, dict[KubeObject, Counter[str]]] = defaultdict(dict)
        for quota in snapshot.all(kinds.QUOTAS):
            used, hard = amounts(quota.status.get("used")), amounts(quota.spec.get("hard"))
            self._room[quota.namespace][quota] = Counter({name: hard[name] - used.get(name, 0) for name in hard})
        for pod in snapshot.all(kinds.PODS) if self._room else ():
            if (pod.terminating or self._has_successor(pod, snapshot)) and not pod.finished:  # Its share comes back.
                for quota, room in self._room.get(pod.namespace, {}).items():
                    if _covers(quota, pod.spec):
                        room.update({name: amount for name, amount in _charge(pod.spec).items() if name in room})

    @staticmethod
    def _has_successor(pod: Pod, snapshot: Snapshot) -> bool:
        workload = snapshot.workloads.get(snapshot.owner_of(pod)[0]) if pod.detachment else None
        return workload is not None and len(workload.pods) > workload.desired

    def _short(self, mover: Mover, freed: Resources) -> str:
        spec = mover.new[0].spec
        for quota, room in self._room.get(mover.new[0].namespace, {}).items():
            if _covers(quota, spec):
                for name, amount in _charge(spec).items():
                    if name in room and amount > (left := room[name] + freed.get(name, 0)):
                        needs, has = format_amount(name, amount), format_amount(name, max(left, 0))
                        return f"ResourceQuota {quota.key} has {has} {name} left, and a new pod needs {needs}"
        return ""

    def no_surge(self, movers: Sequence[Mover]) -> dict[WorkloadId, str]:
        return {mover.classified.workload.id: reason for mover in movers if (reason := self._short(mover, {}))}

    def findings(self, movers: Sequence[Mover], snapshot: Snapshot) -> Iterator[Finding]:
        defaulting = {item.namespace for item in snapshot.all(kinds.LIMIT_RANGES)}
        for mover in movers:
            identity, spec = mover.classified.workload.id, mover.new[0].spec
            if identity.namespace not in self._room:
                continue
            consent = f"unschedulable:{identity.key}"
            if reason := self._short(mover, _charge(mover.old[0].spec)):
                cause = f"Even with the old pod gone, {reason}."
                yield Finding("blocked", "quota", str(identity), cause, "Raise the quota.", consent)
            for quota, room in self._room[identity.namespace].items():
                unset = sorted(name for name in _MUST_BE_SET & room.keys() if not _sets(spec, name))
                if unset and _covers(quota, spec) and identity.namespace not in defaulting:
                    cause = f"ResourceQuota {quota.key} refuses new pods that set no {unset[0]}."
                    yield Finding("blocked", "quota", str(identity), cause, "Set it in the pod template.", consent)
