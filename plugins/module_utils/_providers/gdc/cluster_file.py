"""The configuration file that bmctl reads: a header, then Kubernetes objects."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from dataclasses import dataclass

from yaml.reader import Reader

from ..._errors import InputError
from ..._files import parse_yaml, read_file, replace_file
from ..._values import Json
from .yaml_edit import YamlText

WHAT = "cluster file"
MAX_BYTES = 1 << 20


def identity(document: object) -> tuple[str, str] | None:
    """Kind and name; None for the header."""
    if not isinstance(document, dict) or "kind" not in document:
        return None
    # Google's own example of a NetworkGatewayGroup has lost its `metadata`.
    metadata = document.get("metadata")
    return str(document["kind"]), str(metadata.get("name", "") if isinstance(metadata, dict) else "")


@dataclass(frozen=True)
class ClusterFile:
    path: str
    text: str
    documents: list[Json]
    encoding: str = "utf-8"
    mark: str = ""
    """The byte order mark, which is written back."""

    @property
    def data(self) -> bytes:
        return (self.mark + self.text).encode(self.encoding)

    @classmethod
    def read(cls, path: str) -> ClusterFile:
        data = read_file(path, WHAT)
        if len(data) > MAX_BYTES:
            raise InputError(f"The {WHAT} {path} is larger than the limit of 1 MiB. Check that it is the right file.")
        documents = parse_yaml(data, f"{WHAT} {path}")
        encoding = Reader(data).encoding
        whole = data.decode(encoding)
        text = whole.removeprefix("\ufeff")
        file = cls(path, text, documents, encoding, whole.removesuffix(text))
        names = [name for name in map(identity, file.documents) if name]
        for document in file.documents:
            if (name := identity(document)) and not (name[1] and isinstance(document.get("spec") or {}, dict)):
                raise InputError(f"A {name[0]} in the {WHAT} {path} lacks metadata.name or a proper spec. Repair it.")
            if name and names.count(name) > 1:
                raise InputError(f"The {WHAT} {path} has {name[0]} {name[1]} twice. Keep one.")
        return file

    def objects(self, kind: str) -> dict[str, Json]:
        return {name[1]: item for item in self.documents if (name := identity(item)) and name[0] == kind}

    def with_document(self, kind: str, name: str, document: Json | None) -> ClusterFile:
        """The file with that object added, changed or, for None, removed. No other line changes."""
        old = self.objects(kind).get(name)
        if old == document:
            return self
        editor, expected = YamlText(self.text), list(self.documents)
        if old is None:
            assert document
            text = editor.appended(document)
            expected.append(document)
        else:
            index = expected.index(old)
            text = editor.changed(index, old, document) if document else editor.removed(index)
            expected[index : index + 1] = [document] if document else []
        with contextlib.suppress(InputError):
            if parse_yaml(text, WHAT) == expected:
                return ClusterFile(self.path, text, expected, self.encoding, self.mark)
        raise InputError(
            f"{kind} {name} in the {WHAT} {self.path} cannot be edited without changing something else, as happens "
            "when it shares a YAML anchor or repeats a key. Write its fields out in full, once each."
        )

    def replace(self, original: ClusterFile) -> str:
        """Put this in the place of `original` in one step, and return the path of the backup."""
        target = os.path.realpath(self.path)
        if read_file(target, WHAT) != original.data:
            raise InputError(f"Someone has just edited the {WHAT} {self.path}. Run the same command again.")
        backup = f"{target}.{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.{uuid.uuid4().hex[:8]}.bak"
        try:
            replace_file(backup, original.data, like=target)
            replace_file(target, self.data, like=target)
        except OSError as error:
            raise InputError(
                f"Cannot write beside the {WHAT} {self.path}: {error.strerror}. The file is unchanged. "
                "Make its directory writable."
            ) from None
        return backup
