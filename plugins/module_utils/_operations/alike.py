"""Saves a large cluster's plan the dry runs whose answer is known: built-in admission treats alike pods alike."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._kube import kinds
from .._kube.client import ApiError, KubeClient
from .._kube.snapshot import Snapshot
from .._values import Json, at, to_json

T = TypeVar("T", bound=Hashable)
A = TypeVar("A")

MANY = 200
"""Workloads. Up to here each is rehearsed, whatever the cluster's admission."""
_AT_ONCE = 8
_GROUP = "admissionregistration.k8s.io"
_UNJUDGED = ("affinity", "topologySpreadConstraints", "name", "image", "env", "envFrom", "command", "args")


def has_own_admission(kube: KubeClient, snapshot: Snapshot) -> bool:
    """Whether a webhook or a policy sees pods, and so could tell any two apart. True if that cannot be read."""
    rules = [rule for webhook in snapshot.webhooks for rule in webhook.get("rules") or ()]
    versions = [api.spec["version"] for api in snapshot.all(kinds.API_SERVICES) if api.spec.get("group") == _GROUP]
    for path in (f"{version}/{kind}admissionpolicies" for version in versions for kind in ("validating", "mutating")):
        try:
            policies = kube.items(f"/apis/{_GROUP}/{path}")
        except ApiError as error:
            if error.status != 404:
                return True
        else:
            rules += [rule for item in policies for rule in at(item, "spec.matchConstraints.resourceRules") or ()]
    return not versions or any(
        name.partition("/")[0] in ("pods", "*") for rule in rules for name in rule.get("resources") or ()
    )


def judged_part(template: Json) -> str:
    """What Pod Security, a LimitRange and the like look at."""

    def part(whole: Json) -> Json:
        return {key: value for key, value in whole.items() if key not in _UNJUDGED}

    spec = template["spec"]
    containers = {key: list(map(part, spec.get(key) or ())) for key in ("containers", "initContainers")}
    return to_json([at(template, "metadata.annotations"), part(spec) | containers])


def answers(items: Sequence[T], ask: Callable[[T], A], likeness: Callable[[T], Hashable], yes: object) -> dict[T, A]:
    """A yes holds for all that are alike. After any other answer, each is asked for itself."""

    def ask_all(some: Iterable[T]) -> dict[T, A]:
        with ThreadPoolExecutor(_AT_ONCE) as executor:
            return dict(zip(asked := list(some), executor.map(ask, asked), strict=True))

    firsts: dict[Hashable, T] = {}
    first_of = {item: firsts.setdefault(likeness(item), item) for item in items}
    found = ask_all(firsts.values())
    found |= ask_all(item for item, first in first_of.items() if item != first and found[first] != yes)
    return {item: found[item if item in found else first] for item, first in first_of.items()}
