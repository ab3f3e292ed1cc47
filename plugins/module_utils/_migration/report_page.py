"""A migration's report as a page. Each list shows what matters most, as far as its room goes, and counts the rest."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

from .._findings import Finding, Group, grouped, verdict_line
from .._html import LONGEST_TEXT, Markup, Room, document, left_out, row, table, tag
from .._kube.quantities import ONE, format_amount
from .._plan.render import WAYS, estimate_lines, gap_length
from .._values import Json, at, count, format_duration, format_time, shown, some

_NAMES_TOGETHER = 50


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
        *_section("Findings", [*_findings(findings), *_consents(plan["allow"])]),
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
    changes = data["plan"].get("difference", ())
    rows = Room(100_000).first(row((item["field"], shown(item["blue"]), shown(item["green"]))) for item in changes)
    rest = left_out(len(changes) - len(rows), "differences")
    return [*rest, table(("Field", data["blue"], data["green"]), rows)] if changes else []


def _estimate(plan: Json) -> list[Markup]:
    return [tag("pre", "\n".join(estimate_lines(plan["estimate"])))] if plan.get("estimate") else []


def _findings(findings: Sequence[Finding]) -> list[Markup]:
    room, room_for_commands, boxes = Room(1_800_000), Room(200_000), []
    unnamed: dict[str, Counter[str]] = {"blocked": Counter(), "warning": Counter()}
    commands_left_out = 0
    for group in grouped(findings):
        title, remedy = tag("b", f"{group.verdict.capitalize()}: {group.code}"), tag("p", group.remedy, class_="soft")
        style, lines = f"finding {group.verdict}", []
        has_box = room.takes(tag("div", title, remedy, class_=style))
        for line, subjects in _causes(group):
            if has_box and room.takes(line):
                lines.append(line)
            else:
                unnamed[group.verdict][group.code] += subjects
        commands = room_for_commands.first(tag("pre", command) for command in group.commands) if lines else []
        commands_left_out += len(group.commands) - len(commands)
        boxes += [tag("div", title, *lines, remedy, *commands, class_=style)] if lines else []
    notes = []
    for codes, what in zip(unnamed.values(), ("blockers", "warnings"), strict=True):
        tally = ", ".join(f"{number:,} {code}" for code, number in codes.most_common())
        notes += left_out(codes.total(), what, f": {tally}")
    return [*notes, *left_out(commands_left_out, "commands"), *boxes]


def _causes(group: Group) -> Iterator[tuple[Markup, int]]:
    """Each line, with the number of findings that it stands for. Every blocker is named."""
    for cause, subjects in group.causes.items():
        size = _NAMES_TOGETHER if group.verdict == "blocked" else len(subjects)
        for names in (subjects[start : start + size] for start in range(0, len(subjects), size)):
            yield tag("p", some(names, _NAMES_TOGETHER), ": ", cause), len(names)


def _consents(needed: list[str]) -> list[Markup]:
    if len(line := f"nodepool_allow: {json.dumps(needed)}") > LONGEST_TEXT:  # Half of it would be of no use.
        return [tag("p", f"To accept these costs instead takes {len(needed):,} consents: plan.allow in the JSON file.")]
    return [tag("p", "To accept these costs instead:"), tag("pre", line)] if needed else []


def _colour(workload: str) -> str:
    if workload.startswith("DaemonSet "):
        return "background:#9aa5b3"
    number = zlib.crc32(workload.encode(errors="replace"))
    return f"background:hsl({number % 360} 60% {42 + number // 360 % 3 * 10}%)"


def _packing(nodes: Json) -> Markup:
    after = "After" if nodes["observed"] else "After, as predicted"
    sides = (("Before", nodes["before"]), (after, nodes["after"]))
    return tag("div", *(_side(*side) for side in sides), class_="sides")


def _side(title: str, nodes: Sequence[Json]) -> Markup:
    order = ("leaving", "destination", "other")
    drawn = Room(300_000).first(map(_node, sorted(nodes, key=lambda node: order.index(node["role"]))))
    return tag("div", tag("h3", title), *left_out(len(nodes) - len(drawn), f"{len(nodes):,} nodes"), *drawn)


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

    def unconcern(item: Json) -> tuple[bool, bool, int]:
        stayed_up = all(serving for _unused, serving in timeline.get(_name(item), ()))
        return stayed_up, item["fit"] != "no", -WAYS.index(item["how"])

    def row_of(item: Json) -> Markup:
        name = _name(item)
        how = item["how"] + (f" ({gap_length(gaps[name])})" if name in gaps else "")
        how += {"no": ", no place", "unknown": ", fit unknown"}.get(item["fit"], "")
        cells = [
            tag("span", tag("span", class_="key", style=_colour(name)), name),
            item["pods"],
            tag("span", how, title=item["why"]),
        ]
        if points := timeline.get(name):
            fewest = min(serving for _unused, serving in points)
            cells += [
                tag("span", f"{fewest} of {points[0][1]}", class_="" if fewest else "bad"),
                _chart(points, start, length),
            ]
        return row(cells)

    rows = Room(800_000).first(map(row_of, sorted(workloads, key=unconcern)))
    rest = left_out(len(workloads) - len(rows), f"{len(workloads):,} workloads")
    return [*rest, table(headings, rows)] if workloads else []


def _name(workload: Json) -> str:
    return f"{workload['kind']} {workload['namespace']}/{workload['name']}"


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
