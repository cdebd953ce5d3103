"""A damaged Iceberg source gives exit code 1 and an error that names the file. The mirror stays."""

import pytest

from harness.delta_rs import people
from harness.files import DAMAGE, contents


def delete_by_key(iceberg):
    iceberg.delete_keys(people(0, 1).select(["id"]))


def delete_by_position(iceberg):
    iceberg.sql("DELETE FROM $t WHERE id = 0")


@pytest.mark.parametrize(
    ("version", "delete", "pattern"),
    [
        pytest.param(2, delete_by_key, "metadata/*.metadata.json", id="metadata-file"),
        pytest.param(2, delete_by_key, "metadata/snap-*.avro", id="manifest-list"),
        pytest.param(2, delete_by_key, "metadata/*-m0.avro", id="manifest"),
        pytest.param(2, delete_by_key, "data/*.parquet", id="equality-deletes"),
        pytest.param(2, delete_by_position, "data/*.parquet", id="position-deletes"),
        pytest.param(3, delete_by_position, "data/*.puffin", id="deletion-vector"),
    ],
)
def test_a_damaged_file(lakemirror, quick_delta_readers, iceberg, version, delete, pattern):
    iceberg.create(version=version)
    iceberg.append(people(0, 3))
    lakemirror.sync(iceberg.path)
    log, older = contents(iceberg.path / "_delta_log"), set(iceberg.path.glob(pattern))
    delete(iceberg)
    (file,) = set(iceberg.path.glob(pattern)) - older
    intact = file.read_bytes()
    damages = DAMAGE
    if file.suffix == ".puffin":
        # A vector is found by its offset: only damage to its own bytes, from the fifth on, counts.
        damages = {"cut": lambda b: b[:20], "one-bit": lambda b: b[:30] + b"\x55" + b[31:]}
        damages |= {name: DAMAGE[name] for name in ("garbage", "empty")}

    for name, damage in damages.items():
        file.write_bytes(damage(intact))
        assert file.name in lakemirror.sync(iceberg.path, expect="failed")["error"], name
        assert contents(iceberg.path / "_delta_log") == log, name

    quick_delta_readers.assert_rows(iceberg.path, people(0, 3))
    file.write_bytes(intact)
    lakemirror.sync(iceberg.path)
    quick_delta_readers.assert_rows(iceberg.path, people(1, 3))
