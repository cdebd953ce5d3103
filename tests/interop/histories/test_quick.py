"""The quick form: handwritten histories, whose mirrors the readers without a JVM read."""

from dataclasses import replace

import pytest

from histories import model
from histories.abilities import SMALL_DELTA, SMALL_ICEBERG
from histories.generator import generate
from histories.play import play
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter

SEEDS = [*range(1000, 1040), 1049, 1069]
"""The last two add a column with a default."""
LENGTH = range(6, 11)


def history_of(seed):
    return generate(seed, LENGTH, SMALL_ICEBERG if seed % 2 else SMALL_DELTA)


@pytest.mark.parametrize(
    ("seed", "repair"),
    [
        *((seed, "") for seed in SEEDS),
        *((seed, "--repair") for seed in SEEDS[-6:]),
        *((seed, "--repair=all") for seed in SEEDS[:6]),
    ],
)
def test_only_a_finding_excuses_a_misread(
    seed, repair, tmp_path, lakemirror, quick_readers, quick_delta_readers, clickhouse_and_polars
):
    history = history_of(seed)
    history = replace(history, flags=(*history.flags, *repair.split()))
    writer = (SmallIcebergWriter if seed % 2 else SmallDeltaWriter)(tmp_path, history.created)
    readers = quick_delta_readers if history.mirror_format == "delta" else quick_readers
    print(history.describe())
    outcome = play(history, writer, lakemirror, [*readers, *clickhouse_and_polars])
    assert not outcome.faults, "\n".join(outcome.faults)


@pytest.mark.parametrize(
    ("abilities", "deletes"),
    [(SMALL_DELTA, {"rewrite", "vector"}), (SMALL_ICEBERG, {"rewrite", "vector", "positions"})],
)
def test_the_seeds_have_every_operation(abilities, deletes):
    steps = [step for seed in SEEDS for step in history_of(seed).steps]
    operations = [step.operation for step in steps if step.table.format == abilities.format]
    assert set(map(type, operations)) == abilities.operations
    assert {each.by for each in operations if isinstance(each, model.Delete)} == deletes


def test_the_seeds_have_uuids_times_and_defaults():
    tables = [step.table for seed in SEEDS for step in history_of(seed).steps]
    columns = [column for table in tables for column in table.schema.fields]
    assert {"uuid", "time"} <= {column.kind for column in columns}
    assert any(column.default for column in columns)


def test_a_seed_always_gives_the_same_history():
    assert history_of(SEEDS[0]).describe() == history_of(SEEDS[0]).describe()
