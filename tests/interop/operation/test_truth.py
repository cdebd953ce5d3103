"""`status`, `--dry-run`, `verify`, the log and the metrics say what a `sync` would do now."""

import shutil
import uuid

import pytest
from lakes import LISTEN, QUICK_POLL, add_bad_file, backdate, delta_table, results

from harness.delta_rs import people
from harness.files import commit_file

FORECASTS = [["status"], ["sync", "--dry-run"]]
DAY = 86_400


@pytest.fixture
def table(lakemirror, tmp_path):
    table = delta_table(tmp_path / "t")
    lakemirror.sync(table.path)
    return table


def report(lakemirror, table, *arguments, exit_code=0):
    return results(lakemirror, *arguments, table.path, exit_code=exit_code)[table.path.name]


def test_every_verb_reports_a_refusal(lakemirror, table):
    add_bad_file(table)
    table.append(people(3, 6))

    for verb in [*FORECASTS, ["verify"], ["sync"]]:
        found = report(lakemirror, table, *verb, exit_code=3)
        assert (found["status"], found["position"]) == ("refused", "0")
        assert found["findings"][0]["code"] == "incompatible-file-type"
        assert found["lag"]["versions"] == 2


@pytest.mark.parametrize("flags", [[], ["--repair"], ["--rebuild", "--history=all"]])
def test_a_dry_run_has_the_commits_and_the_gaps_of_the_sync(lakemirror, table, flags):
    table.append(people(3, 6))
    add_bad_file(table)
    table.overwrite(people(6, 9))
    table.append(people(9, 12))

    planned = report(lakemirror, table, "sync", "--dry-run", *flags)
    done = report(lakemirror, table, "sync", *flags)

    assert [(gap["after"], gap["before"]) for gap in done["skipped"]] == [("1", "3")]
    for key in ("commits", "skipped", "files", "position"):
        assert planned[key] == done[key], key


def test_a_damaged_mirror_fails_the_forecast_as_it_fails_the_sync(lakemirror, table):
    next(table.path.glob("_iceberg/metadata/snap-*.avro")).unlink()
    table.append(people(3, 6))

    for verb in [*FORECASTS, ["sync"]]:
        assert "snap-" in report(lakemirror, table, *verb, exit_code=1)["error"]


def test_a_stale_hint_is_not_up_to_date(lakemirror, table):
    table.append(people(3, 6))
    lakemirror.sync(table.path)
    (table.path / "_iceberg/metadata/version-hint.text").write_text("1")

    for verb in FORECASTS:
        found = report(lakemirror, table, *verb)
        assert (found["status"], found.codes) == ("planned", {"hint-behind"})
    report(lakemirror, table, "status", "--max-lag=0s", exit_code=1)
    report(lakemirror, table, "sync")
    assert report(lakemirror, table, "status", "--max-lag=0s")["status"] == "up-to-date"


def test_a_moved_table_is_not_up_to_date(lakemirror, table, tmp_path):
    shutil.copytree(table.path, tmp_path / "copy")

    found = results(lakemirror, "status", tmp_path / "copy")["copy"]

    assert (found["status"], found.codes) == ("planned", {"mirror-moved"})


def test_a_catalog_that_is_out_of_step_shows(lakemirror, catalog, table):
    published = catalog.table(f"ns_{uuid.uuid4().hex}.t")
    for verb in FORECASTS:
        assert "catalog-behind" in report(lakemirror, table, *verb, *published.flags).codes

    report(lakemirror, table, "sync", *published.flags)
    published.load().append(people(3, 6))

    for verb in [*FORECASTS, ["sync"]]:
        assert report(lakemirror, table, *verb, *published.flags, exit_code=1)["error"]


@pytest.mark.parametrize("verb", [*FORECASTS, ["verify"]])
def test_max_lag_counts_from_the_sources_commit(lakemirror, table, verb):
    commit_file(table.path, 1).write_text('{"txn": {"appId": "a", "version": 1}}\n')
    backdate(commit_file(table.path, 1), days=2)
    table.append(people(3, 6))

    lag = report(lakemirror, table, *verb, "--max-lag=3d")["lag"]
    assert lag == {"versions": 2, "seconds": pytest.approx(2 * DAY, abs=60)}
    assert "--max-lag" in report(lakemirror, table, *verb, "--max-lag=1d", exit_code=1)["error"]


def test_a_busy_table_without_a_mirror_lags_from_its_oldest_commit(lakemirror, tmp_path):
    table = delta_table(tmp_path / "t")
    first = commit_file(table.path, 0)
    first.write_text("".join(it for it in first.open() if "commitInfo" not in it))
    backdate(first, days=2)
    table.append(people(3, 6))

    report(lakemirror, table, "status", "--max-lag=1d", exit_code=1)


def test_lag_survives_the_cleanup_of_the_missed_commits(lakemirror, tmp_path):
    table = delta_table(tmp_path / "t")
    first = commit_file(table.path, 0)
    first.write_text("".join(it for it in first.open() if "commitInfo" not in it))
    backdate(first, days=40)
    lakemirror.sync(table.path)
    table.append(people(3, 6))
    table.append(people(6, 9))
    table.checkpoint()
    for version in (0, 1):
        commit_file(table.path, version).unlink()

    report(lakemirror, table, "status", "--max-lag=1d", exit_code=1)


def test_verify_fails_if_it_finds_no_table(lakemirror, tmp_path):
    done = lakemirror.run("verify", tmp_path, "--recursive")

    assert done.returncode == 1
    assert "no table was found" in done.stderr


def test_a_watcher_logs_each_change_once_and_its_lag_survives_a_restart(watch, table):
    add_bad_file(table)
    backdate(commit_file(table.path, 1), days=1)
    source = f"file://{table.path}"

    service = watch(table.path, *LISTEN, *QUICK_POLL)
    service.reaches("t", "refused")
    assert service.metrics()["lag_seconds", source] == pytest.approx(DAY, abs=60)
    table.append(people(3, 6))
    service.until(lambda: service.metrics()["syncs_total", source, "refused"] > 1, "another sync")
    table.overwrite(people(6, 9))
    service.reaches("t", "synced", 3)

    log = service.log.read_text()
    assert log.count("incompatible-file-type") == 1, log
    assert log.count("follows its source again") == log.count("skipped the versions") == 1, log
    assert service.metrics()["gaps_total", source] == 1
