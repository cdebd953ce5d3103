"""Flink as the writer of an Iceberg table's history. Every write is an upsert by `id`."""

import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.flink import Flink
from histories import model
from histories.model import Step, Table


class FlinkWriter:
    def __init__(self, flink: Flink, directory: Path, table: Table) -> None:
        self.flink = flink
        self.path = directory / "db/source"
        catalog = f"c{uuid.uuid4().hex}"
        self.name = f"{catalog}.db.source"
        columns = (f"`{f.name}` {f.kind}{' NOT NULL' * f.required}" for f in table.schema.fields)
        flink.run(
            f"CREATE CATALOG {catalog} WITH "
            f"('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'file://{directory}')"
        )
        flink.run(f"CREATE DATABASE {catalog}.db")
        flink.run(
            f"CREATE TABLE {self.name} ({', '.join(columns)}, PRIMARY KEY (id) NOT ENFORCED) "
            "WITH ('format-version' = '2', 'write.upsert.enabled' = 'true')"
        )

    def write(self, step: Step) -> None:
        assert isinstance(step.operation, model.Append | model.Merge)
        # A key that comes twice in one commit makes Flink write a position delete too.
        rows = (step.operation.rows[0], *step.operation.rows)
        columns = step.table.schema.fields
        lines = (", ".join(_literal(str(c.kind), row[c.id]) for c in columns) for row in rows)
        self.flink.run(f"INSERT INTO {self.name} VALUES {', '.join(f'({line})' for line in lines)}")


def _literal(kind: str, value: Any) -> str:
    if value is None:
        text = "NULL"
    elif kind == "string":
        text = f"DECODE(x'{value.encode().hex()}', 'UTF-8')"
    elif isinstance(value, Decimal):
        text = f"'{value:f}'"
    else:
        text = f"'{value}'"
    return f"CAST({text} AS {kind})"
