"""A migration's report as a page."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence

from .._findings import Finding, Group, grouped, verdict_line
from .._html import Markup, document, table, tag
from .._kube.quantities import ONE, format_amount
from .._plan.render import WAYS, estimate_lines, gap_length
from .._values import Json, at, count, format_duration, format_time, shown, some


def page(data: Json) -> str:
    plan, title = data["plan"], f"{data['cluster']}: {data['blue']} to {data['green']}"
    findings = [Finding(**item) for item in plan["findings"]]
    state = tag("span", data["state"], class_="state bad" if data["failure"] or plan["blocked"] else "state")
    failure = data.get("earlier", data)["failure"]
    body = [
        tag("h1", title, state),
        *_last_run(data),
        tag("p", _headline(data), " ", verdict_line(findings)),
        tag("p", _times(data), class_="soft"),
        *([tag("pre", failure)] if failure and not plan["blocked"] else []),
        *_section("What differs", _difference(data)),
        *_section("Estimate", _estimate(plan)),
        *_section("Findings", [*map(_finding, grouped(findings)), *_consents(plan["allow"])]),
        *_section("Pods on nodes", [_packing(data["nodes"])]),
        *_section("Workloads", _workloads(plan, data["timeline"])),
    ]
    return document(title, body)


def _last_run(data: Json) -> list[Markup]:
    if not (earlier := data.get("earlier")):
        return []
    note = f"The rest of this page is from an earlier run: {earlier['state']}, at {earlier['written']}."
    return [tag("pre", data["failure"]), tag("p", note, class_="soft")]


def _section(title: str, parts: Sequence[Markup]) -> list[Markup]:
    return [tag("h2", title), *parts] if parts else []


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


def _estimate(plan: Json) -> list[Markup]:
    return [tag("pre", "\n".join(estimate_lines(plan["estimate"])))] if plan.get("estimate") else []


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


def _workloads(plan: Json, timeline: Json) -> list[Markup]:
    workloads, gaps = plan["workloads"], at(plan, "estimate.gap_seconds") or {}
    moments = [moment for points in timeline.values() for moment, _unused in points]
    start, length = (min(moments), max(moments) - min(moments)) if moments else (0, 0)
    headings = ["Workload", "Pods", "Moves"]
    if moments:
        headings += ["Fewest serving", f"Serving pods, {format_duration(length)} from {format_time(start)}"]
    rows = []
    for item in sorted(workloads, key=lambda item: -WAYS.index(item["how"])):
        name = f"{item['kind']} {item['namespace']}/{item['name']}"
        how = item["how"] + (f" ({gap_length(gaps[name])})" if name in gaps else "")
        how += {"no": ", no place", "unknown": ", fit unknown"}.get(item["fit"], "")
        row = [
            tag("span", tag("span", class_="key", style=_colour(name)), name),
            item["pods"],
            tag("span", how, title=item["why"]),
        ]
        if points := timeline.get(name):
            fewest = min(serving for _unused, serving in points)
            row += [
                tag("span", f"{fewest} of {points[0][1]}", class_="" if fewest else "bad"),
                _chart(points, start, length),
            ]
        rows.append(row)
    return [table(headings, rows)] if rows else []


def _chart(points: Sequence[Sequence[float]], start: float, length: float) -> Markup:
    """A step chart from zero, with a margin at each end."""
    top = max(serving for _unused, serving in points) or 1
    steps = "".join(
        f"H{3 + (moment - start) / (length or 1) * 94:.2f}V{10 - serving / top * 9.5:.2f}"
        for moment, serving in points[1:]
    )
    outline = f"M0 10V{10 - points[0][1] / top * 9.5:.2f}{steps}H100V10Z"
    return tag(
        "svg", tag("path", d=outline, fill="#7fc29b"), viewBox="0 0 100 10", preserveAspectRatio="none", role="img"
    )
