"""The quick form: handwritten histories, whose mirrors the readers without a JVM read."""

from typing import get_args

import pytest

from histories import model
from histories.generator import generate
from histories.play import play
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter

SEEDS = range(1000, 1040)
LENGTH = range(6, 11)


@pytest.mark.parametrize("seed", SEEDS)
def test_only_a_finding_excuses_a_misread(
    seed, tmp_path, lakemirror, quick_readers, quick_delta_readers
):
    history = generate(seed, LENGTH)
    is_delta = history.created.format == "delta"
    writer = (SmallDeltaWriter if is_delta else SmallIcebergWriter)(tmp_path, history.created)
    readers = quick_readers if is_delta else quick_delta_readers
    print(history.describe())
    outcome = play(history, writer, lakemirror, readers.members)
    assert not outcome.faults, "\n".join(outcome.faults)


@pytest.mark.parametrize(
    ("table_format", "lacked", "deletes"),
    [
        ("delta", {model.EqualityDelete}, {"rewrite", "vector"}),
        ("iceberg", set(), {"rewrite", "vector", "positions"}),
    ],
)
def test_the_seeds_have_every_operation(table_format, lacked, deletes):
    steps = [step for seed in SEEDS for step in generate(seed, LENGTH).steps]
    operations = [step.operation for step in steps if step.table.format == table_format]
    assert set(map(type, operations)) == set(get_args(model.Operation)) - lacked
    assert {each.by for each in operations if isinstance(each, model.Delete)} == deletes


def test_a_seed_always_gives_the_same_history():
    assert generate(SEEDS[0], LENGTH).describe() == generate(SEEDS[0], LENGTH).describe()
