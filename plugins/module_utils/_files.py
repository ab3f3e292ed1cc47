"""Reads users' files within stated limits, and writes ours whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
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


def read_text(path: str, what: str) -> str:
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
    # PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from None


def replace_file(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    unfinished = f"{path}.{os.getpid()}.tmp"
    try:
        with open(unfinished, "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
        os.replace(unfinished, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(unfinished)


def parse_yaml(text: str, what: str) -> list[Any]:
    """Every document of `text`. Errors give a line number but never quote the line, which may hold a secret."""
    try:
        import yaml
    except ImportError:
        raise MissingLibraryError("PyYAML") from None
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    text = "".join(text)  # The C parser refuses the subclasses of str that Ansible hands out.
    try:
        _check_shape(yaml.parse(text, loader), what)
        return [document for document in yaml.load_all(text, loader) if document is not None]
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}{_paste_damage(text, mark.line)}" if mark else ""
        raise InputError(f"The {what} is not valid YAML{where}. Repair it, or fetch it again.") from None


def _paste_damage(text: str, line: int) -> str:
    nearby = "\n".join(text.splitlines()[max(line - 1, 0) : line + 1])
    marks = {"```": "a Markdown fence", "\t": "a tab", "\u00a0": "a non-breaking space"}
    return next((f", near {name}" for mark, name in marks.items() if mark in nearby), "")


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
