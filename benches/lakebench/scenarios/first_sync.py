"""The first sync of a table that has no mirror yet."""

from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.iceberg_mirror import check_complete, remove_mirror
from lakebench.measure import measure
from lakebench.tables import delta_table


def first_sync_from_delta(context: Context, files: int) -> list[Figure]:
    """Compares it with the time that `delta_kernel` takes just to list the same files."""
    table = delta_table(context.work, files)
    jobs = [
        context.programs.kernel_listing(table.root, files),
        context.programs.kernel_listing(table.root, files, "--typed"),
        context.programs.sync(table.root, files, prepare=lambda: remove_mirror(table)),
    ]
    baseline, typed, sync = measure(jobs, context.runs)
    check_complete(table)
    return [
        Figure("baseline: the kernel lists the files", baseline.seconds, "s"),
        Figure("the kernel also parses their statistics", typed.seconds, "s"),
        Figure("sync", sync.seconds, "s"),
        Figure("sync / baseline", sync.seconds / baseline.seconds, "x", at_most=3),
        Figure("peak RSS of sync", sync.peak_mib, "MiB", at_most=256),
    ]
