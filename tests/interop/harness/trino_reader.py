"""Trino as a reader. Each format has a server of its own, since no one release that can be
installed has both connectors: Iceberg's is from Maven, and the older Delta one from conda-forge."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import trino

from harness.declared import as_declared, declared_schema, is_delta
from harness.environment import installed
from harness.process import free_port, serving, wait_until
from harness.quoting import quoted

_JVM = ["-Xmx3g", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]


class Trino:
    name = "trino"
    zone = "UTC"

    def __init__(self, port: int) -> None:
        self.port = port
        self._tables: dict[tuple[Path, frozenset[tuple[Path, int]]], str] = {}
        self._run("CREATE SCHEMA IF NOT EXISTS mirrors.lake")

    def read(self, table: Path, where: str = "true", snapshot: int | None = None) -> pa.Table:
        schema = declared_schema(table)
        at = "" if snapshot is None else f"FOR VERSION AS OF {snapshot}"
        columns = ", ".join(map(_selected, schema))
        rows = self._run(f"SELECT {columns} FROM {self._registered(table)} {at} WHERE {where}")
        return as_declared(rows, schema)

    def _registered(self, table: Path) -> str:
        """Trino keeps to the version that it was given, so each gets a name of its own."""
        files = table.glob("_delta_log/*" if is_delta(table) else "metadata/*.json")
        key = (table, frozenset((file, file.stat().st_mtime_ns) for file in files))
        if key not in self._tables:
            name = f"t{uuid.uuid4().hex}"
            location = quoted(f"file://{table}", "'")
            self._run(f"CALL mirrors.system.register_table('lake', '{name}', {location})")
            self._tables[key] = f"mirrors.lake.{name}"
        return self._tables[key]

    def _run(self, sql: str) -> list[list[Any]]:
        connect: Any = trino.dbapi.connect
        with connect(host="127.0.0.1", port=self.port, user="test", timezone=self.zone) as session:
            rows: list[list[Any]] = session.cursor().execute(sql).fetchall()
        return rows


def _selected(field: pa.Field) -> str:
    column = quoted(field.name)
    return f"json_format(CAST({column} AS json))" if field.type == pa.json_() else column


@contextmanager
def start_trino(scratch: Path, table_format: str) -> Iterator[Trino]:
    port = free_port()
    command = (_delta_command if table_format == "delta" else _iceberg_command)(scratch, port)
    log = scratch / "trino.log"
    with serving(command, f"http://127.0.0.1:{port}/v1/info", log):
        wait_until(lambda: "SERVER STARTED" in log.read_text(), "Trino to start", seconds=120)
        yield Trino(port)


def _iceberg_command(scratch: Path, port: int) -> list[str]:
    return [
        *(str(installed("java25")), *_JVM, "-XX:+UseSerialGC"),
        *("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED"),
        *("--sun-misc-unsafe-memory-access=allow", "-cp", f"{installed('trino')}/*"),
        *(str(Path(__file__).parent / "Trino.java"), str(port), str(scratch / "metastore")),
    ]


def _delta_command(scratch: Path, port: int) -> list[str]:
    home = installed("trino-delta")
    for directory in ("catalog", "plugin", "metastore"):
        (scratch / directory).mkdir()
    (scratch / "plugin/delta-lake").symlink_to(home / "plugin/delta-lake")
    catalog = [
        "connector.name=delta_lake",
        "hive.metastore=file",
        f"hive.metastore.catalog.dir=file://{scratch}/metastore",
        "delta.register-table-procedure.enabled=true",
    ]
    (scratch / "catalog/mirrors.properties").write_text("\n".join(catalog))
    server = [
        "coordinator=true",
        "node-scheduler.include-coordinator=true",
        "node.environment=test",
        "node.internal-address=127.0.0.1",
        "node.bind-ip=127.0.0.1",
        f"http-server.http.port={port}",
        "http-server.log.enabled=false",
        f"discovery.uri=http://127.0.0.1:{port}",
        f"plugin.dir={scratch}/plugin",
        f"catalog.config-dir={scratch}/catalog",
        "task.concurrency=1",
    ]
    (scratch / "config.properties").write_text("\n".join(server))
    return [
        *("java", *_JVM, "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"),
        *(f"-Dconfig={scratch}/config.properties", f"-Dnode.data-dir={scratch}/data"),
        *("-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"),
    ]
