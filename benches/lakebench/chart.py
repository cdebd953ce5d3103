"""First syncs, ours beside the peer's, as an SVG bar chart."""

from collections.abc import Mapping, Sequence

from lakebench.figures import Figure
from lakebench.scenarios.first_sync import OURS, PEERS

_WIDTH, _LEFT, _LONGEST, _ROW = 720, 190, 410, 52
_BARS = {OURS: ("lakemirror", "#1f77b4"), PEERS: ("peer", "#a0a0a0")}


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
    size = f'width="{_WIDTH}" height="{44 + len(times) * _ROW}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 13px sans-serif">',
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
