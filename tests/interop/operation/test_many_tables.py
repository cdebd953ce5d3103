"""Finding tables, keeping them apart, sharing them out, and `status`."""

import shutil

import pytest
from lakes import delta_table, results, statuses
from plain_iceberg import PlainIceberg

from harness.delta_rs import people
from harness.files import commit_file, contents, copy_table
from harness.handwritten import HandwrittenTable, column, protocol

POLL = ["--poll-interval", "200ms"]


@pytest.fixture
def lake(tmp_path):
    (tmp_path / "lake").mkdir()
    return tmp_path / "lake"


def broken_table(path):
    delta_table(path)
    commit_file(path, 0).write_text("{not JSON\n")


def refused_table(path):
    table = HandwrittenTable(path)
    table.commit(protocol("aFeatureOfTheFuture"), table.metadata(column("id", "long")))


@pytest.mark.parametrize("target", [None, "mirrors", "lake/mirrors"])
def test_recursive(lakemirror, quick_readers, quick_delta_readers, lake, target):
    """The second run meets the first one's mirrors, and must take none for a source."""
    delta_table(lake / "a", 3)
    delta_table(lake / "sales/eu west/b", 4)
    delta_table(lake / "_trash/hidden")
    PlainIceberg(lake / "sales/c").table.append(people(0, 5))
    (lake / "empty").mkdir()
    (lake / "notes.txt").write_text("no table")
    command = ["sync", f"{lake}/", "--recursive"]
    command += ["--target", lake.parent / target] if target else []

    reports = results(lakemirror, *command)

    assert statuses(reports) == dict.fromkeys("abc", "synced")
    quick_readers.assert_rows(reports["a"].mirror, people(0, 3))
    quick_readers.assert_rows(reports["b"].mirror, people(0, 4))
    quick_delta_readers.only("duckdb").assert_rows(reports["c"].mirror, people(0, 5))
    place = f"{target}/sales/eu west/b" if target else "lake/sales/eu west/b/_iceberg"
    assert reports["b"].mirror == lake.parent / place
    assert statuses(results(lakemirror, *command)) == dict.fromkeys("abc", "up-to-date")


def test_recursive_on_s3(lakemirror, minio):
    for name in ("a", "deep/er/b"):
        delta_table(minio.uri(f"recursive/{name}"), 3, minio.storage_options())
    delta_table(minio.uri("recursive-not/c"), 3, minio.storage_options())
    cli = lakemirror.with_env({k.upper(): v for k, v in minio.storage_options().items()})

    reports = results(cli, "sync", "s3a://lake/recursive/", "--recursive")

    assert statuses(reports) == {"a": "synced", "b": "synced"}
    assert reports["b"]["mirror"] == "s3a://lake/recursive/deep/er/b/_iceberg"


def test_sync_goes_on_past_bad_tables(lakemirror, quick_readers, lake):
    broken_table(lake / "a")
    refused_table(lake / "b")
    delta_table(lake / "c")
    command = ["sync", lake, "--recursive", "--jobs", 1]

    reports = results(lakemirror, *command, exit_code=1)
    assert statuses(reports) == {"a": "failed", "b": "refused", "c": "synced"}
    quick_readers.assert_rows(lake / "c/_iceberg", people(0, 3))

    shutil.rmtree(lake / "a")
    assert statuses(results(lakemirror, *command, exit_code=3)) == {
        "b": "refused",
        "c": "up-to-date",
    }


def test_watch_goes_on_past_bad_tables(watch, quick_readers, lake):
    broken_table(lake / "a")
    refused_table(lake / "b")
    table = delta_table(lake / "c")

    service = watch(lake, "--recursive", "--jobs", 1, *POLL)
    service.reaches("a", "failed")
    service.reaches("b", "refused")
    service.reaches("c", "synced", 0)
    table.append(people(3, 6))
    service.reaches("c", "synced", 1)

    quick_readers.assert_rows(lake / "c/_iceberg", people(0, 6))
    assert len(service.reports()) == 4, "a fault that persists is reported once"


def test_watch_follows_tables_that_come_and_go(watch, quick_readers, lake, tmp_path):
    """Tables arrive and leave by a rename, so that none is ever seen half made."""
    service = watch(lake, "--recursive", "--listen", "127.0.0.1:0", *POLL)
    service.until(lambda: service.request("GET", "/readyz").ok, "an empty lake to be ready")
    for name in "ab":
        delta_table(tmp_path / name).path.rename(lake / name)
        service.reaches(name, "synced", 0)
    assert service.metrics()["tables",] == 2

    (lake / "a").rename(tmp_path / "deleted")
    service.until(lambda: service.metrics()["tables",] == 1, "the table to be dropped")
    assert {key[1] for key in service.metrics() if key[1:]} == {f"file://{lake}/b"}
    assert not (lake / "a").exists()

    again = delta_table(tmp_path / "a", 5)
    again.append(people(5, 7))
    again.path.rename(lake / "a")
    service.reaches("a", "synced", 1)
    quick_readers.assert_rows(lake / "a/_iceberg", people(0, 7))
    assert service.stop() == 0


def test_shards_split_the_tables(lakemirror, lake, tmp_path):
    names = [f"t{number}" for number in range(30)]
    model = delta_table(tmp_path / "model")
    for name in names:
        copy_table(model.path, lake / name)

    shards = [results(lakemirror, "sync", lake, "--recursive", f"--shard={i}/3") for i in range(3)]

    assert sorted(name for shard in shards for name in shard) == sorted(names)
    assert all(set(statuses(shard).values()) == {"synced"} for shard in shards)
    named = [f"file:{lake}/{name}/" for name in reversed(names)]
    assert results(lakemirror, "status", *named, "--shard=1/3").keys() == shards[1].keys()


@pytest.mark.parametrize("shard", ["3/3", "0/0", "1"])
def test_a_shard_that_cannot_be(lakemirror, lake, shard):
    done = lakemirror.run("sync", lake, "--recursive", "--shard", shard)

    assert done.returncode == 2
    assert "--shard" in done.stderr


def test_status(lakemirror, lake):
    current, behind = delta_table(lake / "current"), delta_table(lake / "behind")
    iceberg = PlainIceberg(lake / "iceberg")
    iceberg.table.append(people(0, 3))
    mirrored = str(iceberg.table.current_snapshot().snapshot_id)
    results(lakemirror, "sync", lake, "--recursive")
    new = delta_table(lake / "new")
    behind.append(people(3, 4))
    behind.append(people(4, 5))
    iceberg.table.append(people(3, 4))
    before = contents(lake)

    reports = results(lakemirror, "status", lake, "--recursive")
    text = lakemirror.run("status", lake, "--recursive").stdout

    assert {name: (r.get("position"), r["lag"]["versions"]) for name, r in reports.items()} == {
        "current": ("0", 0),
        "behind": ("0", 2),
        "iceberg": (mirrored, 1),
        "new": (None, 1),
    }
    assert f"{current.path}: up to date at version 0" in text
    assert f"{behind.path}: at version 0, 2 versions and " in text
    assert f"{new.path}: no mirror yet" in text
    assert contents(lake) == before


def test_status_of_bad_tables(lakemirror, lake):
    broken_table(lake / "a")
    refused_table(lake / "b")
    lakemirror.sync(delta_table(lake / "c").path)

    reports = results(lakemirror, "status", lake, "--recursive", exit_code=1)

    assert statuses(reports) == {"a": "failed", "b": "refused", "c": "up-to-date"}
    assert "aFeatureOfTheFuture" in reports["b"].refusal()
