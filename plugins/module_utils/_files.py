"""Reads users' files within stated limits, and writes ours whole or not at all."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
from functools import partial
from typing import Any

from ._errors import InputError, MissingLibraryError

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
_CONTENT = re.compile(r"\n|: |^\{|^-----|^[^/:]{256}|^eyJ|^[A-Za-z0-9+][A-Za-z0-9+/ ]{80,}={0,2}$")


def is_path(source: object) -> bool:
    """Rather than a file's content: as it is, on one line, or in base64. A path is shown in messages."""
    if not isinstance(source, str):
        return False
    return not _CONTENT.search(source.strip()) or os.path.exists(source)


def read_file(path: str, what: str) -> bytes:
    if not is_path(path):
        raise InputError(f"The {what} is given as content, where a path is needed. Give the path of its file.")
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"The {what} {path} is larger than the limit of {MAX_BYTES >> 20} MiB. Check the path.")
    return data


def file_stem(name: str) -> str:
    """A host's or a pool's name may hold anything, and two must not share a file."""
    plain = re.sub(r"[^A-Za-z0-9._-]|^\.", "_", name)[:100]
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def replace_file(path: str, data: bytes, like: str | None = None) -> None:
    """`like` is a file whose mode and owner it gets."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    unfinished = f"{path}.{os.getpid()}.tmp"
    try:
        with open(unfinished, "wb", opener=partial(os.open, mode=0o600 if like else 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if like:
            shutil.copymode(like, unfinished)
            with contextlib.suppress(OSError):  # Only root may give a file away.
                os.chown(unfinished, os.stat(like).st_uid, os.stat(like).st_gid)
        os.replace(unfinished, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(unfinished)


def parse_yaml(source: str | bytes, what: str) -> list[Any]:
    """Every document. Errors give a line number but never quote the line, which may hold a secret."""
    try:
        import yaml
    except ImportError:
        raise MissingLibraryError("PyYAML") from None
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        data = source.encode() if isinstance(source, str) else source
        _check_shape(yaml.parse(data, loader), what)
        return [document for document in yaml.load_all(data, loader) if document is not None]
    except yaml.reader.ReaderError:
        raise InputError(f"The {what} is not UTF-8 text, or holds a control character. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"The {what} is not valid YAML{where}. Look for a tab, a non-breaking space or a Markdown fence there, "
            "or fetch it again."
        ) from None


def _check_shape(events: Any, what: str) -> None:
    """Measure depth, and size with aliases expanded, before anything is built."""
    import yaml

    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in events:
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored[event.anchor] = MAX_VALUES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchored[anchor] = values - start
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            raise InputError(
                f"The {what} is past the limits of {MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values. "
                "Check that it is the right file."
            )
