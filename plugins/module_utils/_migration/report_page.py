"""A report as one HTML page with no script and no outside resource."""

from __future__ import annotations

import html
import json
import zlib
from collections.abc import Iterable, Sequence

from .._findings import Finding
from .._plan.quantities import ONE, format_amount
from .._plan.render import WAYS, Group, grouped, verdict_line
from .._values import Json, count, format_duration, format_time, shown, some

_STYLE = """
body{font:14px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1100px;margin:24px auto;padding:0 20px}
h1{font-size:22px;margin:0 0 4px}h2{font-size:16px;margin:24px 0 8px;border-bottom:1px solid #d8dee6}
h3{font-size:14px;margin:0 0 6px}
p{margin:3px 0}p,td,h1,.node{overflow-wrap:anywhere}.soft,th{color:#5a6676}
table{border-collapse:collapse;width:100%}td,th{text-align:left;padding:3px 14px 3px 0;border-bottom:1px solid #edf0f4}
pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#f3f5f8;padding:6px 8px;margin:6px 0;font-size:12px}
.state{font-size:13px;color:#fff;background:#1d7a46;border-radius:4px;padding:3px 9px;margin-left:10px}
.bad{color:#b3261e}.state.bad{color:#fff;background:#b3261e}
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


class Markup(str):
    """Text that is already HTML. Everything else is escaped where it is put in."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    pairs = "".join(f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else html.escape(str(child)) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


def page(data: Json) -> str:
    plan, title = data["plan"], f"{data['cluster']}: {data['blue']} to {data['green']}"
    findings = [Finding(**item) for item in plan["findings"]]
    state = tag("span", data["state"], class_="state bad" if data["failure"] or plan["blocked"] else "state")
    body = [
        tag("h1", title, state),
        tag("p", _headline(data), " ", verdict_line(findings)),
        tag("p", _times(data), class_="soft"),
        *([tag("pre", data["failure"])] if data["failure"] and not plan["blocked"] else []),
        *_section("What differs", _difference(data)),
        *_section("Findings", [*map(_finding, grouped(findings)), *_consents(plan["allow"])]),
        *_section("Pods on nodes", [_packing(data["nodes"])]),
        *_section("Workloads", _workloads(plan["workloads"], data["timeline"])),
    ]
    return document(title, body)


def document(title: str, body: Sequence[Markup]) -> str:
    head = Markup(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    )
    return (
        "<!doctype html>\n" + tag("html", tag("head", head, tag("title", title)), tag("body", *body), lang="en") + "\n"
    )


def _section(title: str, parts: Sequence[Markup]) -> list[Markup]:
    return [tag("h2", title), *parts] if parts else []


def table(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Markup:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", heading) for heading in headings)), *lines)


def _headline(data: Json) -> str:
    plan = data["plan"]
    pods = count(sum(item["pods"] for item in plan["workloads"]), "pod")
    text = f"The plan moves {pods} of {count(len(plan['workloads']), 'workload')}."
    if shares := plan["usage"]:
        text += (
            f" They bring {data['green']} to {shares['cpu']:.0%} of its CPU and {shares['memory']:.0%} of its memory."
        )
    return text


def _times(data: Json) -> str:
    seconds = (data["summary"] or {}).get("seconds") or {}
    took = ", ".join(f"{phase} {format_duration(length)}" for phase, length in seconds.items())
    return f"Written {data['written']}." + (f" Took: {took}." if took else "")


def _difference(data: Json) -> list[Markup]:
    rows = [(item["field"], shown(item["blue"]), shown(item["green"])) for item in data["plan"].get("difference", ())]
    return [table(("Field", data["blue"], data["green"]), rows)] if rows else []


def _finding(group: Group) -> Markup:
    return tag(
        "div",
        tag("b", f"{group.verdict.capitalize()}: {group.code}"),
        *(tag("p", f"{some(subjects, 50)}: {cause}") for cause, subjects in group.causes.items()),
        tag("p", group.remedy, class_="soft"),
        *(tag("pre", command) for command in group.commands),
        class_=f"finding {group.verdict}",
    )


def _consents(needed: list[str]) -> list[Markup]:
    return (
        [tag("p", "To accept these costs instead:"), tag("pre", f"nodepool_allow: {json.dumps(needed)}")]
        if needed
        else []
    )


def _colour(workload: str) -> str:
    if workload.startswith("DaemonSet "):
        return "background:#9aa5b3"
    number = zlib.crc32(workload.encode(errors="replace"))
    return f"background:hsl({number % 360} 60% {42 + number // 360 % 3 * 10}%)"


def _packing(nodes: Json) -> Markup:
    after = "After" if nodes["observed"] else "After, as predicted"
    sides = (("Before", nodes["before"]), (after, nodes["after"]))
    order = ("leaving", "destination", "other")
    columns = (
        tag("div", tag("h3", title), *map(_node, sorted(side, key=lambda node: order.index(node["role"]))))
        for title, side in sides
    )
    return tag("div", *columns, class_="sides")


def _node(node: Json) -> Markup:
    shares, pods = node["workloads"], count(sum(share["pods"] for share in node["workloads"]), "pod")
    notes, bars = [pods], []
    for resource, label, unit in (("cpu", "CPU", 1), ("memory", "memory", ONE)):
        used = sum(share[resource] for share in shares)
        whole = format_amount(resource, node[resource] * unit) if node[resource] else "an unknown amount"
        notes.append(f"{label} {format_amount(resource, used * unit)} of {whole}")
        segments = (
            tag(
                "i",
                style=f"width:{share[resource] / (node[resource] or used):.2%};{_colour(share['workload'])}",
                title=f"{share['workload']}: {count(share['pods'], 'pod')}",
            )
            for share in shares
            if share[resource]
        )
        bars.append(tag("div", *segments, class_="bar"))
    return tag(
        "div",
        tag("b", node["name"]),
        " ",
        tag("span", ", ".join(notes), class_="soft"),
        *bars,
        class_=f"node {node['role']}",
    )


def _workloads(workloads: Sequence[Json], timeline: Json) -> list[Markup]:
    moments = [moment for points in timeline.values() for moment, _ in points]
    start, length = (min(moments), max(moments) - min(moments)) if moments else (0, 0)
    headings = ["Workload", "Pods", "Moves"]
    if moments:
        headings += ["Fewest serving", f"Serving pods, {format_duration(length)} from {format_time(start)}"]
    rows = []
    for item in sorted(workloads, key=lambda item: -WAYS.index(item["how"])):
        name = f"{item['kind']} {item['namespace']}/{item['name']}"
        how = item["how"] + {"no": ", no place", "unknown": ", fit unknown"}.get(item["fit"], "")
        row = [
            tag("span", tag("span", class_="key", style=_colour(name)), name),
            item["pods"],
            tag("span", how, title=item["why"]),
        ]
        if points := timeline.get(name):
            fewest = min(serving for _, serving in points)
            row += [
                tag("span", f"{fewest} of {points[0][1]}", class_="" if fewest else "bad"),
                _chart(points, start, length),
            ]
        rows.append(row)
    return [table(headings, rows)] if rows else []


def _chart(points: Sequence[Sequence[float]], start: float, length: float) -> Markup:
    """A step chart from zero, with a margin at each end."""
    top = max(serving for _, serving in points) or 1
    steps = "".join(
        f"H{3 + (moment - start) / (length or 1) * 94:.2f}V{10 - serving / top * 9.5:.2f}"
        for moment, serving in points[1:]
    )
    outline = f"M0 10V{10 - points[0][1] / top * 9.5:.2f}{steps}H100V10Z"
    return tag(
        "svg", tag("path", d=outline, fill="#7fc29b"), viewBox="0 0 100 10", preserveAspectRatio="none", role="img"
    )
