"""Seeded random integers, an Arrow array at a time."""

import random

import pyarrow as pa
import pyarrow.compute as pc


def between(rng: random.Random, count: int, low: int | pa.Array, high: int | pa.Array) -> pa.Array:
    """Draws `count` integers in `low..=high`. Either end may differ from row to row."""
    fractions = pc.random(count, initializer=rng.getrandbits(31))
    sizes = pc.add(pc.subtract(high, low), 1).cast(pa.float64())
    return pc.add(low, pc.floor(pc.multiply(fractions, sizes)).cast(pa.int64()))
