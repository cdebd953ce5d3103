"""ClickHouse, embedded through chDB, as a reader of either format."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.child import Child
from harness.declared import as_declared, declared_schema, is_delta
from harness.quoting import quoted


class ClickHouse:
    name = "clickhouse"
    zone = "UTC"

    def __init__(self) -> None:
        self._child = Child()

    def read(self, table: Path, where: str = "true", snapshot: int | None = None) -> pa.Table:
        schema = declared_schema(table)
        function = "deltaLakeLocal" if is_delta(table) else "icebergLocal"
        settings = f"session_timezone = '{self.zone}', output_format_arrow_string_as_string = 0"
        if snapshot is not None:
            key = "delta_lake_snapshot_version" if is_delta(table) else "iceberg_snapshot_id"
            settings += f", {key} = {snapshot}"
        names = [quoted(field.name) for field in schema if field.type == pa.json_()]
        as_text = ", ".join(f"toJSONString({name}) AS {name}" for name in names)
        rows = f"SELECT * FROM {function}({quoted(str(table), chr(39))}) WHERE {where}"
        if as_text:
            rows = f"SELECT * REPLACE ({as_text}) FROM ({rows})"
        found = self._child.call(_query, f"{rows} SETTINGS {settings}")
        assert found.column_names in (schema.names, []), f"it has the columns {found.column_names}"
        return as_declared(found.to_pylist(), schema)


@cache
def _connection() -> Any:
    import chdb  # It takes seconds to load, and only the child process needs it.

    os.chdir("/")  # It reads only below its working directory.
    return chdb.connect(":memory:")


def _query(sql: str) -> pa.Table:
    content = _connection().query(sql, "ArrowStream").bytes()
    return pa.ipc.open_stream(content).read_all() if content else pa.table({})
