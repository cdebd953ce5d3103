"""Measured figures, their targets, and the table that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A measurement. One with no target is there to explain the others."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    point: tuple[str, int] | None = None
    """Its line in the chart of costs, and the table's number of files."""

    @property
    def missed(self) -> bool:
        is_over = self.at_most is not None and self.value > self.at_most
        return is_over or (self.at_least is not None and self.value < self.at_least)


def render(title: str, figures: Sequence[Figure]) -> str:
    rows = [(title, "measured", "target", "met"), *map(_cells, figures)]
    name, value, target, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        f"{row[0]:<{name}}  {row[1]:>{value}}  {row[2]:<{target}}  {row[3]}".rstrip()
        for row in rows
    )


def _cells(figure: Figure) -> tuple[str, str, str, str]:
    digits = 0 if figure.value >= 100 or not figure.unit else 2 if figure.value >= 1 else 3
    name, value = f"  {figure.name}", f"{figure.value:.{digits}f} {figure.unit}"
    limits = {"at most": figure.at_most, "at least": figure.at_least}
    for words, limit in limits.items():
        if limit is not None:
            return name, value, f"{words} {limit:g} {figure.unit}", "NO" if figure.missed else "yes"
    return name, value, "", ""
