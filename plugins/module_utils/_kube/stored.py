"""JSON objects in ConfigMaps. One holds 1 MiB, so a bulky field goes, compressed, into further ones: its parts."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import zlib
from collections.abc import Collection

from .._errors import InputError
from .._values import Json
from .client import ApiError, KubeClient, segment
from .objects import PREFIX

PART_OF = PREFIX + "part-of"
_PARTS = PREFIX + "parts"
_BULKY = 64 * 1024
_PART_BYTES = 700_000
_MOST_BYTES = 256 * 1024 * 1024
_READ_ATTEMPTS = 3


class UnreadableError(InputError):
    """Stored state that is damaged, or of a later release."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}, so nothing was changed. {remedy}")
        self.in_brief = f"{problem}. {remedy}"


def config_maps(namespace: str) -> str:
    return f"/api/v1/namespaces/{segment(namespace)}/configmaps"


def store(kube: KubeClient, namespace: str, body: Json, exists: bool, attempts: int = 3) -> Json:
    """`exists` may be wrong: the reply to a create can be lost, and anyone can delete the object."""
    path = config_maps(namespace)
    try:
        return kube.patch(f"{path}/{body['metadata']['name']}", body) if exists else kube.create(path, body)
    except ApiError as error:
        if attempts == 1 or error.status != (404 if exists else 409):
            raise
    return store(kube, namespace, body, not exists, attempts - 1)


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, default=vars)


def fields_of(config_map: Json, key: str, latest_format: int, what: str) -> Json:
    """The object that `Store.read` found, with its `format`. Damage raises one of MALFORMED."""
    stored = json.loads(config_map["data"][key], parse_constant=int)  # NaN is damage.
    if stored["format"] > latest_format:
        raise UnreadableError(
            f"{what} has format {stored['format']}, and this release reads up to {latest_format}",
            "Upgrade the bluegreen.nodepool collection to go on.",
        )
    if stored["format"] not in range(1, latest_format + 1):
        raise ValueError
    for name, parts in stored.pop("parts", {}).items():
        packed = b"".join(base64.b64decode(config_map["parts"][part]["binaryData"]["gzip"]) for part in parts)
        try:
            stored[name] = json.loads(zlib.decompressobj(wbits=31).decompress(packed, _MOST_BYTES), parse_constant=int)
        except zlib.error:
            raise ValueError from None
    return dict(stored)


def _part_names(config_map: Json) -> set[str]:
    return set((config_map.get("metadata", {}).get("annotations") or {}).get(_PARTS, "").split())


class Store:
    """Parts are named by their content and written first, so a reader never sees half of a change."""

    def __init__(self, kube: KubeClient, namespace: str, key: str) -> None:
        self._kube, self._key = kube, key
        self._namespace, self._path = namespace, config_maps(namespace)
        self._parts: dict[str, set[str]] = {}
        """Of each ConfigMap that is known to exist."""
        self._stored: dict[str, dict[str, str]] = {}

    def read(self, **selector: str) -> list[Json]:
        """The ConfigMaps, for `fields_of`."""
        for _attempt in range(_READ_ATTEMPTS):  # A reader without the lock may meet a writer between its two lists.
            found = self._kube.items(self._path, **selector)
            wanted = set().union(*map(_part_names, found))
            listed = self._kube.items(self._path, labelSelector=PART_OF) if wanted else []
            parts = {item["metadata"]["name"]: item for item in listed}
            if wanted <= parts.keys():
                break
        self._parts = {item["metadata"]["name"]: _part_names(item) for item in found}
        return [{**item, "parts": parts} for item in found]

    def note(self, name: str, fields: Json) -> None:
        """What was read, as this release would write it, so that an older format alone causes no write."""
        self._stored[name] = {field: _text(value) for field, value in fields.items()}

    def write(self, name: str, fields: Json, labels: Json) -> None:
        """Only under the lock. Writes nothing if nothing has changed."""
        texts = {field: _text(value) for field, value in fields.items()}
        if self._stored.get(name) == texts:
            return
        parts = {field: self._write_parts(name, text) for field, text in texts.items() if len(text) > _BULKY}
        inline = {field: value for field, value in fields.items() if field not in parts}
        kept = {part for names in parts.values() for part in names}
        metadata: Json = {"name": name, "labels": labels}
        if has_new_parts := kept != self._parts.get(name, set()):
            metadata["annotations"] = {_PARTS: " ".join(sorted(kept))}
        body = {"metadata": metadata, "data": {self._key: _text({**inline, "parts": parts} if parts else inline)}}
        owner = store(self._kube, self._namespace, body, exists=name in self._parts)
        self._parts[name], self._stored[name] = kept, texts
        if has_new_parts:
            self._tidy(name, owner["metadata"]["uid"], kept)

    def _write_parts(self, name: str, text: str) -> list[str]:
        stem = f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        if known := sorted(part for part in self._parts.get(name, ()) if part.startswith(stem)):
            return known
        packed, names = gzip.compress(text.encode(), 3, mtime=0), []
        for number, start in enumerate(range(0, len(packed), _PART_BYTES)):
            names.append(f"{stem}-{number:03}")
            data = {"gzip": base64.b64encode(packed[start : start + _PART_BYTES]).decode()}
            store(
                self._kube,
                self._namespace,
                {"metadata": {"name": names[-1], "labels": {PART_OF: name}}, "binaryData": data},
                exists=False,
            )
        return names

    def _tidy(self, name: str, uid: str, kept: Collection[str]) -> None:
        """Parts go when they are superseded, and with their owner when someone deletes that."""
        owners = [{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}]
        for item in self._kube.items(self._path, labelSelector=f"{PART_OF}={name}"):
            path = f"{self._path}/{item['metadata']['name']}"
            if item["metadata"]["name"] not in kept:
                self._kube.delete(path)
            elif item["metadata"].get("ownerReferences") != owners:
                self._kube.patch(path, {"metadata": {"ownerReferences": owners}})
