"""A sample of the long form: real engines write, and every reader reads."""

import pytest

from harness.flink import start_flink
from histories import abilities
from histories.duckdb_writer import DuckDBWriter
from histories.flink_writer import FlinkWriter
from histories.generator import generate
from histories.play import play
from histories.python_writers import DeltaRsWriter, PyIcebergWriter
from histories.spark_delta import SparkDeltaWriter
from histories.spark_iceberg import SparkIcebergWriter

LENGTH = range(4, 6)
WRITERS = {
    "spark-delta": (abilities.SPARK_DELTA, SparkDeltaWriter, ["spark"]),
    "spark-iceberg": (abilities.SPARK_ICEBERG, SparkIcebergWriter, ["spark"]),
    "delta-rs": (abilities.DELTA_RS, DeltaRsWriter, []),
    "pyiceberg": (abilities.PYICEBERG, PyIcebergWriter, []),
    "duckdb": (abilities.DUCKDB, DuckDBWriter, ["catalog"]),
    "flink": (abilities.FLINK, FlinkWriter, ["flink"]),
}


def pytest_generate_tests(metafunc):
    is_all = metafunc.config.getoption("all")
    metafunc.parametrize("name", [name for name in WRITERS if is_all or name != "flink"])
    metafunc.parametrize("seed", range(2000, 2017 if is_all else 2001))


@pytest.fixture(scope="module")
def flink(tmp_path_factory):
    with start_flink(tmp_path_factory.mktemp("flink")) as engine:
        yield engine


def test_only_a_finding_excuses_a_misread(
    name, seed, lakemirror, spark, all_readers, tmp_path, request
):
    able, writer_class, fixtures = WRITERS[name]
    history = generate(seed, LENGTH, able)
    writer = writer_class(*map(request.getfixturevalue, fixtures), tmp_path, history.created)
    print(history.describe())

    outcome = play(history, writer, lakemirror, all_readers[history.mirror_format], spark)

    assert not outcome.faults, "\n".join(outcome.faults)
