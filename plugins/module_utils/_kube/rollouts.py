"""An Argo Rollout, seen as a Deployment would be. Its ReplicaSets say most of that, so a hold need not read it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._values import at
from .objects import ROLLOUT, Controller, KubeObject

API_VERSION = "argoproj.io/v1alpha1"
PHASES = ("Healthy", "Progressing", "Paused", "Degraded")


def is_rollout(reference: Mapping[str, Any] | None) -> bool:
    return bool(reference and reference["kind"] == ROLLOUT and reference["apiVersion"].startswith("argoproj.io/"))


def as_controller(active: Sequence[Controller], rollout: KubeObject | None) -> Controller:
    """It wants what its ReplicaSets want together: in a release, that is more than its own `replicas`."""
    newest = max(active, key=lambda item: item.created)
    assert newest.controller
    surge = at(rollout.spec, "strategy.canary.maxSurge") if rollout else None
    if len(active) > 1 and surge not in (0, "0", "0%"):
        surge = 1  # Or one revision's successor could be taken for another's.
    metadata = {
        "name": newest.controller["name"],
        "namespace": newest.namespace,
        "uid": newest.controller["uid"],
        "annotations": (rollout or newest).annotations,
    }
    spec = {
        "replicas": sum(item.replicas for item in active),
        "template": newest.template,
        "minReadySeconds": max(item.spec.get("minReadySeconds", 0) for item in active),
        "strategy": {"rollingUpdate": {} if surge is None else {"maxSurge": surge}},
    }
    return Controller({"kind": ROLLOUT, "metadata": metadata, "spec": spec})


def is_releasing(rollout: KubeObject, revisions: int) -> bool:
    """A pause may last for days, and is not waited out. One revision is Progressing whenever it lacks a pod."""
    observed = str(rollout.status.get("observedGeneration", ""))  # A string, and in old releases a hash.
    is_behind = observed.isdecimal() and int(observed) < rollout.metadata.get("generation", 0)
    return is_behind or (revisions > 1 and rollout.status.get("phase") == "Progressing")
