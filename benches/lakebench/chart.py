"""Figures as SVG charts."""

import math
from collections.abc import Mapping, Sequence

from lakebench.figures import Figure
from lakebench.scenarios.first_sync import OURS, PEERS

_WIDTH, _LEFT, _LONGEST, _ROW = 720, 190, 410, 52
_BARS = {OURS: ("lakemirror", "#1f77b4"), PEERS: ("peer", "#a0a0a0")}
_COLOURS = ["#1f77b4", "#17becf", "#d62728", "#ff7f0e", "#2ca02c", "#9467bd"]


def first_syncs(results: Mapping[str, Sequence[Figure]]) -> str:
    """The scenarios that ran the peer, on one linear scale."""
    times = {name: {f.name: f.value for f in figures} for name, figures in results.items()}
    times = {name: seconds for name, seconds in times.items() if PEERS in seconds}
    scale = _LONGEST / max((each[bar] for each in times.values() for bar in _BARS), default=1)
    parts = ['<text x="10" y="22" font-weight="bold">First sync, in seconds</text>']
    for row, (name, seconds) in enumerate(times.items()):
        top = 40 + row * _ROW
        parts.append(f'<text x="10" y="{top + 24}">{name}</text>')
        for place, (bar, (label, colour)) in enumerate(_BARS.items()):
            y, length = top + place * 20, max(seconds[bar] * scale, 1)
            size = f'width="{length:.1f}" height="17"'
            parts.append(f'<rect x="{_LEFT}" y="{y}" {size} fill="{colour}"/>')
            text = f"{label} {seconds[bar]:.3g}"
            parts.append(f'<text x="{_LEFT + length + 6:.1f}" y="{y + 13}">{text}</text>')
    return _svg(44 + len(times) * _ROW, parts)


def costs_by_size(results: Mapping[str, Sequence[Figure]]) -> str:
    """The figures that have a point, in milliseconds. Both scales are logarithmic."""
    lines: dict[str, list[tuple[int, float]]] = {}
    for figure in (figure for figures in results.values() for figure in figures):
        if figure.point:
            lines.setdefault(figure.point[0], []).append((figure.point[1], figure.value))

    def x(files: float) -> float:
        return 70 + 95 * math.log10(files / 1000)

    def y(milliseconds: float) -> float:
        return 320 - 56 * math.log10(milliseconds)

    parts = ['<text x="10" y="22" font-weight="bold">One sync, by the files of the table</text>']
    for power, label in enumerate(["1 ms", "10 ms", "0.1 s", "1 s", "10 s", "100 s"]):
        level = y(10**power)
        parts.append(f'<path d="M{x(1e3)} {level}H{x(1e7)}" stroke="#ddd"/>')
        parts.append(f'<text x="60" y="{level + 4}" text-anchor="end">{label}</text>')
    for files in (10**power for power in range(3, 8)):
        parts.append(f'<text x="{x(files)}" y="340" text-anchor="middle">{files:,}</text>')
    for row, ((name, points), colour) in enumerate(zip(lines.items(), _COLOURS, strict=False)):
        places = " ".join(f"{x(files):.0f},{y(value):.0f}" for files, value in points)
        pen = f'fill="none" stroke="{colour}" stroke-width="2.5"'
        parts.append(f'<polyline points="{places}" {pen}/>')
        parts.append(f'<path d="M470 {56 + row * 22}h20" {pen}/>')
        parts.append(f'<text x="496" y="{60 + row * 22}">{name}</text>')
    return _svg(352, parts)


def _svg(height: int, parts: Sequence[str]) -> str:
    size = f'width="{_WIDTH}" height="{height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 13px sans-serif">',
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
