"""A pod that makes a kubelet pull images, and can run nothing of them: its command cannot exist."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._kube import kinds
from .._kube.client import ApiError, KubeClient
from .._kube.objects import NO_COMMAND, PULLER_LABEL, KubeObject, Pod
from .._kube.quantities import amounts, quantity
from .._kube.snapshot import Snapshot
from .._values import Json, at, one_line, some
from .eviction import evict

LIFETIME = 1800
"""After which its kubelet ends it, whatever has become of the run."""
_NOBODY = 65534
_LEAST = {"cpu": "10m", "memory": "32Mi"}
# A kubelet gets to these only once it has the image.
_AFTER_THE_PULL = (
    *("CreateContainerConfigError", "CreateContainerError", "RunContainerError"),
    *("StartError", "ContainerCannotRun"),
)
_FOR_GOOD = ("InvalidImageName", "ErrImageNeverPull")
_FAILURES = (*_FOR_GOOD, "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed")
_NO_SUCH_IMAGE = re.compile(
    "code = NotFound|: not found$|manifest unknown|no match for platform|no matching manifest|no image found in"
)


@dataclass(frozen=True)
class Progress:
    pulled: bool = False
    failure: str = ""
    is_final: bool = False
    """No further attempt can mend the failure."""


def puller_pod(
    node: str, images: Sequence[tuple[str, str]], like: Json, owners: Sequence[Pod], limits: Iterable[KubeObject]
) -> Json:
    """`images` are names with their pull policies. It ends with its `owners`, the pods that it pulls for."""
    size = _least_size(limits)
    containers = [
        {
            "name": _container(index),
            "image": image,
            "imagePullPolicy": policy,
            "command": NO_COMMAND,
            "resources": {"requests": size, "limits": size},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
        }
        for index, (image, policy) in enumerate(images)
    ]
    # OpenShift admits only the namespace's own range of users.
    user = at(like["containers"][0], "securityContext.runAsUser") or at(like, "securityContext.runAsUser") or _NOBODY
    metadata = {
        "name": f"nodepool-pull-{secrets.token_hex(5)}",
        "namespace": owners[0].namespace,
        "labels": {PULLER_LABEL: "true", "sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"},
        "annotations": {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid} for pod in owners],
    }
    spec = {
        **{key: like.get(key) for key in ("serviceAccountName", "imagePullSecrets", "tolerations")},
        "nodeName": node,  # The scheduler could preempt a pod for it.
        "containers": containers,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LIFETIME,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": user, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _container(index: int) -> str:
    return f"image-{index}"


def _least_size(limits: Iterable[KubeObject]) -> dict[str, str]:
    """A quota wants the amounts stated, and charges nothing for zero. A LimitRange may refuse zero."""
    rules = [rule for item in limits for rule in item.spec.get("limits") or () if rule["type"] in ("Container", "Pod")]
    size = dict.fromkeys(_LEAST, "0")
    for name, least in _LEAST.items():
        asked = [amounts(rule.get("min")).get(name, 0) for rule in rules]
        if any(asked) or any(name in (rule.get("maxLimitRequestRatio") or ()) for rule in rules):
            size[name] = f"{max(*asked, quantity(least))}m"
    return size


def progress(puller: Pod, index: int) -> Progress:
    """Of its image with that index."""
    status = next((item for item in puller.container_statuses if item["name"] == _container(index)), {})
    state = at(status, "state.waiting") or at(status, "state.terminated") or {}
    reason, message = state.get("reason"), one_line(state.get("message", ""))
    if status.get("imageID") or reason in _AFTER_THE_PULL:
        return Progress(pulled=True)
    if reason in _FAILURES:
        return Progress(False, message or reason, reason in _FOR_GOOD or bool(_NO_SUCH_IMAGE.search(message)))
    return Progress()


def pullers(snapshot: Snapshot) -> list[Pod]:
    return [pod for pod in snapshot.all(kinds.PODS) if pod.is_puller and not pod.terminating]


def sweep_pullers(kube: KubeClient) -> None:
    """After a kill. One attempt, since the lock is no longer renewed."""
    query = {"labelSelector": PULLER_LABEL, "resourceVersion": "0"}
    found = map(Pod, kube.request("GET", kinds.PODS.path, query=query, retry=False).get("items") or ())
    remove_pullers(kube, [pod for pod in found if pod.is_puller])


def remove_pullers(kube: KubeClient, pods: Iterable[Pod]) -> None:
    """By eviction, which needs no further right. No budget applies to a pod that has never run."""
    left = []
    for pod in pods:
        try:
            evict(kube, pod)
        except ApiError as error:
            left += [pod.key] * (error.status not in (404, 409))
    if left:
        kube.run.warn(
            f"Could not remove {some(left)}, which only pulled images. "
            f"Run: kubectl delete pods --all-namespaces --selector {PULLER_LABEL}"
        )
