"""A watcher reads the keys of only those files that an upsert may change."""

from harness.process import wait_until
from lakebench.upserted import UpsertedTable


def commits(watcher):
    return sum(report["commits"] for report in watcher.reports())


def test_a_watcher_passes_over_files_without_the_keys(lakemirror, tmp_path):
    table = UpsertedTable(tmp_path / "t", files=40, rows_per_file=50)
    files = {str(path): path for path in table.root.glob("data/*")}
    with lakemirror.watch(table.root, output=tmp_path / "out") as watcher:
        watcher.wait_for("synced")
        table.upsert(3)
        wait_until(lambda: commits(watcher) == 2, "the first upsert to be mirrored")

        keys = table.sample_keys(3)
        others = [files[path] for path in files.keys() - table.holders_of(keys)]
        for path in others:
            path.rename(path.with_suffix(".hidden"))
        table.upsert_keys(keys)
        wait_until(lambda: commits(watcher) == 3, "the second upsert to be mirrored")
        for path in others:
            path.with_suffix(".hidden").rename(path)

    table.check(table.root)


def test_a_backlog_of_upserts_leaves_each_key_once(lakemirror, tmp_path):
    table = UpsertedTable(tmp_path, files=10, rows_per_file=30)
    lakemirror.sync(tmp_path)
    for _ in range(30):
        table.upsert(10)

    assert lakemirror.sync(tmp_path)["commits"] == 30

    table.check(tmp_path)
