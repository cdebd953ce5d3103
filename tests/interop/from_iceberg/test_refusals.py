"""What has no exact Delta mirror is refused, with the column or the file and a remedy."""

import json
import shutil

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.files import contents

JSON = ['{"browser":"firefox","clicks":3}', "[1,2]"]


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_files_that_are_not_parquet(lakemirror, quick_delta_readers, iceberg, file_format):
    iceberg.create(properties={"write.format.default": file_format})
    iceberg.append(people(0, 3))
    lakemirror.sync(iceberg.path)
    iceberg.insert(3, 6)
    (file,) = iceberg.path.glob(f"data/*.{file_format}")

    report = lakemirror.sync(iceberg.path, expect="refused")

    assert report.codes == {"not-parquet"}
    assert file.name in report.refusal()
    assert "write.format.default=parquet" in report.refusal()
    quick_delta_readers.assert_rows(iceberg.path, people(0, 3))


def test_a_time_column(lakemirror, quick_delta_readers, iceberg):
    iceberg.create("id bigint, opens bigint")
    iceberg.redeclare("opens", {"type": "time"})
    rows = pa.table({"id": [1], "opens": pa.array([1], pa.time64("us"))})
    iceberg.append(rows)

    report = lakemirror.sync(iceberg.path, expect="refused")

    assert report.finding("unsupported-type")["column"] == "opens"
    assert "--exclude-column" in report.refusal()
    assert not (iceberg.path / "_delta_log").exists()
    lakemirror.sync(iceberg.path, "--exclude-column", "opens")
    quick_delta_readers.assert_rows(iceberg.path, rows.select(["id"]))


def test_a_default_that_old_files_rely_on(lakemirror, assert_mirrored, iceberg):
    iceberg.create(version=3)
    iceberg.append(people(0, 3))
    assert_mirrored()
    text, default = iceberg.api.types.Types.StringType.get(), iceberg.api.expressions.Expressions
    iceberg.java().updateSchema().addColumn("status", text, default.lit("active")).commit()

    report = lakemirror.sync(iceberg.path, expect="refused")

    assert report.finding("default-in-old-files")["column"] == "status"
    assert "Rewrite" in report.refusal()
    iceberg.sql(
        "CALL $system.rewrite_data_files('db.source', options => map('rewrite-all', 'true'))"
    )
    assert_mirrored("status = 'active'")


def test_a_replaced_table(lakemirror, assert_mirrored, iceberg):
    iceberg.create()
    iceberg.append(people(0, 3))
    assert_mirrored()
    log = contents(iceberg.path / "_delta_log")
    shutil.rmtree(iceberg.path / "metadata")
    iceberg.create()
    iceberg.append(people(5, 7))

    report = lakemirror.sync(iceberg.path, expect="refused")

    assert report.codes == {"source-replaced"}
    assert "--rebuild" in report.refusal()
    assert contents(iceberg.path / "_delta_log") == log
    assert_mirrored("id > 5", flags=["--rebuild"], ids=[5, 6])


def test_an_occupied_target(lakemirror, iceberg, delta_rs_table):
    iceberg.create()
    iceberg.append(people(0, 3))
    delta_rs_table.append(people(5, 7))
    before = contents(delta_rs_table.path)

    for flags in ([], ["--rebuild"]):
        flags += ["--target", delta_rs_table.path]
        assert lakemirror.sync(iceberg.path, *flags, expect="refused").codes == {"target-occupied"}

    assert contents(delta_rs_table.path) == before


def test_a_table_shaped_like_snowflakes(lakemirror, duckdb, quick_delta_readers, iceberg, tmp_path):
    """Spark cannot write geography, so it writes the same bytes as binary."""
    iceberg.create(
        "id int, name string, metadata variant, event_timestamp timestamp, status string, "
        "version int, geo binary",
        version=3,
        properties={"write.metadata.metrics.column.geo": "counts"},
    )
    point = f"x'0101000000{'00' * 16}'"
    iceberg.sql(
        f"INSERT INTO $t VALUES (1, 'a', parse_json('{JSON[0]}'), timestamp '2025-01-01', "
        f"'active', 1, {point}), (2, 'b', parse_json('{JSON[1]}'), NULL, 'closed', 2, NULL)"
    )
    plain = "id, name, event_timestamp, status, version"
    expected = iceberg.spark.sql(f"SELECT {plain} FROM {iceberg.name} ORDER BY id").toArrow()
    iceberg.redeclare("geo", {"type": "geography"})
    for column, default in {"status": "active", "version": 1}.items():
        iceberg.redeclare(column, {"initial-default": default, "write-default": default})
    with pytest.raises(Exception, match=r"(?i)geography"):
        duckdb.read(iceberg.path)

    report = lakemirror.sync(iceberg.path, expect="refused")
    refusals = [f for f in report["findings"] if f["effect"] == "untranslatable"]
    assert [(f["code"], f["column"]) for f in refusals] == [("unsupported-type", "geo")]
    assert "--exclude-column" in report.refusal()

    for reader, to, flags in (
        (quick_delta_readers["duckdb"], "delta", []),
        (duckdb, "iceberg", ["--target", tmp_path / "mirror"]),
    ):
        mirror = lakemirror.sync(iceberg.path, "--exclude-column", "geo", "--to", to, *flags).mirror
        columns = "* REPLACE (metadata::JSON AS metadata)"
        found = reader.query(f"SELECT {columns} FROM {to}_scan(?) ORDER BY id", str(mirror))
        assert found.drop_columns("metadata").to_pylist() == expected.to_pylist()
        assert [*map(json.loads, found["metadata"].to_pylist())] == [*map(json.loads, JSON)]
