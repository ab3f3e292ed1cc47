"""Serving pods, and dark workloads, over time, as SVG."""

import math

WIDTH, LEFT, RIGHT, PANEL, GAP, TOP = 760, 56, 20, 170, 56, 56
FONT = 'font-family="sans-serif" font-size="12"'
COLOURS = ("#1a7f37", "#cf222e", "#9a6700")


def chart(results):
    end = math.ceil(max(result.seconds for result in results.values()) / 10) * 10
    height = TOP + 2 * (PANEL + GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" {FONT}>',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, (name, colour) in enumerate(zip(results, COLOURS, strict=False)):
        parts.append(f'<text x="{LEFT + index * 230}" y="18" fill="{colour}" font-weight="bold">{name}</text>')
    for column, title, step in ((1, "Serving pods", 50), (2, "Workloads with no serving pod", 10)):
        parts += _panel(results, column, title, step, TOP + (column - 1) * (PANEL + GAP), end)
    return "\n".join([*parts, "</svg>\n"])


def _panel(results, column, title, step, top, end):
    most = max(point[column] for result in results.values() for point in result.timeline)
    highest = max(math.ceil(most / step), 1) * step

    def x(seconds):
        return round(LEFT + seconds / end * (WIDTH - LEFT - RIGHT))

    def y(value):
        return round(top + PANEL - value / highest * PANEL)

    yield f'<text x="{LEFT}" y="{top - 10}">{title}</text>'
    for value in range(0, highest + 1, step):
        yield f'<path d="M{LEFT} {y(value)}H{x(end)}" stroke="#ddd"/>'
        yield f'<text x="{LEFT - 8}" y="{y(value) + 4}" text-anchor="end">{value}</text>'
    for seconds in range(0, end + 1, 20 if end > 100 else 10):
        yield f'<text x="{x(seconds)}" y="{top + PANEL + 18}" text-anchor="middle">{seconds} s</text>'
    for result, colour in reversed(list(zip(results.values(), COLOURS, strict=False))):
        last_in_column = {x(point[0]): y(point[column]) for point in result.timeline}
        steps = "".join(f"H{across}V{down}" for across, down in last_in_column.items())
        start = f"M{LEFT} {y(result.timeline[0][column])}"
        yield f'<path d="{start}{steps}H{x(result.seconds)}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield f'<circle cx="{x(result.seconds)}" cy="{y(result.timeline[-1][column])}" r="4" fill="{colour}"/>'
