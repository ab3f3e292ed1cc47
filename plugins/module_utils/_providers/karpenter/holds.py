"""Closes a NodePool to launches or to disruption. What that replaced is noted on the pool, in the same write."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._errors import InputError
from ..._kube.objects import PREFIX, KubeObject
from ..._typed import MALFORMED, typed
from ..._values import Json, at, merge_patch, put
from .spec import is_static

ANNOTATION = PREFIX + "held"
LAUNCHES, DISRUPTION = "limits", "disruption.budgets"
"""Neither is part of the template, so neither starts drift."""
_FORMAT = 1


@dataclass(frozen=True)
class Note:
    format: int = _FORMAT
    originals: Json = field(default_factory=dict)
    """By the field's path."""
    partner: str = ""
    """The other pool of its migration."""
    replicas: int | None = None
    """What a static pool is to have, once the chosen nodes have gone."""


def _closed(path: str, spec: Json) -> Any:
    """A static pool takes no limit but that on nodes, which older releases do not know."""
    return [{"nodes": "0"}] if path == DISRUPTION else {"nodes" if is_static(spec) else "cpu": "0"}


def _replaced(spec: Json, path: str, value: Any) -> Json:
    return put(put(spec, path, None), path, value)


class NodePool(KubeObject):
    @cached_property
    def note(self) -> Note:
        try:
            note = typed(Note, json.loads(self.annotations.get(ANNOTATION, "{}")))
        except MALFORMED:
            note = None
        if note is None or note.format != _FORMAT or not note.originals.keys() <= {LAUNCHES, DISRUPTION}:
            raise InputError(
                f"The annotation {ANNOTATION} of NodePool {self.name} is damaged, or a later release wrote it. Put the "
                "pool's limits and disruption budgets right by hand, and remove the annotation."
            )
        return note

    @cached_property
    def holds(self) -> set[str]:
        """A field that someone has set since is theirs again."""
        return {path for path in self.note.originals if at(self.spec, path) == _closed(path, self.spec)}

    @cached_property
    def own_spec(self) -> Json:
        """As its owner wrote it."""
        spec = self.spec
        for path in self.holds:
            spec = _replaced(spec, path, self.note.originals[path])
        return spec

    def patch_for(self, spec: Json, holds: Collection[str], **notes: Any) -> Json | None:
        """What gives it this spec under these holds; None if it has that."""
        note = replace(self.note, originals={path: at(spec, path) for path in holds}, **notes)
        for path in holds:
            spec = _replaced(spec, path, _closed(path, spec))
        if (spec, note) == (self.spec, self.note):
            return None
        annotations = {ANNOTATION: None if note == Note() else json.dumps(vars(note), sort_keys=True)}
        metadata = {"resourceVersion": self.version, "annotations": annotations}
        return {"metadata": metadata, "spec": merge_patch(self.spec, spec)}
