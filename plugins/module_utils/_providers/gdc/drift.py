"""What `bmctl update cluster` would change besides what was asked for: it applies the whole file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..._findings import Finding
from ..._values import Json, flattened, one_line
from .rules import within

Objects = Mapping[tuple[str, str], Json]

# The server sets none of these by default, so one that only the cluster has would be taken away.
_REVERTED = (
    "nodes",
    "labels",
    "taints",
    "kubeletConfig",
    "maintenanceBlocks",
    "bypassPreflightCheck",
    "addressPools",
)
_REVERTED_ANNOTATIONS = ("/prevent-deletion", "/custom-kubelet")


def drift(written: Objects, live: Objects, rides_along: bool) -> list[Finding]:
    """Both are by kind and name, and as they will be once the change that was asked for is made."""
    findings = []
    for kind, name in sorted(written.keys() | live.keys()):
        for cause in _differences(written.get((kind, name)), live.get((kind, name))):
            when = "bmctl would apply that too" if rides_along else "The next bmctl update will apply that"
            remedy = f"{when}. Make the file and the cluster agree; bmctl get config writes out what is live."
            verdict = "blocked" if rides_along else "warning"
            findings.append(Finding(verdict, "drift", f"{kind} {name}", cause, remedy, "drift"))  # type: ignore[arg-type]
    return findings


def _differences(written: Json | None, live: Json | None) -> Iterator[str]:
    if written is None or live is None:
        yield "It is in the cluster but not in the cluster file." if live else "It is only in the cluster file."
        return
    before, after = _leaves(live), _leaves(written)
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if not within(new, old) or (new is None and old and _is_reverted(path)):
            yield f"{path} is {_shown(new)} in the cluster file and {_shown(old)} in the cluster."


def _leaves(document: Json) -> Json:
    metadata = {key: document["metadata"].get(key) or {} for key in ("labels", "annotations")}
    leaves = flattened({"metadata": metadata, "spec": document.get("spec") or {}})
    return {
        path: sorted(value, key=_address) if path.endswith(".nodes") and isinstance(value, list) else value
        for path, value in leaves.items()
    }


def _address(entry: Any) -> str:
    return str(entry.get("address") if isinstance(entry, dict) else entry)


def _is_reverted(path: str) -> bool:
    if path.startswith("metadata."):
        return path.endswith(_REVERTED_ANNOTATIONS)
    return any(part in _REVERTED for part in path.split("."))


def _shown(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, dict) and "address" in item for item in value):
        return ", ".join(map(_address, value))
    return "unset" if value is None else one_line(value, 200)
