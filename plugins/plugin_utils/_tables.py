"""A fleet as one table, for the terminal and as a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..module_utils._html import Markup, Room, document, left_out, row, table, tag
from ..module_utils._values import Json, count, one_line, some
from ._waves import FAILURES, Member, State

_LONGEST_CELL = 160

Row = Sequence[Sequence[str]]
"""Each cell is a list of lines."""


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    verdict: str
    failures: Mapping[str, str]
    """The whole message of each cluster that has one."""
    held: Collection[str] = ()

    def lines(self) -> list[str]:
        grid = [[heading.upper() for heading in self.headings]]
        for cells in self.rows:
            for index in range(max(map(len, cells))):
                grid.append([one_line(cell[index], _LONGEST_CELL) if index < len(cell) else "" for cell in cells])
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        return [*("  ".join(map(str.ljust, line, widths)).rstrip() for line in grid), self.verdict]

    def page(self, written: str, links: Mapping[str, str]) -> str:
        """`links` are the clusters' own pages."""

        def is_bad(cells: Row) -> bool:
            return cells[0][0] in self.failures or cells[0][0] in self.held

        def drawn(cells: Row) -> Markup:
            name, style = cells[0][0], "bad" if is_bad(cells) else ""
            first = [tag("a", name, href=links[name]) if name in links else name]
            first += [tag("span", "held", class_="state bad")] if name in self.held else []
            return row(tag("div", *(tag("p", line) for line in cell), class_=style) for cell in (first, *cells[1:]))

        # The room goes to those that have failed or are held first.
        room, rows = Room(2_500_000), {}
        for index, cells in sorted(enumerate(self.rows), key=lambda entry: not is_bad(entry[1])):
            if room.takes(part := drawn(cells)):
                rows[index] = part
        unseen = [cells for index, cells in enumerate(self.rows) if index not in rows]
        messages = Room(1_500_000).first(
            Markup(tag("h2", name) + tag("pre", text)) for name, text in self.failures.items()
        )
        body = [
            tag("h1", self.title),
            tag("p", self.verdict, " ", tag("span", f"Written {written}.", class_="soft")),
            *left_out(len(unseen), "clusters", f", of which {sum(map(is_bad, unseen)):,} failed or are held"),
            *left_out(len(self.failures) - len(messages), "failures' messages"),
            table(self.headings, (rows[index] for index in sorted(rows))),
            *messages,
        ]
        return document(self.title, body)


def _gist(message: str) -> list[str]:
    """A blocked plan names its first cause on its third line."""
    return [line.strip() for line in message.strip().splitlines()[:3]]


def run_table(title: str, members: Sequence[Member]) -> Table:
    rows: list[Row] = []
    for member in sorted(members, key=lambda member: (member.wave is None, member.wave or 0)):
        wave = "-" if member.wave is None else f"{member.wave}{' canary' * member.canary}"
        work = [*_gist(member.detail), *member.todo, *member.attention, *member.notes, *member.warnings]
        rows.append([[member.name], [wave], [member.state], work])
    states = Counter(member.state for member in members)
    tally = ", ".join(f"{states[state]} {state}" for state in State if states[state])
    failures = {member.name: member.detail for member in members if member.state in FAILURES}
    verdict, held = (
        f"{count(len(members), 'cluster')}: {tally}.",
        [item.name for item in members if item.outcome == "held"],
    )
    return Table(title, ("Cluster", "Wave", "State", "Work"), rows, verdict, failures, held)


def _pool_line(pool: Json) -> str:
    listed = f" ({pool['listed_as']})" if pool["listed_as"] not in (None, pool["name"]) else ""
    words = [f"{pool['name']}{listed}", f"{pool['ready']}/{pool['size']}", pool["machine_type"]]
    bounds = "" if pool["max_size"] is None else f" {pool['min_size']}-{pool['max_size']}"
    words += [f"auto{bounds}"] * pool["autoscaling"]
    return " ".join(filter(None, [*words, pool["revision"] and f"rev {pool['revision']}"]))


def status_table(statuses: Mapping[str, Json]) -> Table:
    rows: list[Row] = []
    failures = {name: status["error"] for name, status in statuses.items() if "error" in status}
    for name, status in statuses.items():
        if name in failures:
            rows.append([[name], ["-"], ["-"], ["-"], ["-"], ["-"], [f"unreadable: {failures[name]}"]])
            continue
        pools = [_pool_line(pool) for pool in status["pools"]] or [count(status["nodes"], "node")]
        pools += [f"maintenance {name}: {count(number, 'node')}" for name, number in status["maintenance"].items()]
        versions = [[status["version"]], [some(status["node_versions"], 2) or "-"], [str(status["skew"])]]
        rows.append([[name], [status["provider"] or "-"], *versions, pools, status["attention"] or ["-"]])
    troubled = sum(bool(status.get("attention")) for status in statuses.values())
    verdict = f"{count(len(statuses), 'cluster')}: {troubled} to look at, {len(failures)} unreadable."
    headings = ("Cluster", "Provider", "Control plane", "Kubelets", "Skew", "Pools", "Attention")
    held = [
        name for name, row in statuses.items() if any(item["state"] == "held" for item in row.get("migrations", ()))
    ]
    return Table("Fleet status", headings, rows, verdict, failures, held)
