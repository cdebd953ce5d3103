"""Iceberg tables that Spark and Iceberg's Java API write, in a Hadoop catalog on local disk."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from harness.handwritten import field_with_id

PEOPLE = "id bigint, name string, region string"
"""The columns of `harness.delta_rs.people`."""


class IcebergTable:
    def __init__(self, spark: SparkSession, warehouse: Path, name: str = "db.source") -> None:
        self.spark = spark
        self.path = warehouse.joinpath(*name.split("."))
        java: Any = spark._jvm
        self.api = java.org.apache.iceberg
        self.catalog = f"ice_{uuid.uuid4().hex}"
        self.name = f"{self.catalog}.{name}"
        prefix = f"spark.sql.catalog.{self.catalog}"
        spark.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
        settings = {"type": "hadoop", "warehouse": str(warehouse), "cache-enabled": "false"}
        for key, value in settings.items():
            spark.conf.set(f"{prefix}.{key}", value)

    def create(
        self,
        columns: str = PEOPLE,
        partition_by: str = "",
        version: int = 2,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        """From version 2 on, Spark's deletes and updates write delete files."""
        settings = {"format-version": str(version), **(properties or {})}
        if version > 1:
            settings |= {f"write.{verb}.mode": "merge-on-read" for verb in ("delete", "update")}
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
        partitioned = f"PARTITIONED BY ({partition_by})" if partition_by else ""
        self.sql(f"CREATE TABLE $t ({columns}) USING iceberg {partitioned} TBLPROPERTIES ({pairs})")

    def sql(self, *statements: str) -> None:
        """Run statements in which `$t` is the table and `$system` holds the procedures."""
        for statement in statements:
            text = statement.replace("$t", self.name).replace("$system", f"{self.catalog}.system")
            self.spark.sql(text)

    def insert(self, start: int, stop: int) -> None:
        """Have Spark insert `people(start, stop)`."""
        rows = f"SELECT id, 'n' || id, 'r' || id % 3 FROM range({start}, {stop})"
        self.sql(f"INSERT INTO $t {rows}")

    def rows(self) -> pa.Table:
        """As Spark's Iceberg reader has them."""
        return self.spark.table(self.name).toArrow()

    def java(self) -> Any:
        return self.api.spark.Spark3Util.loadIcebergTable(self.spark._jsparkSession, self.name)

    def position(self) -> str:
        """The current snapshot's id."""
        return str(self.java().currentSnapshot().snapshotId())

    def metadata_file(self) -> Path:
        version = (self.path / "metadata/version-hint.text").read_text()
        (file,) = self.path.glob(f"metadata/v{version}.*metadata.json")
        return file

    def redeclare(self, column: str, fields: Mapping[str, object]) -> None:
        """Edit a column in the metadata file, for declarations that Spark's DDL cannot make."""
        file = self.metadata_file()
        metadata = json.loads(file.read_text())
        for schema in metadata["schemas"]:
            for field in schema["fields"]:
                if field["name"] == column:
                    field.update(fields)
        file.write_text(json.dumps(metadata))
        file.with_name(f".{file.name}.crc").unlink(missing_ok=True)

    def append(self, rows: pa.Table, partition: str = "", *, with_bounds: bool = True) -> None:
        """Commit one file that has just these columns and types, into a partition such as `a=1`."""
        file = self._data_file(rows, partition, with_bounds)
        self.java().newFastAppend().appendFile(file).commit()

    def delete_keys(self, keys: pa.Table, partition: str = "") -> None:
        """Commit an equality delete. Without a partition, it applies to all of them."""
        self.java().newRowDelta().addDeletes(self._equality_file(keys, partition)).commit()

    def upsert(self, rows: pa.Table, *key: str) -> None:
        """Commit rows together with an equality delete of their keys, as Flink does."""
        data, deletes = self._data_file(rows, ""), self._equality_file(rows.select(key), "")
        self.java().newRowDelta().addRows(data).addDeletes(deletes).commit()

    def _data_file(self, rows: pa.Table, partition: str, with_bounds: bool = True) -> Any:
        builder = self.api.DataFiles.builder(self._spec(partition))
        return self._write(builder, rows, partition, with_bounds)

    def _equality_file(self, keys: pa.Table, partition: str) -> Any:
        gateway: Any = self.spark.sparkContext._gateway
        ids = gateway.new_array(gateway.jvm.int, keys.num_columns)
        for index, field_id in enumerate(self._ids(keys)):
            ids[index] = field_id
        builder = self.api.FileMetadata.deleteFileBuilder(self._spec(partition))
        return self._write(builder.ofEqualityDeletes(ids), keys, partition)

    def _spec(self, partition: str) -> Any:
        table = self.java()
        if partition:
            return table.spec()
        return next(spec for spec in table.specs().values() if spec.isUnpartitioned())

    def _ids(self, rows: pa.Table) -> list[int]:
        schema = self.java().schema()
        return [schema.findField(name).fieldId() for name in rows.column_names]

    def _write(self, builder: Any, rows: pa.Table, partition: str, with_bounds: bool = True) -> Any:
        """Write a file with the table's field ids, and finish its description in `builder`."""
        fields = zip(rows.column_names, rows.schema.types, self._ids(rows), strict=True)
        schema = pa.schema(field_with_id(*field) for field in fields)
        path = self.path / "data" / partition / f"{uuid.uuid4()}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        with_ids = pa.Table.from_arrays(rows.columns, schema=schema)
        pq.write_table(with_ids, path, store_schema=False, store_decimal_as_integer=True)
        file = self.java().io().newInputFile(str(path))
        builder.withInputFile(file).withFormat("parquet").withRecordCount(rows.num_rows)
        if with_bounds:
            config = self.api.MetricsConfig.getDefault()
            builder.withMetrics(self.api.parquet.ParquetUtil.fileMetrics(file, config))
        if partition:
            builder.withPartitionPath(partition)
        return builder.build()
