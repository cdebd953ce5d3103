"""`verify --reader duckdb`, with DuckDB's own program."""

import uuid

import pyarrow as pa
import pytest
from pyiceberg.types import StringType

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.handwritten import column, protocol
from harness.minio import PASSWORD
from operation.plain_iceberg import PlainIceberg
from verify.duckdb_user import OFFLINE, duckdb_user
from verify.sources import from_delta, from_iceberg

READER = ["--reader", "duckdb"]


@pytest.fixture(scope="module")
def user(lakemirror, tmp_path_factory):
    return duckdb_user(lakemirror, tmp_path_factory.mktemp("home"))


def filters(report):
    return {trial["filter"]: (trial["rows"], trial["files_skipped"]) for trial in report["filters"]}


@pytest.fixture(params=["iceberg", "delta"])
def mirrored(request, user, handwritten, tmp_path):
    if request.param == "iceberg":
        return handwritten.path, from_delta(user, handwritten)
    return tmp_path / "ice", from_iceberg(user, handwritten, tmp_path / "ice")


def test_a_sound_mirror_skips_files(user, mirrored):
    report = user.verify(mirrored[0], *READER)

    assert report["notes"] == []
    assert filters(report)["\"id\" = '8'::BIGINT"] == (1, 2)
    assert filters(report)["\"region\" = 'r0'::VARCHAR"] == (2, 2)


def test_a_deleted_row_that_is_back_is_shown(user, mirrored):
    mirrored[1].lose_vector()

    report = user.verify(mirrored[0], *READER, expect="differs")

    shown = [row for difference in report["differences"] for row in difference.get("rows", [])]
    assert shown == ["only in the mirror: {'id': 3, 'name': n3, 'region': r0}"]


def test_other_values_name_their_column(user, mirrored):
    mirrored[1].change_partition()

    report = user.verify(mirrored[0], *READER, expect="differs")

    assert report.difference("rows")["column"] == "region"


def test_a_filter_that_loses_rows(user, mirrored):
    mirrored[1].narrow_bound()

    report = user.verify(mirrored[0], *READER, expect="differs")

    assert "and DuckDB returns 0" in report.difference("filter")["message"]


def test_a_mirror_that_is_behind_is_read_at_its_position(user, delta_rs_table):
    delta_rs_table.append(people(0, 3))
    user.sync(delta_rs_table.path)
    delta_rs_table.append(people(3, 6))

    assert user.verify(delta_rs_table.path, *READER, expect="behind")["notes"] == []


def test_a_schema_that_has_changed_since(user, tmp_path):
    source = PlainIceberg(tmp_path)
    source.table.append(people(0, 3))
    user.sync(tmp_path)
    source.table.update_schema().delete_column("name").commit()
    source.table.update_schema().add_column("name", StringType()).commit()
    assert user.verify(tmp_path, *READER, expect="behind")["notes"] == []

    user.sync(tmp_path, "--readers", "spec")
    source.table.append(people(3, 6))

    report = user.verify(tmp_path, *READER, expect="behind")
    assert "under the mirror's schema" in report["notes"][0]


def test_a_name_that_would_end_its_quotes(user, handwritten):
    handwritten.commit(protocol(), handwritten.metadata(column("a\0b", "long")))
    user.sync(handwritten.path)

    assert "holds NUL" in user.verify(handwritten.path, *READER, expect="failed")["error"]


def test_names_and_values_stay_text(user, tmp_path):
    table, name = DeltaRsTable(tmp_path / "it's"), "a\"'); --"
    nested = [{"x": 1, "y": [1]}, {"x": 2, "y": None}]
    table.append(pa.table({name: ["'\n.exit\n", "é;"], "s": nested}))
    user.sync(table.path, "--exclude-column", "s.x")

    report = user.verify(table.path, *READER)

    assert [rows for rows, _ in filters(report).values()] == [1, 1, 0]
    assert report["notes"] == []


def test_a_column_that_duckdb_misreads_in_the_source(user, handwritten):
    columns = [column("id", "long"), column("p", "string")]
    add = handwritten.file(pa.table({"id": [1]}), partition={"p": ""})
    handwritten.commit(protocol(), handwritten.metadata(*columns, partition_by=["p"]), add)
    user.sync(handwritten.path)

    (note,) = user.verify(handwritten.path, *READER)["notes"]

    assert note.startswith("DuckDB misreads column p of the source")


def test_rows_that_duckdb_loses_from_the_source(user, iceberg):
    iceberg.create(partition_by="region")
    iceberg.sql("INSERT INTO $t VALUES (1, 'a', 'r0'), (1, 'b', 'r1')")
    iceberg.delete_keys(pa.table({"id": [1]}), "region=r0")
    user.sync(iceberg.path)

    report = user.verify(iceberg.path, *READER)

    assert "equality deletes" in report["notes"][0]
    assert report["rows"] == 1


def test_a_misread_that_a_finding_predicts_is_a_difference(user, spark, spark_table):
    rows = spark.sql("SELECT 1 AS id, array(1, 2) AS tags").write.format("delta")
    rows.option("delta.columnMapping.mode", "name").save(str(spark_table.path))
    user.sync(spark_table.path, "--readers", "spec")

    difference = user.verify(spark_table.path, *READER, expect="differs").difference("rows")

    assert difference["column"] == "tags"
    assert "list-without-element-ids predicts" in difference["message"]


def test_duckdb_gets_our_storage_options(user, minio):
    table = DeltaRsTable(minio.uri(uuid.uuid4().hex), minio.storage_options())
    table.append(people(0, 3))
    flags = repeated("--storage-option", minio.storage_options())
    user.sync(table.uri, *flags)

    report = user.verify(table.uri, *flags, *READER)

    assert (report["notes"], len(report["filters"])) == ([], 9)
    assert PASSWORD not in str(report)


def test_a_duckdb_without_extensions_is_a_failure(user, orders, tmp_path):
    user.sync(orders.path)
    (tmp_path / ".duckdbrc").write_text(OFFLINE)

    report = user.with_env({"HOME": str(tmp_path)}).verify(orders.path, *READER, expect="failed")

    assert "INSTALL delta" in report["error"]


@pytest.mark.parametrize(
    ("option", "status", "said"),
    [
        ("program=/no/duckdb", 1, "pip install duckdb-cli"),
        ("programme=x", 2, "programme is not an option"),
        ("init=-- Jo's key\nSET s3_secret_access_key 'hunter22'", 1, "syntax error"),
    ],
)
def test_a_bad_option(user, orders, option, status, said):
    done = user.run("verify", orders.path, *READER, "--reader-option", option)

    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    assert "hunter22" not in done.stderr
