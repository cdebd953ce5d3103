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

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most


def render(title: str, figures: Sequence[Figure]) -> str:
    rows = [(title, "measured", "target", "met"), *map(_cells, figures)]
    name, value, target, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        f"{row[0]:<{name}}  {row[1]:>{value}}  {row[2]:<{target}}  {row[3]}".rstrip()
        for row in rows
    )


def _cells(figure: Figure) -> tuple[str, str, str, str]:
    digits = 0 if figure.value >= 100 else 2 if figure.value >= 1 else 3
    name, value = f"  {figure.name}", f"{figure.value:.{digits}f} {figure.unit}"
    if figure.at_most is None:
        return name, value, "", ""
    target = f"at most {figure.at_most:g} {figure.unit}"
    return name, value, target, "NO" if figure.missed else "yes"
