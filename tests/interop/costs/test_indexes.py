"""A commit reads only what it changes, and is right whatever has become of the indexes."""

import json
import shutil
import time
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
from fastavro import reader, writer

from harness.delta_readers import DeltaRs
from harness.duckdb_session import connect
from harness.files import commit_file
from lakebench import iceberg_mirror
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.files import ROWS, Shape
from lakebench.linked.iceberg import LinkedIceberg

SMALL = Shape(files=2_500, columns=3)


def flip_bytes(path):
    """Spares the start of an index, so that its damage shows only in a search."""
    content = path.read_bytes()
    path.write_bytes(content[:2000] + bytes(byte ^ 1 for byte in content[2000:]))


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut-short": lambda path: path.write_bytes(path.read_bytes()[:3000]),
    "flipped": flip_bytes,
}


@contextmanager
def spoiled_but_for(manifests, paths):
    """Overwrites every block of some uncompressed manifests that lists none of these paths."""
    originals = {manifest: manifest.read_bytes() for manifest in manifests}
    for manifest, content in originals.items():
        marker = content[-16:]
        header, *blocks = content.split(marker)
        kept = (b if any(p.encode() in b for p in paths) else bytes(len(b)) for b in blocks)
        manifest.write_bytes(marker.join([header, *kept]))
        assert manifest.read_bytes() != content
    yield
    for manifest, content in originals.items():
        manifest.write_bytes(content)


def test_new_vectors_read_only_their_files_blocks(lakemirror, tmp_path):
    table = LinkedDelta(tmp_path, SMALL)
    lakemirror.sync(tmp_path)
    manifests = iceberg_mirror.data_manifests(tmp_path / "_iceberg")
    table.merge(1)

    with spoiled_but_for(manifests, table.files.deleted_rows):
        assert lakemirror.run("sync", tmp_path).returncode == 0

    table.check()


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_iceberg_mirror_rebuilds_its_index(lakemirror, tmp_path, damage):
    table = LinkedDelta(tmp_path, SMALL)
    lakemirror.sync(tmp_path)
    [index] = tmp_path.glob("_iceberg/metadata/*.index")
    DAMAGE[damage](index)

    table.merge(5)
    table.rewrite(2)
    table.merge(5)
    lakemirror.sync(tmp_path)

    table.check()
    assert set(tmp_path.glob("_iceberg/metadata/*.index")) - {index}


def test_housekeeping_keeps_the_index_of_many_commits(lakemirror, tmp_path):
    table = LinkedDelta(tmp_path, Shape(files=10_000, columns=1))
    flags = ["--keep-versions", 1, "--grace-period", "1s"]
    for _ in range(4):
        table.rewrite(1)
        table.merge(3)
        lakemirror.sync(tmp_path, *flags)
    time.sleep(1.5)
    lakemirror.sync(tmp_path, expect="up-to-date")

    table.check()
    [manifest_list] = tmp_path.glob("_iceberg/metadata/snap-*")
    with manifest_list.open("rb") as file:
        named = reader(file).metadata["lakemirror.path-files"].split()
    assert sorted(named) == sorted(path.name for path in manifest_list.parent.glob("*.index"))
    assert 1 <= len(named) <= 2


def test_a_file_with_new_bounds_keeps_its_row_ids(lakemirror, tmp_path):
    def first_row_ids():
        manifests = {str(path): path for path in iceberg_mirror.data_manifests(mirror)}
        with max(mirror.glob("metadata/snap-*"), key=lambda p: p.stem[-1]).open("rb") as file:
            listed = [each for each in reader(file) if each["content"] == 0]
        ids = {}
        for each in listed:
            next_id = each["first_row_id"]
            with manifests[each["manifest_path"].removeprefix("file://")].open("rb") as file:
                for data_file in (entry["data_file"] for entry in reader(file)):
                    own = data_file["first_row_id"]
                    ids[data_file["file_path"]] = next_id if own is None else own
                    next_id += ROWS * (own is None)
        return ids

    table, mirror = LinkedDelta(tmp_path, SMALL), tmp_path / "_iceberg"
    lakemirror.sync(tmp_path, "--format-version", 3)
    before = first_row_ids()
    table.merge(20)
    commit = commit_file(tmp_path, 2)
    commit.write_text(commit.read_text().replace('\\"c0\\":-', '\\"c0\\":-1'))
    manifests = iceberg_mirror.data_manifests(mirror)

    lakemirror.sync(tmp_path)

    assert not set(manifests) <= set(iceberg_mirror.data_manifests(mirror))
    assert before.items() < first_row_ids().items()


def test_position_deletes_read_only_their_files_manifests(lakemirror, tmp_path):
    table = LinkedIceberg(tmp_path, Shape(files=12_000, columns=1))
    manifests = list(tmp_path.glob("metadata/*-m?.avro"))
    lakemirror.sync(tmp_path)
    table.merge(1)
    [path] = table.files.deleted_rows
    holds_path = table.files.first.index(path) // 10_000
    [other] = (each for each in manifests if not each.name.endswith(f"-m{holds_path}.avro"))
    other.unlink()

    lakemirror.sync(tmp_path)

    table.check()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_sources_index_is_rebuilt(lakemirror, tmp_path, damage):
    table, index = LinkedIceberg(tmp_path, SMALL), tmp_path / "_delta_log/_source_index"
    lakemirror.sync(tmp_path)
    size = index.stat().st_size
    DAMAGE[damage](index)

    for _ in range(2):
        table.merge(10)
        lakemirror.sync(tmp_path)
        table.check()
    assert index.stat().st_size > size


def test_the_index_of_another_table_finds_nothing_and_hides_nothing(lakemirror, tmp_path):
    table, other = (LinkedIceberg(tmp_path / name, SMALL) for name in "ab")
    for each in (table, other):
        lakemirror.sync(each.root)
    shutil.copy(other.root / "_delta_log/_source_index", table.root / "_delta_log")

    table.merge(10)
    lakemirror.sync(table.root)

    table.check()


@pytest.mark.parametrize("change", ["paths", "blocks"])
def test_manifests_that_were_rewritten_in_place_hide_nothing(lakemirror, tmp_path, change):
    def rewrite_manifest(old, new, **options):
        with manifest.open("rb") as file:
            entries = reader(file)
            schema, header, entries = entries.writer_schema, entries.metadata, list(entries)
        for data_file in (entry["data_file"] for entry in entries):
            data_file["file_path"] = data_file["file_path"].replace(old, new)
        with manifest.open("wb") as file:
            writer(file, schema, entries, metadata=header, **options)

    table, here = LinkedIceberg(tmp_path, SMALL), str(tmp_path)
    [manifest] = tmp_path.glob("metadata/*-m0.avro")
    before = "/old/place" if change == "paths" else here
    rewrite_manifest(here, before)
    lakemirror.sync(tmp_path, "--relocate", f"/old/place={here}")
    rewrite_manifest(before, here, sync_interval=5000)

    table.merge(20)
    lakemirror.sync(tmp_path)

    table.check()


def test_a_delete_file_for_many_data_files_finds_them_all(lakemirror, tmp_path):
    table = LinkedIceberg(tmp_path, SMALL, block_bytes=1)
    lakemirror.sync(tmp_path)
    table.merge(30, in_one_file=True)
    table.merge(30, in_one_file=True)

    lakemirror.sync(tmp_path)

    table.check()
    assert DeltaRs().read(tmp_path).num_rows == len(table.files) * ROWS - 60


def test_a_dry_run_writes_no_index(lakemirror, tmp_path):
    LinkedIceberg(tmp_path, SMALL)

    lakemirror.sync(tmp_path, "--dry-run", expect="planned")

    assert not (tmp_path / "_delta_log").exists()


def test_a_checkpoint_copies_the_row_groups_that_no_commit_has_touched(lakemirror, tmp_path):
    def row_groups(version):
        path = commit_file(tmp_path, version).with_suffix(".checkpoint.parquet")
        file = pq.ParquetFile(path)
        groups = (file.read_row_group(n, ["add"])["add"] for n in range(file.num_row_groups - 1))
        return [tuple(json.dumps(add) for add in group.to_pylist()) for group in groups]

    table = LinkedIceberg(tmp_path, Shape(files=19_000))
    lakemirror.sync(tmp_path)
    table.merge(1)
    for _ in range(18):
        table.append()

    lakemirror.sync(tmp_path)

    [changed] = table.files.deleted_rows
    untouched = [group for group in row_groups(0) if not any(changed in add for add in group)]
    assert len(untouched) == 2
    assert set(untouched) < set(row_groups(19))
    for version in range(19):
        commit_file(tmp_path, version).unlink()
    table.merge(20)
    lakemirror.sync(tmp_path)
    table.check()
    listed = connect("delta").sql(f"SELECT count(*) FROM delta_list_files('{tmp_path}')")
    assert listed.fetchone() == (len(table.files),)


@pytest.mark.parametrize("keeps_footer_entry", [True, False])
def test_a_checkpoint_without_its_hashes_is_read_whole(lakemirror, tmp_path, keeps_footer_entry):
    table = LinkedIceberg(tmp_path, SMALL)
    lakemirror.sync(tmp_path)
    checkpoint = commit_file(tmp_path, 0).with_suffix(".checkpoint.parquet")
    rows = pq.read_table(checkpoint)
    rows = rows.take(list(reversed(range(len(rows)))))
    entries = pq.read_metadata(checkpoint).metadata
    assert b"lakemirror.path-hashes" in entries
    pq.write_table(rows.replace_schema_metadata(entries if keeps_footer_entry else {}), checkpoint)

    for _ in range(10):
        table.merge(5)
    lakemirror.sync(tmp_path)

    table.check()


def test_damage_in_a_checkpoint_is_reported_and_not_copied(lakemirror, tmp_path):
    table = LinkedIceberg(tmp_path, Shape(files=1_500))
    lakemirror.sync(tmp_path)
    [checkpoint] = tmp_path.glob("_delta_log/*.parquet")
    with checkpoint.open("r+b") as file:
        file.seek(checkpoint.stat().st_size // 2)
        file.write(b"damage")
    for _ in range(10):
        table.append()

    done = lakemirror.run("sync", tmp_path)

    assert f"{checkpoint} is corrupt: a row group does not match its checksum" in done.stderr
    assert list(tmp_path.glob("_delta_log/*.parquet")) == [checkpoint]
