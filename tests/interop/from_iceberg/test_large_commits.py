"""A first commit that is too large to write in one piece."""

import json
import os

import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType

from harness.delta_rs import people
from operation.plain_iceberg import PlainIceberg

FILES = 1000


@pytest.fixture
def source(tmp_path):
    table = PlainIceberg(tmp_path / "t")
    pq.write_table(people(0, 1), tmp_path / "row.parquet")
    paths = [table.path / f"{number}-{'x' * 100}.parquet" for number in range(FILES)]
    for path in paths:
        os.link(tmp_path / "row.parquet", path)
    table.table.add_files([path.as_uri() for path in paths])
    return table


def test_readers_take_its_schema_from_the_checksum_file(lakemirror, delta_readers, source):
    lakemirror.sync(source.path)

    commit, checksum = (source.path / f"_delta_log/{0:020}.{end}" for end in ("json", "crc"))
    stated = json.loads(checksum.read_text())
    size = next(source.path.glob("*.parquet")).stat().st_size
    assert commit.stat().st_size > 300_000
    assert (stated["numFiles"], stated["tableSizeBytes"]) == (FILES, FILES * size)
    assert [reader.read(source.path).num_rows for reader in delta_readers] == [FILES] * 3
    lakemirror.verify(source.path)

    checksum.write_text(checksum.read_text().replace("region", "area"))
    report = lakemirror.verify(source.path, expect="differs")
    assert report.difference("metadata")["file"] == checksum.as_uri()


def test_a_later_schema_outranks_it(lakemirror, delta_readers, source):
    lakemirror.sync(source.path)
    source.table.update_schema().add_column("score", LongType()).commit()
    lakemirror.sync(source.path)

    for reader in delta_readers:
        assert reader.read(source.path)["score"].null_count == FILES
