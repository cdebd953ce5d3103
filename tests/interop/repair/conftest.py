"""`--repair` and `--cast`. The storage matrix has each way to store a column, and its cure."""

import pytest

from repair.mixed_table import MixedTable


@pytest.fixture
def mixed(handwritten):
    """Has a file that can be shared, and one that needs a copy."""
    table = MixedTable(handwritten)
    table.append(needs_copy=False)
    table.append(needs_copy=True)
    return table
