"""Delta mirrors in Unity Catalog, mocked."""

import copy
from decimal import Decimal
from urllib.parse import unquote

import pyarrow as pa
import pytest
from pyiceberg.types import DoubleType

from catalogs.mocks.unity import API, TOKEN, Unity
from harness.delta_rs import people

NAME = "main.sales.people"


@pytest.fixture
def unity():
    with Unity() as mock:
        yield mock


@pytest.fixture
def source(catalog, namespace, tmp_path):
    return catalog.table(f"{namespace}.people").create(people(0, 6), tmp_path.as_uri(), "region")


@pytest.fixture
def sync(lakemirror, unity):
    def run(source, name=NAME, path="", expect="synced"):
        flags = ["--catalog", unity.url + path, "--catalog-option", f"token={TOKEN}"]
        return lakemirror.sync(source.metadata_location, *flags, "--name", name, expect=expect)

    return run


def columns(entry, *keys):
    return [tuple(column.get(key) for key in ("name", *keys)) for column in entry["columns"]]


@pytest.mark.parametrize("path", ["", API])
def test_a_mirror_is_registered_once(sync, quick_delta_readers, unity, source, path):
    assert sync(source, path=path)["published"] == NAME
    entry = unity.tables[NAME]
    source.append(people(6, 9))
    sync(source, path=path)

    assert unity.tables[NAME] is entry
    assert (entry["table_type"], entry["data_source_format"]) == ("EXTERNAL", "DELTA")
    assert columns(entry, "type_name", "position", "partition_index") == [
        ("id", "LONG", 0, None),
        ("name", "STRING", 1, None),
        ("region", "STRING", 2, 0),
    ]
    quick_delta_readers.assert_rows(entry["storage_location"], people(0, 9))


def test_column_types(sync, catalog, unity, namespace, tmp_path):
    rows = pa.table(
        {
            "count": pa.array([1], pa.int32()),
            "price": pa.array([Decimal("1.50")], pa.decimal128(20, 2)),
            "local": pa.array([0], pa.timestamp("us")),
            "tags": [["a"]],
            "sizes": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())),
            "place": [{"zip": "1"}],
        }
    )

    sync(catalog.table(f"{namespace}.typed").create(rows, tmp_path.as_uri()))

    assert columns(unity.tables[NAME], "type_name", "type_text") == [
        ("count", "INT", "int"),
        ("price", "DECIMAL", "decimal(20,2)"),
        ("local", "TIMESTAMP_NTZ", "timestamp_ntz"),
        ("tags", "ARRAY", "array<string>"),
        ("sizes", "MAP", "map<string,bigint>"),
        ("place", "STRUCT", "struct<`zip`:string>"),
    ]


def test_a_schema_change(sync, unity, source):
    sync(source)
    unity.tables[NAME]["comment"] = "Our customers"
    with source.update_schema() as schema:
        schema.add_column("score", DoubleType()).rename_column("name", "label")

    sync(source)

    assert columns(unity.tables[NAME]) == [("id",), ("label",), ("region",), ("score",)]
    assert unity.tables[NAME]["comment"] == "Our customers"


@pytest.mark.parametrize(
    "difference",
    [{"storage_location": "s3://lake/other"}, {"table_type": "MANAGED"}, {"properties": None}],
    ids=["elsewhere", "managed", "registered by someone else"],
)
def test_another_table_is_left_alone(sync, unity, source, difference):
    sync(source)
    unity.tables[NAME] |= difference | {"columns": []}
    before = copy.deepcopy(unity.tables)
    unity.log.clear()

    assert "another table" in sync(source, expect="failed")["error"]

    assert unity.tables == before
    assert {request.method for request, _ in unity.log} == {"GET"}


def test_a_location_with_a_space(sync, catalog, unity, namespace, tmp_path):
    location = f"file://{tmp_path}/my people"
    source = catalog.table(f"{namespace}.people").create(people(0, 3), location)

    sync(source)
    sync(source, expect="up-to-date")

    assert unquote(unity.tables[NAME]["storage_location"]) == location


@pytest.mark.parametrize(
    ("name", "said"),
    [("sales.people", "CATALOG.SCHEMA.TABLE"), ("other.sales.people", "Catalog not found")],
)
def test_a_wrong_name(sync, unity, source, name, said):
    assert said in sync(source, name, expect="failed")["error"]
    assert not unity.tables


def test_verify_compares_the_entry(lakemirror, sync, unity, source):
    flags = ["--catalog", unity.url, "--catalog-option", f"token={TOKEN}", "--name", NAME]
    sync(source)
    lakemirror.verify(source.metadata_location, *flags)
    unity.tables[NAME]["columns"].pop()

    report = lakemirror.verify(source.metadata_location, *flags, expect="differs")

    assert "has other columns" in report.difference("catalog")["message"]
