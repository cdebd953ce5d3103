"""ORC and Avro data files become Parquet, and delete files in those formats are read."""

import pytest

COLUMNS = {
    "id": "cast(id AS bigint)",
    "small": "cast(id AS int)",
    "flag": "id % 2 = 0",
    "ratio": "cast(id / 3 AS float)",
    "amount": "cast(id / 7 AS double)",
    "price": "cast(id - 2.25 AS decimal(9, 2))",
    "huge": "cast(id - 2.25 AS decimal(30, 2))",
    "day": "date_add(DATE '1969-12-29', cast(id AS int))",
    "instant": "timestamp_micros(id * 1000001 - 3000000)",
    "far": "TIMESTAMP '9999-12-31 23:59:59.999999'",
    "wall": "TIMESTAMP_NTZ '2024-03-10 02:30:00.000001'",
    "`odd name`": "if(id = 1, NULL, 'n' || id)",
    "bytes": "cast('b' || id AS binary)",
    "tags": "if(id = 2, NULL, array(id, NULL))",
    "counts": "map('k', id)",
    "by_number": "map(id, 'v')",
    "point": "if(id = 4, NULL, named_struct('x', id, 'y', array('a')))",
    "region": "'r' || id % 2",
}


@pytest.mark.parametrize("file_format", ["orc", "avro"])
@pytest.mark.parametrize("mirror_format", ["delta", "iceberg"])
def test_every_type(lakemirror, delta_readers, readers, iceberg, file_format, mirror_format):
    selected = ", ".join(f"{value} AS {name}" for name, value in COLUMNS.items())
    settings = f"'write.format.default' = '{file_format}', 'write.delete.mode' = 'merge-on-read'"
    iceberg.sql(
        f"CREATE TABLE $t USING iceberg PARTITIONED BY (region) TBLPROPERTIES ({settings}) "
        f"AS SELECT {selected} FROM range(0, 8, 1, 1)",
        "DELETE FROM $t WHERE id = 3",
    )
    assert list(iceberg.path.rglob(f"*-deletes.{file_format}"))
    refusal = lakemirror.sync(iceberg.path, "--to", mirror_format, expect="refused").refusal()
    assert "Pass --repair, which copies 2 of 2 files" in refusal

    report = lakemirror.sync(iceberg.path, "--to", mirror_format, "--repair")

    readers = delta_readers if mirror_format == "delta" else readers
    readers.assert_rows(report.mirror, iceberg.rows(), ["id > 4", "region = 'r1'"])
    lakemirror.verify(iceberg.path, "--to", mirror_format)


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_a_table_that_changed_its_format_and_columns(
    lakemirror, delta_readers, iceberg, file_format
):
    iceberg.create(properties={"write.format.default": file_format})
    iceberg.insert(0, 4)
    lakemirror.sync(iceberg.path, "--repair")
    iceberg.sql("ALTER TABLE $t SET TBLPROPERTIES ('write.format.default' = 'parquet')")
    iceberg.insert(4, 8)
    iceberg.delete_keys(iceberg.rows().select(["id"]).sort_by("id").take([1, 5]))
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title", "ALTER TABLE $t ADD COLUMN name int")

    report = lakemirror.sync(iceberg.path)

    delta_readers.assert_rows(report.mirror, iceberg.rows())
    lakemirror.verify(iceberg.path)


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_delete_files_alone_need_no_repair(lakemirror, quick_delta_readers, iceberg, file_format):
    iceberg.create(properties={"write.delete.format.default": file_format})
    iceberg.insert(0, 6)
    iceberg.sql("DELETE FROM $t WHERE id = 1")
    assert list(iceberg.path.rglob(f"*-deletes.{file_format}"))

    report = lakemirror.sync(iceberg.path)

    quick_delta_readers.assert_rows(report.mirror, iceberg.rows())


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_a_truncated_delete_file_brings_no_row_back(lakemirror, iceberg, file_format):
    iceberg.create(properties={"write.delete.format.default": file_format})
    iceberg.insert(0, 6)
    iceberg.sql("DELETE FROM $t WHERE id = 1")
    (file,) = iceberg.path.rglob(f"*-deletes.{file_format}")
    file.write_bytes(file.read_bytes()[:-30])

    assert file.name in lakemirror.sync(iceberg.path, expect="failed")["error"]


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_values_are_checked_as_in_parquet(lakemirror, iceberg, file_format):
    iceberg.create("c array<struct<x: int>>", properties={"write.format.default": file_format})
    iceberg.sql("INSERT INTO $t VALUES (NULL)")

    report = lakemirror.sync(iceberg.path, "--to", "iceberg", "--repair")

    assert report.codes == {"null-collection-of-structs"}
