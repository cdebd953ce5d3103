"""`--cast` gives a stand-in to each type that the mirror's format lacks."""

import struct

import pyarrow as pa
import pytest

from harness.handwritten import array_of, column, protocol, with_column

POINT = struct.pack("<BIdd", 1, 1, 1.5, 2.5)
NUMBERS = pa.array([1_000_001, None, 86_399_999_999])
FROM_ICEBERG = {
    "time": (NUMBERS.cast(pa.time64("us")), NUMBERS),
    "timestamp_ns": (NUMBERS.cast(pa.timestamp("ns")), NUMBERS),
    "timestamptz_ns": (NUMBERS.cast(pa.timestamp("ns", "UTC")), NUMBERS),
    "geometry": (pa.array([POINT, None]), pa.array([POINT, None])),
    "geography": (pa.array([POINT, None]), pa.array([POINT, None])),
}
"""By the type: its values in a file, and in the mirror."""


@pytest.mark.parametrize("kind", FROM_ICEBERG)
def test_a_type_that_delta_lacks(lakemirror, delta_readers, iceberg, kind):
    stored, expected = FROM_ICEBERG[kind]
    iceberg.create("c binary", version=3)
    iceberg.append(pa.table({"c": stored}), with_bounds=False)
    iceberg.redeclare("c", {"type": kind})
    assert "--cast" in lakemirror.sync(iceberg.path, "--repair", expect="refused").refusal()

    report = lakemirror.sync(iceberg.path, "--cast", "--repair")

    assert report.codes == {"cast-column"}
    assert report.finding("cast-column")["column"] == "c"
    delta_readers.assert_rows(report.mirror, pa.table({"c": expected}), ["c IS NOT NULL"])
    lakemirror.verify(iceberg.path)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("interval year to month", pa.array([14, None], pa.int32())),
        ("interval day to second", NUMBERS),
        ("string collate UTF8_LCASE", pa.array(["a", "B"])),
    ],
)
def test_a_type_that_iceberg_lacks(lakemirror, quick_readers, handwritten, kind, values):
    path = with_column(handwritten, kind, values)
    lakemirror.sync(path, expect="refused")

    report = lakemirror.sync(path, "--cast")

    assert (report.codes, report.copies) == ({"cast-column"}, [])
    quick_readers.assert_rows(report.mirror, pa.table({"c": values}), ["c IS NOT NULL"])
    lakemirror.verify(path)


def test_collated_strings_in_a_list(lakemirror, quick_readers, handwritten):
    rows = pa.table({"c": [["a", "B"]]})
    collated = column("c", array_of("string"), __COLLATIONS={"c.element": "spark.UTF8_LCASE"})
    handwritten.commit(protocol(), handwritten.metadata(collated), handwritten.file(rows))
    lakemirror.sync(handwritten.path, expect="refused")

    quick_readers.assert_rows(lakemirror.sync(handwritten.path, "--cast").mirror, rows)
