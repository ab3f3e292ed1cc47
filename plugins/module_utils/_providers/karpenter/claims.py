"""NodeClaims: which pool owns one, and how to make one that Karpenter takes for its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..._kube.objects import TYPE_LABEL, KubeObject
from ..._kube.quantities import ONE, amounts, format_amount
from ..._values import Json, at, one_line
from .registration import POOL_LABEL
from .shapes import Shape
from .spec import NODE_CLASS, requirements

API_VERSION = "karpenter.sh/v1"
HASHES = ("karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version")
"""Without them, a claim would never drift when its pool's template changes."""


class NodeClaim(KubeObject):
    @property
    def owner(self) -> str | None:
        owners = self.metadata.get("ownerReferences") or ()
        return next((str(item["name"]) for item in owners if item["kind"] == "NodePool"), None)

    @property
    def pool(self) -> str | None:
        """The one whose deletion ends it; None for a claim that stands alone."""
        return self.owner or self.labels.get(POOL_LABEL)

    @property
    def provider_id(self) -> str:
        return str(self.status.get("providerID", ""))

    @property
    def obstacle(self) -> str:
        """What it waits for; empty once it can take pods."""
        stage = next((name for name in ("Launched", "Registered", "Initialized") if not self.is_true(name)), "")
        said = one_line(self.condition(stage).get("message", ""), 300)
        return stage and f"{self.name} is not {stage.lower()}" + (f": {said}" if said else "")


def class_label(spec: Json) -> dict[str, str]:
    reference = at(spec, NODE_CLASS)
    return {f"{reference['group']}/{reference['kind'].lower()}": reference["name"]}


def claim_body(name: str, pool: KubeObject, shape: Shape) -> Json:
    template = pool.spec["template"]
    metadata = template.get("metadata") or {}
    # A demand for several values cannot be met where one is chosen.
    rules = [
        {key: value for key, value in item.items() if key != "minValues" or TYPE_LABEL not in shape.pins}
        for item in requirements(pool.spec)
        if item["key"] not in shape.pins
    ]
    rules += [{"key": key, "operator": "In", "values": [value]} for key, value in shape.pins.items()]
    return {
        "apiVersion": API_VERSION,
        "kind": "NodeClaim",
        "metadata": {
            "name": name,
            "labels": {**metadata.get("labels", {}), **shape.custom, **class_label(pool.spec), POOL_LABEL: pool.name},
            "annotations": {**metadata.get("annotations", {}), **{key: pool.annotations[key] for key in HASHES}},
            "ownerReferences": [{"apiVersion": API_VERSION, "kind": "NodePool", "name": pool.name, "uid": pool.uid}],
        },
        "spec": {**template["spec"], "requirements": rules, "resources": {"requests": shape.requests}},
    }


def over_limits(limits: Json, own: Sequence[NodeClaim], coming: Sequence[Shape]) -> str:
    """Karpenter holds only its own launches to a pool's limits. A machine of unknown size counts as one core."""
    total = Counter({"nodes": (len(own) + len(coming)) * ONE})
    for claim in own:
        total.update(amounts(claim.status.get("capacity")))
    for shape in coming:
        total.update(amounts(shape.model.status.get("capacity") if shape.model else {"cpu": "1", **shape.requests}))
    over = (name for name, limit in amounts(limits).items() if total[name] > limit)
    return next(
        (f"at least {format_amount(name, total[name])} ({name}), and its limit is {limits[name]}" for name in over), ""
    )
