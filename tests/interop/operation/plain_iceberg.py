"""Iceberg tables in a directory, which PyIceberg writes without a catalog server."""

from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.types import LongType, NestedField, StringType

PEOPLE = Schema(
    NestedField(1, "id", LongType()),
    NestedField(2, "name", StringType()),
    NestedField(3, "region", StringType()),
)


class StandIn(PyArrowFileIO):
    """A local directory in the place of `location`. Nothing outside that can be opened."""

    def __init__(self, location: str, directory: Path) -> None:
        super().__init__()
        self.location, self.directory = location, directory

    def new_input(self, location):
        return super().new_input(str(self._path(location)))

    def new_output(self, location):
        path = self._path(location)
        path.parent.mkdir(parents=True, exist_ok=True)
        output = super().new_output(str(path))
        output._location = location
        return output

    def _path(self, location: str) -> Path:
        assert location.startswith(f"{self.location}/"), f"{location} is outside the table"
        return self.directory / location.removeprefix(f"{self.location}/")

    def rows(self, table: str) -> pa.Table:
        """The rows of the table at the location `table`, by its version hint."""
        version = self._path(f"{table}/metadata/version-hint.text").read_text()
        file = f"{table}/metadata/v{version}.metadata.json"
        metadata = FromInputFile.table_metadata(self.new_input(file))
        return Table(("t",), metadata, file, self, NoopCatalog("none")).scan().to_arrow()


class PlainIceberg(NoopCatalog):
    """One table, whose commits are `vN.metadata.json` and a hint, as in a Hadoop catalog."""

    def __init__(self, path: Path, schema: Schema = PEOPLE, location: str | None = None) -> None:
        """With `location`, the files in `path` are written for being copied there."""
        super().__init__("plain")
        self.path, self.version = path, 0
        location = location or f"file://{path}"
        metadata = new_table_metadata(
            schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, location, {}
        )
        metadata = metadata.model_copy(
            update={"schemas": [schema], "last_column_id": schema.highest_field_id}
        )
        self.table = Table(("t",), metadata, self._write(metadata), StandIn(location, path), self)

    def commit_table(self, table, requirements, updates):
        metadata = update_table_metadata(table.metadata, updates)
        file = self._write(metadata)
        return CommitTableResponse(**{"metadata": metadata, "metadata-location": file})

    def _write(self, metadata) -> str:
        self.version += 1
        name = f"metadata/v{self.version}.metadata.json"
        (self.path / "metadata").mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(metadata.model_dump_json())
        (self.path / "metadata/version-hint.text").write_text(str(self.version))
        return f"{metadata.location}/{name}"
