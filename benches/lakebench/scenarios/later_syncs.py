"""Syncs of a table that has a mirror, whose cost must follow the change and not the table."""

import shutil
import tempfile

from lakebench import iceberg_mirror
from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.measure import measure, run_once
from lakebench.subjects import FromDelta, Open
from lakebench.tables import scratch

# These are short, and so noisier than a first sync.
_SYNCS_PER_RUN = 5
# Enough for the largest Delta mirror to write a checkpoint.
_APPENDS = 100


def one_append(context: Context, source: Open, few: int, many: int) -> list[Figure]:
    subjects, programs = [source(context.work, files) for files in (few, many)], context.programs
    for subject in subjects:
        run_once(programs.first_sync(subject))
    small, large = measure(list(map(programs.one_append, subjects)), _APPENDS)
    for subject in subjects:
        subject.check()
    return [
        Figure(f"on {few:,} files", small.seconds * 1000, "ms"),
        Figure(f"on {many:,} files", large.seconds * 1000, "ms"),
        Figure("their ratio", large.seconds / small.seconds, "x", at_most=2),
        Figure(f"the slowest of {_APPENDS} on {few:,}", small.slowest_seconds, "s"),
        Figure(f"the slowest of {_APPENDS} on {many:,}", large.slowest_seconds, "s"),
    ]


def one_delete(context: Context, files: int) -> list[Figure]:
    """All manifests but the removed file's are hidden meanwhile, so reading one would fail."""
    subject = FromDelta(context.work, files)
    run_once(context.programs.first_sync(subject))
    live = subject.table.live_paths()
    subject.table.remove_file(files // 2)
    [removed] = live - subject.table.live_paths()
    before = set(iceberg_mirror.data_manifests(subject.root / subject.ours))
    others = before - {iceberg_mirror.manifest_of(subject.root, removed)}
    for manifest in others:
        manifest.rename(manifest.with_suffix(".hidden"))
    cost = run_once(context.programs.sync(subject.root, files - 1))
    for manifest in others:
        manifest.with_suffix(".hidden").rename(manifest)
    after = set(iceberg_mirror.data_manifests(subject.root / subject.ours))
    subject.check()
    return [
        Figure("sync", cost.seconds * 1000, "ms"),
        Figure("manifests", len(before), ""),
        Figure("manifests replaced", len(before - after), "", at_most=1),
        Figure("manifests written", len(after - before), "", at_most=1),
    ]


def catch_up(context: Context, source: Open, files: int, commits: int) -> list[Figure]:
    subject, programs = source(context.work, files), context.programs
    run_once(programs.first_sync(subject))
    [one] = measure([programs.one_append(subject)], context.runs * _SYNCS_PER_RUN)
    with scratch(context.work) as directory:
        behind = shutil.copytree(subject.root / subject.ours, directory / "mirror")

        def fall_behind() -> None:
            # ext4 is slow to create a file for some seconds after many were deleted.
            (subject.root / subject.ours).rename(tempfile.mkdtemp(dir=directory))
            shutil.copytree(behind, subject.root / subject.ours)

        subject.append(commits)
        job = programs.sync(subject.root, subject.files, fall_behind, commits=commits)
        [many] = measure([job], context.runs)
    subject.check()
    return [
        Figure("one commit", one.seconds * 1000, "ms"),
        Figure(f"{commits:,} commits", many.seconds, "s"),
        Figure("their ratio", many.seconds / one.seconds, "x", at_most=300),
    ]
