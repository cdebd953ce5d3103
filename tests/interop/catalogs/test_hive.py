"""Hive Metastore's REST catalog, mocked."""

import pytest

from catalogs.mocks.hive import Hive
from harness.delta_rs import people

ACTOR = "header.x-actor-username=etl"


@pytest.fixture
def hive(catalog):
    with Hive(catalog.url) as mock:
        yield mock


def test_publishing(lakemirror, quick_readers, catalog, hive, table, namespace):
    flags = ["--catalog", hive.url, "--name", f"{namespace}.People", "--catalog-option", ACTOR]
    published = catalog.table(f"{namespace}.people")

    lakemirror.sync(f"file:{table.path}", *flags)
    quick_readers.assert_rows(published, people(0, 6))
    table.append(people(6, 9))
    lakemirror.sync(f"file:{table.path}", *flags)

    quick_readers.assert_rows(published, people(0, 9), ["region = 'r1'"])
    assert {request.headers["x-actor-username"] for request, _ in hive.log} == {"etl"}


def test_a_source_with_hadoops_file_paths(
    lakemirror, quick_delta_readers, catalog, hive, namespace, tmp_path
):
    source = catalog.table(f"{namespace}.people").create(people(0, 6), f"file:{tmp_path}", "region")
    paths = [
        source.metadata_location,
        *(task.file.file_path for task in source.scan().plan_files()),
    ]
    assert all(path.startswith(f"file:{tmp_path}/") for path in paths)
    flags = ["--source-catalog", hive.url, "--source-catalog-option", ACTOR]

    assert lakemirror.sync(f"{namespace}.*", *flags).mirror == tmp_path
    source.append(people(6, 9))
    lakemirror.sync(f"{namespace}.people", *flags)

    quick_delta_readers.assert_rows(tmp_path, people(0, 9), ["region = 'r1'"])


@pytest.mark.parametrize(
    ("path", "name", "options", "said"),
    [
        ("/iceberg", "people", [], "401 Unauthorized. Check the catalog's credentials"),
        ("", "people", ["--catalog-option", ACTOR], "/v1/config answered 404"),
        ("/iceberg", "eu.people", ["--catalog-option", ACTOR], "Invalid identifier"),
    ],
    ids=["no user", "no /iceberg", "nested namespace"],
)
def test_mistakes(lakemirror, hive, table, namespace, path, name, options, said):
    flags = ["--catalog", hive.origin + path, "--name", f"{namespace}.{name}", *options]

    assert said in lakemirror.sync(table.path, *flags, expect="failed")["error"]
