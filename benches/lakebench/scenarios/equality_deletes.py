"""The sync that turns equality deletes into deletion vectors."""

from lakebench.context import Context
from lakebench.delta_mirror import check_deleted, remove_mirror
from lakebench.figures import Figure
from lakebench.generator.iceberg.keyed import KEY, data_paths
from lakebench.jobs import column_read
from lakebench.measure import measure
from lakebench.tables import keyed_table


def equality_deletes(context: Context, rows: int, files: int, deletes: int) -> list[Figure]:
    """Compares it with the time that pyarrow takes just to decode the key column."""
    root = keyed_table(context.work, rows, files, deletes)
    jobs = [
        column_read(data_paths(root), KEY, rows),
        context.programs.sync(root, files, lambda: remove_mirror(root)),
    ]
    read, sync = measure(jobs, context.runs)
    check_deleted(root)
    return [
        Figure("plain read of the key column", read.seconds, "s"),
        Figure("sync", sync.seconds, "s"),
        Figure("sync / plain read", sync.seconds / read.seconds, "x", at_most=3),
        Figure("peak RSS of sync", sync.peak_mib, "MiB"),
    ]
