"""Plain storage is exact, and any other is harmless, refused, or misread just as findings say."""

import pytest

from harness.readers import SLOW_READERS, reading_in
from harness.trial import shows
from histories.judge import Outcome, judge
from storage_matrix.cases import CASES
from storage_matrix.tables import filters, routes, write_source

ZONE = "America/New_York"

REFUSED = {
    "binary as binary BSON",
    "date as int32",
    "float as fixed_len_byte_array(2) FLOAT16",
    "int as int64",
    "string as binary BSON",
    "string as fixed",
    "time as int32 TIME(MILLIS,false)",
    "time as int64",
    "time as int64 TIME(NANOS,false)",
    "timestamp as int64",
    "timestamp_ntz as int64",
}
REFUSED_AS_ICEBERG = {
    "bigint as int64 TIME(MICROS,false)",
    "bigint as int64 TIMESTAMP(NANOS,false)",
    "fixed[4] as binary",
    "uuid as binary",
}

SHOWN = {
    ("time plain", "iceberg"): ["time-column spark"],
    ("timestamp_ntz plain", "iceberg"): ["zoneless-timestamp clickhouse"],
    ("timestamp_ntz plain", "delta"): ["zoneless-timestamp clickhouse"],
    ("binary plain", "delta"): ["binary-in-filter clickhouse"],
    ("fixed[4] plain", "iceberg"): ["fixed-in-filter trino"],
    ("uuid plain", "iceberg"): ["uuid-in-filter spark"],
    ("uuid plain", "delta"): ["uuid-as-text clickhouse"],
    ("list null", "iceberg"): ["null-struct-or-collection clickhouse"],
    ("list null", "delta"): ["null-struct-or-collection clickhouse"],
    ("bigint as int32 INTEGER(32,false)", "iceberg"): ["unsigned-integers spark"],
    ("bigint as int64 INTEGER(64,false)", "iceberg"): ["stored-type-in-polars polars"],
    ("bigint as int64 INTEGER(64,false)", "delta"): ["stored-type-in-polars polars"],
    ("double as float", "iceberg"): ["widened-number-in-filter trino"],
    ("double as float", "delta"): ["widened-number-in-filter trino"],
    ("decimal(5,2) as binary DECIMAL(5,2)", "iceberg"): ["decimal-as-bytes spark"],
    ("decimal(5,2) as binary DECIMAL(5,2)", "delta"): ["decimal-as-bytes spark"],
    ("decimal(5,2) as fixed_len_byte_array(16) DECIMAL(5,2)", "iceberg"): ["padded-decimal trino"],
    ("decimal(5,2) as fixed_len_byte_array(16) DECIMAL(5,2)", "delta"): ["padded-decimal trino"],
    ("timestamp as int96", "iceberg"): ["timestamp-zone-mismatch duckdb"],
    ("timestamp as int96", "delta"): ["timestamp-zone-mismatch duckdb"],
    ("timestamp as int64 TIMESTAMP(MILLIS,true)", "iceberg"): [
        "millisecond-timestamps spark",
        "time-unit-in-trino trino",
    ],
    ("timestamp as int64 TIMESTAMP(NANOS,true)", "delta"): [
        "nanoseconds-as-microseconds spark",
        "time-unit-in-trino trino",
    ],
    ("string as binary", "iceberg"): [
        "string-without-annotation duckdb",
        "string-without-annotation-in-filter pyiceberg",
        "string-without-annotation-in-spark spark",
    ],
    ("string as binary", "delta"): ["string-without-annotation duckdb"],
    ("binary as binary STRING", "iceberg"): ["binary-stored-as-string duckdb"],
    ("binary as binary STRING", "delta"): ["binary-stored-as-string duckdb"],
    ("binary as fixed", "iceberg"): ["fixed-as-binary pyiceberg", "fixed-as-binary spark"],
    ("decimal(30,2) DELTA_BYTE_ARRAY", "iceberg"): ["fixed-length-encoding polars"],
    ("decimal(30,2) DELTA_BYTE_ARRAY", "delta"): ["fixed-length-encoding polars"],
    ("float BYTE_STREAM_SPLIT", "delta"): [
        "byte-stream-split-in-delta spark",
        "byte-stream-split-in-delta trino",
    ],
    ("int BYTE_STREAM_SPLIT", "iceberg"): ["byte-stream-split duckdb", "byte-stream-split trino"],
    ("int BYTE_STREAM_SPLIT", "delta"): ["byte-stream-split duckdb"],
    ("string compressed by lz4", "iceberg"): ["raw-lz4-compression trino"],
    ("string compressed by lz4", "delta"): ["raw-lz4-compression trino"],
    ("string compressed by brotli", "iceberg"): [
        "brotli-compression spark",
        "brotli-compression trino",
    ],
    ("string compressed by brotli", "delta"): [
        "brotli-compression spark",
        "brotli-compression trino",
    ],
    ("int compressed by Hadoop's lz4", "iceberg"): ["hadoop-lz4-compression duckdb"],
    ("int compressed by Hadoop's lz4", "delta"): ["hadoop-lz4-compression duckdb"],
    ("string from Arrow's string_view", "iceberg"): ["arrow-view-types pyiceberg"],
    ("timestamp from Arrow's timestamp[us, tz=Asia/Tokyo]", "iceberg"): ["arrow-type pyiceberg"],
    ("list as bag.array", "delta"): ["legacy-list duckdb"],
    ("list in two levels, array", "iceberg"): ["two-level-list spark"],
    ("list as a repeated field", "iceberg"): ["repeated-field trino"],
    ("list as a repeated field", "delta"): ["repeated-field trino"],
    ("map as entries.key", "iceberg"): ["map-group-name duckdb"],
    ("map as key_value.keys", "delta"): ["map-part-names duckdb"],
    ("decimal(20,0) as int64 INTEGER(64,false)", "iceberg"): [
        "unsigned-as-decimal trino",
        "unsigned-as-decimal-in-pyiceberg pyiceberg",
    ],
    ("int as unknown", "iceberg"): ["null-annotation pyiceberg", "null-annotation spark"],
    ("map as key_value.keys", "iceberg"): ["map-part-names duckdb"],
}
"""By the case and its mirror's format: the rules that it is the test of."""

OVERSTATED = {
    ("double as float", "delta"): {"float-as-double"},
    ("decimal(15,2) as int32 DECIMAL(5,2)", "iceberg"): {"narrow-decimal"},
    ("decimal(30,2) as int64 DECIMAL(15,2)", "iceberg"): {"narrow-decimal"},
}
"""The findings that hold only under other filters than these. They have tests of their own."""


def parameters():
    for case in CASES:
        for source_format, mirror_format in routes(case):
            shown = SHOWN.get((case.name, mirror_format), [])
            marks = [shows(*claim.split()) for claim in shown]
            name = f"{case.name}, {source_format} to {mirror_format}"
            yield pytest.param(case, source_format, mirror_format, marks=marks, id=name)


@pytest.mark.parametrize(("case", "source_format", "mirror_format"), list(parameters()))
def test_storage(
    case, source_format, mirror_format, lakemirror, spark, all_readers, trial, tmp_path, request
):
    source, table = write_source(case, source_format, tmp_path, spark)
    flags = "--to", mirror_format, "--readers", "spec"
    if case.name in REFUSED or (case.name in REFUSED_AS_ICEBERG and mirror_format == "iceberg"):
        assert "incompatible-file-type" in lakemirror.sync(source, *flags, expect="refused").codes
        return

    report = lakemirror.sync(source, *flags)

    lakemirror.verify(source, *flags)
    # Without `--all`, a slow reader reads only the cases that are the test of one of its rules.
    left_out = set() if request.config.getoption("all") else SLOW_READERS
    left_out = left_out - {reader for _, reader in trial.claimed}
    outcome = Outcome()
    for reader in all_readers[mirror_format]:
        if reader.name in left_out:
            continue
        judge(reader, report, table, filters(table, mirror_format), outcome)
        if str(case.kind).startswith(("date", "time")):
            with reading_in(ZONE, reader):
                judge(reader, report, table, filters(table, mirror_format)[:1], outcome)
    assert outcome.faults == []
    alarms = {key.partition(": ")[2] for key in outcome.counts if key.startswith("false alarms")}
    assert alarms <= OVERSTATED.get((case.name, mirror_format), set())
    trial.shown.update(outcome.shown)
