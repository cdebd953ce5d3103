"""`verify --reader pyiceberg` and `--reader delta-rs`, with the tests' own Python."""

import sys
import venv
from random import Random

import pytest

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.minio import PASSWORD
from histories.abilities import ALL_TYPES
from histories.arrow import to_arrow
from histories.schema import ID, Field, List, Map, Struct
from histories.values import draw
from verify.sources import from_delta, from_iceberg

PYTHON = "--reader-option", f"program={sys.executable}"
PYICEBERG = "--reader", "pyiceberg", *PYTHON
DELTA_RS = "--reader", "delta-rs", *PYTHON


@pytest.fixture(params=["iceberg", "delta"])
def mirrored(request, lakemirror, handwritten, tmp_path):
    """A source's directory, its mirror, and the flags of that mirror's reader."""
    if request.param == "iceberg":
        return handwritten.path, from_delta(lakemirror, handwritten), PYICEBERG
    return tmp_path / "ice", from_iceberg(lakemirror, handwritten, tmp_path / "ice"), DELTA_RS


def test_a_sound_mirror_passes(lakemirror, mirrored):
    source, _, reader = mirrored

    assert lakemirror.verify(source, *reader)["notes"] == []


@pytest.mark.parametrize(
    ("fault", "aspect", "words"),
    [
        ("lose_vector", "rows", "reads 9 rows from the mirror"),
        ("change_partition", "rows", "different values from the mirror in region"),
    ],
)
def test_the_reader_sees_a_fault(lakemirror, mirrored, fault, aspect, words):
    source, mirror, reader = mirrored
    getattr(mirror, fault)()

    report = lakemirror.verify(source, *reader, expect="differs")

    assert words in report.difference(aspect)["message"]


def test_a_filter_that_loses_rows(lakemirror, handwritten):
    from_delta(lakemirror, handwritten).edit_entries(
        lambda entries: [
            entry["data_file"]["upper_bounds"][0].update(value=bytes(8)) for entry in entries
        ]
    )

    report = lakemirror.verify(handwritten.path, *PYICEBERG, expect="differs")

    assert "where id = 8, returns 0 rows, not 1" in report.difference("filter")["message"]


def test_every_type_compares_alike_on_both_sides(lakemirror, delta_rs_table):
    # The ids avoid the far times, which PyIceberg cannot filter by.
    columns = [Field(3 * n + 2, f"c{n}", kind) for n, kind in enumerate(dict.fromkeys(ALL_TYPES))]
    point = Struct((Field(101, "x", "timestamp"), Field(103, "hidden", "int")))
    pairs = Map(Field(104, "key", "string", True), Field(106, "value", "date"))
    columns += [Field(100, "s", point), Field(107, "m", pairs)]
    columns += [Field(109, "l", List(Field(110, "element", "double")))]
    random = Random(1)
    rows = [{c.id: draw(random, c) for c in columns} | {ID.id: n} for n in range(20)]
    delta_rs_table.append(to_arrow(Struct((ID, *columns)), rows))
    lakemirror.sync(delta_rs_table.path, "--exclude-column", "s.hidden")

    assert lakemirror.verify(delta_rs_table.path, *PYICEBERG)["notes"] == []


def test_the_reader_of_the_other_format_is_a_mistake(lakemirror, handwritten):
    from_delta(lakemirror, handwritten)

    report = lakemirror.verify(handwritten.path, *DELTA_RS, expect="failed")

    assert "Pass --reader pyiceberg" in report["error"]


def test_a_python_without_the_package(lakemirror, handwritten, tmp_path):
    venv.create(tmp_path / "bare")
    program = f"program={tmp_path}/bare/bin/python"

    done = lakemirror.run("verify", handwritten.path, *PYICEBERG[:2], "--reader-option", program)

    assert done.returncode == 1
    assert "pip install pyiceberg pyarrow" in done.stderr


def test_both_readers_get_the_keys_for_s3(lakemirror, minio):
    table = DeltaRsTable(minio.uri("python-readers/table"), minio.storage_options())
    table.append(people(0, 5))
    options = repeated("--storage-option", minio.storage_options())
    lakemirror.sync(table.uri, *options)

    report = lakemirror.verify(table.uri, *options, *PYICEBERG)

    assert report["notes"] == []
    assert PASSWORD not in str(report)
