"""The source table of a case, and the filters that its mirror is read with."""

from pathlib import Path

from pyspark.sql import SparkSession

from histories.filters import Filter
from histories.model import Append, Step, Table, applied
from histories.schema import ID, Field, Struct
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter
from storage_matrix.cases import Case

ONLY_IN_ICEBERG = ("time", "uuid", "fixed[4]")


def routes(case: Case) -> list[tuple[str, str]]:
    """The formats of source and mirror. A Delta source's file has no field ids."""
    if case.kind == "time":
        return [("iceberg", "iceberg")]
    if case.kind in ONLY_IN_ICEBERG:
        return [("iceberg", "iceberg"), ("iceberg", "delta")]
    return [("delta", "iceberg"), ("iceberg", "delta")]


def write_source(
    case: Case, source_format: str, directory: Path, spark: SparkSession
) -> tuple[Path, Table]:
    empty = Table(source_format, Struct((ID, Field(2, "c", case.kind))), (), {})
    append = Append(tuple({ID.id: number, 2: value} for number, value in enumerate(case.values)))
    table = applied(append, empty, [])
    writer = (SmallDeltaWriter if source_format == "delta" else SmallIcebergWriter)(
        directory, empty
    )
    writer.write(Step(append, table, is_synced=True))
    (file,) = writer.path.rglob("*.parquet")
    case.writer.write(file, spark)
    return writer.path, table


def filters(table: Table, mirror_format: str) -> list[Filter]:
    column = table.column(2)
    if not isinstance(column.kind, str):
        return []
    low, high = table.rows[0][2], table.rows[1][2]
    if low is None:
        return [Filter((column,), "IS NULL")]
    # Engines order uuids differently.
    tests = [("=", low), ("=" if column.kind == "uuid" else ">=", high)]
    return [Filter((column,), *test).on_mirror(mirror_format) for test in tests]
