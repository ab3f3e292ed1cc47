"""Self-contained HTML pages, with no script and no outside resource."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from itertools import takewhile

_STYLE = """
body{font:14px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1100px;margin:24px auto;padding:0 20px}
h1{font-size:22px;margin:0 0 4px}h2{font-size:16px;margin:24px 0 8px;border-bottom:1px solid #d8dee6}
h3{font-size:14px;margin:0 0 6px}
p{margin:3px 0}p,td,h1,.node{overflow-wrap:anywhere}.soft,th{color:#5a6676}
table{border-collapse:collapse;width:100%}td,th{text-align:left;padding:3px 14px 3px 0;border-bottom:1px solid #edf0f4}
pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#f3f5f8;padding:6px 8px;margin:6px 0;font-size:12px}
.state{font-size:13px;color:#fff;background:#1d7a46;border-radius:4px;padding:3px 9px;margin-left:10px}
.bad{color:#b3261e}.state.bad{color:#fff;background:#b3261e}
.cut{font-weight:600;margin:8px 0}
.finding{border-left:4px solid #d99a00;padding:2px 10px;margin:8px 0}.finding.blocked{border-color:#b3261e}
.sides{display:grid;grid-template-columns:1fr 1fr;gap:28px}
.node{border-left:4px solid #9aa5b3;padding:0 0 2px 8px;margin:6px 0;font-size:12px;break-inside:avoid}
.node.leaving{border-color:#2f6fd0}.node.destination{border-color:#1d7a46}
.bar{display:flex;height:9px;background:#edf0f4;margin-top:2px;overflow:hidden}
.bar i{flex:none;min-width:2px;box-shadow:inset -1px 0 #fff}
.key{display:inline-block;width:9px;height:9px;margin-right:6px}svg{display:block;width:340px;height:24px}
*{print-color-adjust:exact}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
LONGEST_TEXT = 20_000
"""Characters. With the room that each page gives its lists, this keeps it under 5 MB."""


class Markup(str):
    """Text that is already HTML. Everything else is escaped where it is put in."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    pairs = "".join(f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else html.escape(_cut(str(child))) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


def _cut(text: str) -> str:
    rest = len(text) - LONGEST_TEXT
    return f"{text[:LONGEST_TEXT]} [{rest:,} more characters are in the JSON file]" if rest > 0 else text


class Room:
    """The bytes that one list may take up."""

    def __init__(self, size: int) -> None:
        self._left = size

    def takes(self, part: Markup) -> bool:
        size = len(part.encode(errors="replace"))
        fits = size <= self._left
        self._left -= size * fits
        return fits

    def first(self, parts: Iterable[Markup]) -> list[Markup]:
        return list(takewhile(self.takes, parts))


def left_out(number: int, what: str, detail: str = "") -> list[Markup]:
    """`what` is a plural."""
    note = f"No room on this page for {number:,} of the {what}{detail}. The JSON file beside it has them all."
    return [tag("p", note, class_="bad cut")] if number else []


def row(cells: Iterable[object]) -> Markup:
    return tag("tr", *(tag("td", cell) for cell in cells))


def table(headings: Iterable[object], rows: Iterable[Markup]) -> Markup:
    return tag("table", tag("tr", *(tag("th", heading) for heading in headings)), *rows)


def document(title: str, body: Sequence[Markup]) -> str:
    head = Markup(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    )
    return (
        "<!doctype html>\n" + tag("html", tag("head", head, tag("title", title)), tag("body", *body), lang="en") + "\n"
    )
