"""Both directions on Azurite. Readers get a local copy of the blobs: DuckDB's `delta_scan`
ignores a custom endpoint, and would call the real Azure."""

import pytest
from azurite import ACCOUNT, CONTAINER
from lakes import delta_table, results, statuses
from plain_iceberg import PlainIceberg, StandIn

from harness.cli import repeated
from harness.delta_rs import people
from harness.handwritten import changed, column, protocol, removal
from harness.rows import canonical

ROOTS = {
    "az": f"az://{CONTAINER}",
    "abfss": f"abfss://{CONTAINER}@{ACCOUNT}.dfs.core.windows.net",
}


@pytest.fixture
def flags(azurite):
    return repeated("--storage-option", azurite.storage_options())


@pytest.mark.parametrize("scheme", ROOTS)
def test_from_delta(lakemirror, azurite, flags, handwritten, tmp_path, scheme):
    prefix = f"{scheme}/from delta"
    uri = f"{ROOTS[scheme]}/{prefix}"

    def assert_mirrored(rows):
        azurite.upload(handwritten.path, prefix)
        report = lakemirror.sync(uri, *flags)
        assert report["mirror"] == f"{uri}/_iceberg"
        copy = StandIn(uri, azurite.download(prefix, tmp_path / report["position"]))
        assert canonical(copy.rows(report["mirror"])) == canonical(rows)

    columns = [column("id", "long"), column("name", "string"), column("region", "string")]
    add = handwritten.file(people(0, 6))
    handwritten.commit(protocol("deletionVectors"), handwritten.metadata(*columns), add)
    assert_mirrored(people(0, 6))
    handwritten.commit(removal(add), changed(add, deletionVector=handwritten.vector([0, 1])))
    handwritten.commit(handwritten.file(people(6, 9)))
    assert_mirrored(people(2, 9))
    lakemirror.sync(uri, *flags, expect="up-to-date")


@pytest.mark.parametrize("scheme", ROOTS)
def test_from_iceberg(lakemirror, quick_delta_readers, azurite, flags, tmp_path, scheme):
    prefix = f"{scheme}/from-iceberg"
    uri = f"{ROOTS[scheme]}/{prefix}"
    source = PlainIceberg(tmp_path / "source", location=uri)

    def assert_mirrored(rows):
        azurite.upload(source.path, prefix)
        report = lakemirror.sync(uri, *flags)
        assert report["mirror"] == uri
        copy = azurite.download(prefix, tmp_path / report["position"])
        quick_delta_readers.assert_rows(copy, rows)

    source.table.append(people(0, 3))
    assert_mirrored(people(0, 3))
    source.table.append(people(3, 6))
    source.table.delete("id < 3")
    assert_mirrored(people(3, 6))
    lakemirror.sync(uri, *flags, expect="up-to-date")


def test_recursive_with_credentials_from_the_environment(lakemirror, azurite, tmp_path):
    delta_table(tmp_path / "a")
    delta_table(tmp_path / "deep/b")
    azurite.upload(tmp_path, "many")
    cli = lakemirror.with_env({k.upper(): v for k, v in azurite.storage_options().items()})

    reports = results(cli, "sync", f"{ROOTS['az']}/many", "--recursive")

    assert statuses(reports) == {"a": "synced", "b": "synced"}
