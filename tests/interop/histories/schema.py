"""Schemas whose fields are known by id, so that a row outlives any change to them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Field:
    id: int
    name: str
    kind: "Kind"
    required: bool = False
    partitionable: bool = False
    """Its values are short enough for the name of a directory."""
    default: Any = None
    """Its value in the rows that were written before it was added."""


@dataclass(frozen=True)
class Struct:
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class List:
    element: Field


@dataclass(frozen=True)
class Map:
    key: Field
    value: Field


Kind = str | Struct | List | Map
"""A primitive is spelled as in Spark's SQL or, if Spark lacks it, as in Iceberg's metadata."""

Lineage = tuple[Field, ...]
"""A field, after those that hold it."""

ID = Field(1, "id", "bigint", required=True)
"""Every table has this column, and no two rows share a value of it."""


def children(kind: Kind) -> tuple[Field, ...]:
    match kind:
        case Struct(fields):
            return fields
        case List(element):
            return (element,)
        case Map(key, value):
            return (key, value)
        case _:
            return ()


def walk(kind: Kind, above: Lineage = ()) -> Iterator[Lineage]:
    for field in children(kind):
        yield (*above, field)
        yield from walk(field.kind, (*above, field))


def holder(schema: Struct, lineage: Lineage) -> Kind:
    """The struct, list or map that a field is in."""
    return lineage[-2].kind if len(lineage) > 1 else schema


def edited(
    schema: Struct, above: Lineage, edit: Callable[[tuple[Field, ...]], tuple[Field, ...]]
) -> Struct:
    """The schema after an edit of the fields that the last of `above` holds."""

    def rebuilt(kind: Kind, rest: Lineage) -> Kind:
        fields = children(kind)
        if rest:
            inner = replace(rest[0], kind=rebuilt(rest[0].kind, rest[1:]))
            fields = tuple(inner if field.id == inner.id else field for field in fields)
        else:
            fields = edit(fields)
        if isinstance(kind, Struct):
            return Struct(fields)
        return List(*fields) if isinstance(kind, List) else Map(*fields)

    return Struct(children(rebuilt(schema, above)))


def decimal_digits(kind: str) -> tuple[int, int]:
    """The precision and scale of `decimal(p,s)`."""
    precision, scale = kind.removeprefix("decimal(").removesuffix(")").split(",")
    return int(precision), int(scale)
