"""DuckDB as the writer of an Iceberg table's history, through a REST catalog."""

import uuid
from pathlib import Path

from pyiceberg.schema import Schema

from harness.catalog import Catalog
from harness.duckdb_session import connect
from histories import model
from histories.arrow import to_arrow
from histories.model import Step, Table
from histories.python_writers import changed_rows
from histories.schema import ID
from histories.small_manifests import iceberg_type


class DuckDBWriter:
    def __init__(self, catalog: Catalog, directory: Path, table: Table) -> None:
        self.path = directory / "source"
        (self.path / "data").mkdir(parents=True)
        name = f"histories.t{uuid.uuid4().hex}"
        client = catalog.client()
        client.create_namespace_if_not_exists("histories")
        client.create_table(name, Schema.model_validate(iceberg_type(table.schema)), str(self.path))
        self.name = f"lake.{name}"
        self.connection = connect("avro", "httpfs", "iceberg").execute(
            f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{catalog.url}', "
            "AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"
        )

    def write(self, step: Step) -> None:
        match step.operation:
            case model.Append(rows):
                self.connection.register("given", to_arrow(step.table.schema, rows))
                statement = f"INSERT INTO {self.name} FROM given"
            case model.Delete(ids):
                statement = f"DELETE FROM {self.name} WHERE id IN ({', '.join(map(str, ids))})"
            case _:
                self.connection.register("given", changed_rows(step))
                names = [column.name for column in step.table.schema.fields if column != ID]
                assignments = ", ".join(f"{name} = given.{name}" for name in names)
                statement = (
                    f"MERGE INTO {self.name} AS target USING given ON target.id = given.id "
                    f"WHEN MATCHED THEN UPDATE SET {assignments} WHEN NOT MATCHED THEN INSERT"
                )
        self.connection.execute(statement)
