"""The first sync of a table that has no mirror yet."""

from lakebench import delta_mirror, iceberg_mirror
from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.measure import measure
from lakebench.tables import delta_table, iceberg_table


def first_sync_from_delta(context: Context, files: int) -> list[Figure]:
    """Compares it with the time that `delta_kernel` takes just to list the same files."""
    table = delta_table(context.work, files)
    jobs = [
        context.programs.kernel_listing(table.root, files),
        context.programs.kernel_listing(table.root, files, "--typed"),
        context.programs.sync(table.root, files, lambda: iceberg_mirror.remove_mirror(table)),
    ]
    baseline, typed, sync = measure(jobs, context.runs)
    iceberg_mirror.check_complete(table)
    return [
        Figure("baseline: the kernel lists the files", baseline.seconds, "s"),
        Figure("the kernel also parses their statistics", typed.seconds, "s"),
        Figure("sync", sync.seconds, "s"),
        Figure("sync / baseline", sync.seconds / baseline.seconds, "x", at_most=3),
        Figure("peak RSS of sync", sync.peak_mib, "MiB", at_most=256),
    ]


def first_sync_from_iceberg(context: Context, files: int) -> list[Figure]:
    root = iceberg_table(context.work, files)
    job = context.programs.sync(root, files, lambda: delta_mirror.remove_mirror(root))
    [sync] = measure([job], context.runs)
    delta_mirror.check_complete(root)
    return [
        Figure("sync", sync.seconds, "s"),
        Figure("peak RSS of sync", sync.peak_mib, "MiB", at_most=256),
    ]
