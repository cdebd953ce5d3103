"""Iceberg's Java REST catalog on loopback. Its tables may be on local disk or on MinIO."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from harness.environment import installed
from harness.minio import Minio
from harness.process import free_port, serving

SMALL_JVM = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@dataclass(frozen=True)
class Catalog:
    url: str
    store: Minio

    def client(self) -> RestCatalog:
        return RestCatalog("lake", uri=self.url, **self.store.iceberg_properties())

    def table(self, name: str) -> "CatalogTable":
        return CatalogTable(self, name)


@dataclass(frozen=True)
class CatalogTable:
    catalog: Catalog
    name: str

    @property
    def flags(self) -> list[str]:
        """What makes lakemirror publish a mirror under this name."""
        return ["--catalog", self.catalog.url, "--name", self.name]

    def create(self, rows: pa.Table, location: str, *partition_by: str) -> Table:
        """Have PyIceberg create the table, and append its first rows."""
        client = self.catalog.client()
        client.create_namespace_if_not_exists(self.name.rpartition(".")[0])
        table: Table = client.create_table(self.name, rows.schema, location)
        with table.update_spec() as spec:
            for column in partition_by:
                spec.add_identity(column)
        table.append(rows)
        return table

    def exists(self) -> bool:
        return bool(self.catalog.client().table_exists(self.name))

    def load(self) -> Table:
        table: Table = self.catalog.client().load_table(self.name)
        return table

    def position(self) -> str | None:
        """The source position of the current snapshot, once there is one."""
        snapshot = self.load().current_snapshot() if self.exists() else None
        return snapshot.summary["lakemirror.position"] if snapshot and snapshot.summary else None


def servlet_command(
    class_path: str, port: int, properties: Mapping[str, str], *jvm_options: str
) -> list[str]:
    """Runs Iceberg's REST servlet over the catalog that `properties` describe."""
    command = ["java", *SMALL_JVM, *jvm_options, "-cp", class_path]
    command += [str(Path(__file__).parent / "RestCatalog.java"), str(port)]
    return command + [f"{key}={value}" for key, value in properties.items()]


@contextmanager
def start_catalog(scratch: Path, store: Minio, jars: str = "catalog") -> Iterator[Catalog]:
    """The server is killed when the block ends. Its tables stay in `scratch`, for the next."""
    port = free_port()
    properties = store.iceberg_properties() | {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:{scratch}/catalog.db",
        "jdbc.schema-version": "V1",
        # With more than one connection, concurrent commits can leave SQLite locked for good.
        "clients": "1",
        "io-impl": "org.apache.iceberg.io.ResolvingFileIO",
        "warehouse": (scratch / "warehouse").as_uri(),
    }
    command = servlet_command(f"{installed(jars)}/*", port, properties)
    catalog = Catalog(f"http://127.0.0.1:{port}", store)
    with serving(command, f"{catalog.url}/v1/config", scratch / "catalog.log"):
        yield catalog
