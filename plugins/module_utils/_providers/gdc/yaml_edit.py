"""Changes YAML text in place. A round trip through any YAML library would re-indent and re-wrap untouched lines."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from ..._values import Json

_PLAIN = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_./]*")
_DASH = re.compile(r" *-(?=\s|$)")
_MARKER = re.compile(r"^(?:---|\.\.\.)(?=\s|\Z)", re.MULTILINE)
_INDENTED_COMMENTS = re.compile(r"(?: +#.*(?:\n|\Z))*")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class _Entry:
    """One key and its value, or one item of a list."""

    start: int
    node: Any
    key: Any = None


class _Composer(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        """An alias stands where it is written, and not where its anchor is."""
        if self.check_event(yaml.AliasEvent):
            event = self.get_event()
            return yaml.ScalarNode("alias", event.anchor, event.start_mark, event.end_mark)
        return super().compose_node(parent, index)


class YamlText:
    """Documents count as `parse_yaml` gives them, without the empty ones. The caller checks the result."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self._lent = "" if text.endswith("\n") else self._newline
        self._text = text = text + self._lent
        self._roots = [root for root in yaml.compose_all(text, _Composer) if not root.tag.endswith(":null")]
        self._step = next(self._indents(yaml.MappingNode), 2)
        self._dash_step = next(self._indents(yaml.SequenceNode), 0)

    def changed(self, index: int, old: Json, new: Json) -> str:
        return self._spliced(self._change(self._roots[index], old, new) or [])

    def appended(self, document: Json) -> str:
        following = _MARKER.search(self._text, self._end(self._roots[-1]))
        position = following.start() if following else len(self._text)
        return self._spliced([self._insertion(position, ["---", *self._lines(document)])])

    def removed(self, index: int) -> str:
        """The document goes with its `---` and the comments inside it. A comment below it may be the next one's."""
        root = self._roots[index]
        markers = [marker.start() for marker in _MARKER.finditer(self._text, 0, root.start_mark.index)]
        comments = _INDENTED_COMMENTS.match(self._text, self._line_end(self._end(root)))
        assert comments
        return self._spliced([Splice(markers[-1] if markers else 0, comments.end(), "")])

    def _spliced(self, splices: list[Splice]) -> str:
        parts, position = [], 0
        for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self._text[position:start], text]
            position = end
        return ("".join(parts) + self._text[position:]).removesuffix(self._lent)

    def _change(self, node: Any, old: Any, new: Any) -> list[Splice] | None:
        """None if the value must be written afresh."""
        if _canonical(old) == _canonical(new):
            return []
        if isinstance(node, yaml.MappingNode) and isinstance(new, dict) and old and new:
            return self._change_map(node, old, new)
        if isinstance(node, yaml.SequenceNode) and isinstance(new, list) and old and new:
            return self._change_list(node, old, new)
        is_inline = node.flow_style if isinstance(node, yaml.CollectionNode) else not _is_block(new)
        if is_inline and node.start_mark.index < self._end(node):
            quoted = isinstance(new, str) and getattr(node, "style", None) == '"'
            return [Splice(node.start_mark.index, self._end(node), json.dumps(new) if quoted else _inline(new))]
        return None

    def _change_map(self, node: Any, old: Json, new: Json) -> list[Splice] | None:
        entries = [_Entry(key.start_mark.index, value, key.value) for key, value in node.value]
        written = {entry.key for entry in entries}
        splices: list[Splice] = []
        dropped: set[int] = set()
        added: dict[int, list[Any]] = {}
        for index, entry in enumerate(entries):
            if entry.key not in old:  # A merge key, or one that is not text.
                continue
            inner = self._change(entry.node, old[entry.key], new[entry.key]) if entry.key in new else None
            if inner is None:
                dropped.add(index)
                added[index] = [{entry.key: new[entry.key]}] if entry.key in new else []
            splices += inner or []
        added[len(entries)] = [
            {key: value} for key, value in new.items() if key not in written and (key not in old or old[key] != value)
        ]
        if 0 in dropped and self._follows_a_dash(node):
            return None
        return splices + self._rearrange(node, entries, dropped, added)

    def _change_list(self, node: Any, old: list[Any], new: list[Any]) -> list[Splice] | None:
        if self._follows_a_dash(node):
            return None
        entries = [_Entry(item.start_mark.index if node.flow_style else self._dash(item), item) for item in node.value]
        matcher = difflib.SequenceMatcher(None, list(map(_canonical, old)), list(map(_canonical, new)), autojunk=False)
        splices: list[Splice] = []
        dropped: set[int] = set()
        added: dict[int, list[Any]] = {}
        for action, start, end, new_start, new_end in matcher.get_opcodes():
            if action == "equal":
                continue
            if end - start == new_end - new_start == 1 and _same_thing(old[start], new[new_start]):
                inner = self._change(node.value[start], old[start], new[new_start])
                if inner is not None:
                    splices += inner
                    continue
            dropped.update(range(start, end))
            added[start] = [[item] for item in new[new_start:new_end]]
        return splices + self._rearrange(node, entries, dropped, added)

    def _rearrange(
        self, node: Any, entries: list[_Entry], dropped: set[int], added: dict[int, list[Any]]
    ) -> list[Splice]:
        """`added` holds maps or lists of one entry each, by the index of the entry that they go before."""
        if node.flow_style:
            return self._rearrange_flow(entries, dropped, added)
        ends = [self._line_end(self._end(entry.node)) for entry in entries]
        starts = [self._line_start(entry.start) for entry in entries]
        margin = " " * (entries[0].start - starts[0])
        gap = entries[0].node.start_mark.index - entries[0].start
        gap = gap if isinstance(node, yaml.SequenceNode) and entries[0].start + gap < self._line_end(starts[0]) else 2
        splices = [Splice(starts[index], ends[index], "") for index in dropped]
        for index, values in added.items():
            if lines := [margin + line for value in values for line in self._lines(value, gap)]:
                position = starts[index] if index in dropped or not index else ends[index - 1]
                splices.append(self._insertion(position, lines))
        return splices

    def _rearrange_flow(self, entries: list[_Entry], dropped: set[int], added: dict[int, list[Any]]) -> list[Splice]:
        last_kept = max((index for index in range(len(entries)) if index not in dropped), default=-1)
        texts = {index: [_inline(value)[1:-1] for value in values] for index, values in sorted(added.items())}
        splices = []
        for index, entry in enumerate(entries[: last_kept + 1]):
            end = entries[index + 1].start if index in dropped else entry.start
            splices.append(Splice(entry.start, end, "".join(f"{text}, " for text in texts.get(index, ()))))
        tail = "".join(f", {text}" for index in texts if index > last_kept for text in texts[index])
        start = self._end(entries[last_kept].node) if last_kept >= 0 else entries[0].start
        return [*splices, Splice(start, self._end(entries[-1].node), tail if last_kept >= 0 else tail[2:])]

    def _insertion(self, position: int, lines: list[str]) -> Splice:
        return Splice(position, position, "".join(line + self._newline for line in lines))

    def _lines(self, value: Any, gap: int = 2) -> list[str]:
        if not _is_block(value):
            return [_inline(value)]
        lines = []
        if isinstance(value, list):
            for item in value:
                first, *rest = self._lines(item)
                lines += ["-".ljust(gap) + first, *(" " * gap + line for line in rest)]
            return lines
        for key, item in value.items():
            if _is_block(item):
                margin = " " * (self._step if isinstance(item, dict) else self._dash_step)
                lines += [f"{_inline(key)}:", *(margin + line for line in self._lines(item))]
            else:
                lines.append(f"{_inline(key)}: {_inline(item)}")
        return lines

    def _indents(self, kind: type) -> Iterator[int]:
        """How far the file indents its maps, or its lists, below their keys."""
        waiting = list(self._roots)
        while waiting:
            node = waiting.pop()
            for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
                if isinstance(value, kind) and not value.flow_style:  # type: ignore[attr-defined]
                    first = value.value[0]  # type: ignore[attr-defined]
                    start = first[0].start_mark.index if isinstance(first, tuple) else self._dash(first)
                    yield start - self._line_start(start) - key.start_mark.column
                waiting.append(value)

    def _end(self, node: Any) -> int:
        """Where its last value ends. The parser's own mark for a block lies past the comments that follow it."""
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        start = node.start_mark.index
        return int(start + len(self._text[start : node.end_mark.index].rstrip()))

    def _follows_a_dash(self, node: Any) -> bool:
        """Whether its first line is also that of the list item which holds it."""
        start = node.start_mark.index
        return not node.flow_style and self._text[self._line_start(start) : start].rstrip().endswith("-")

    def _dash(self, item: Any) -> int:
        start = self._line_start(item.start_mark.index)
        while start and not _DASH.match(self._text, start, item.start_mark.index):
            start = self._line_start(start - 1)
        return self._text.find("-", start)

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self._text.find("\n", position) + 1 or len(self._text)


def _is_block(value: Any) -> bool:
    return isinstance(value, (dict, list)) and bool(value)


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        return repr({str(key): _canonical(value[key]) for key in sorted(value, key=str)})
    return repr([_canonical(item) for item in value] if isinstance(value, list) else value)


def _same_thing(old: Any, new: Any) -> bool:
    """Whether two items of a list are one thing edited, such as a taint with another value."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    return any(key in old and old[key] == new.get(key) for key in ("name", "key", "address"))


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return value if isinstance(value, str) and _stays_text(value) else json.dumps(value, default=str)


def _stays_text(text: str) -> bool:
    # Go's parser, which bmctl uses, also takes y and n for booleans, and 1e3 and 0o7 for numbers.
    if not _PLAIN.fullmatch(text) or re.fullmatch(r"[ynYN]|0[oO].*|[\d_]*\.?[\d_]*([eE]-?\d+)?", text):
        return False
    return str(yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))).endswith(":str")
