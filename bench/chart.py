"""Draws each program's latency as a multiple of its roofline, in SVG."""

import math
from html import escape

from latency import Result

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 180, 110, 64, 26
MATMUL, TRAFFIC, EXCESS = "#2f6db5", "#2a9d8f", "#c9ced6"


def roofline_chart(results: list[Result], title: str) -> str:
    most = max(2, math.ceil(max(result.seconds / result.roofline_seconds for result in results)))
    unit, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + ROW * len(results)
    parts = [rectangle(0, 0, WIDTH, bottom + 30, "white"), text(12, 22, title, 'font-weight="bold"')]

    legend = {"roofline: matmuls at peak": MATMUL, "roofline: HBM at peak": TRAFFIC, "above the roofline": EXCESS}
    for position, (label, colour) in enumerate(legend.items()):
        x = LEFT + 190.0 * position
        parts += [rectangle(x, 36, 12, 12, colour), text(x + 17, 47, label)]
    for multiple in range(0, most + 1, math.ceil(most / 10)):
        x = LEFT + unit * multiple
        parts += [rectangle(x, TOP - 4, 1, bottom - TOP + 4, "#e4e7eb")]
        parts += [text(x, bottom + 16, f"{multiple}x", 'text-anchor="middle"')]
    for row, result in enumerate(results):
        y, ratio = TOP + ROW * row, result.seconds / result.roofline_seconds
        bound = MATMUL if result.matmul_seconds > result.traffic_seconds else TRAFFIC
        parts += [rectangle(LEFT, y, unit * ratio, 18, EXCESS), rectangle(LEFT, y, unit * min(ratio, 1), 18, bound)]
        parts += [text(LEFT - 8, y + 14, result.name, 'text-anchor="end"')]
        parts += [text(LEFT + unit * ratio + 6, y + 14, f"{ratio:.2f}x, {result.seconds * 1e3:.2f} ms")]

    size = f'viewBox="0 0 {WIDTH} {bottom + 30}" width="{WIDTH}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#1f2933">'
    return "\n".join([opening, *parts, "</svg>\n"])


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'
