"""A dry run over a whole lake, the config file that it writes, and its page in a real browser."""

import os
import subprocess
from html.parser import HTMLParser

import pytest
from lakes import LISTEN, add_bad_file, curable_table, delta_table, results, statuses

from harness.environment import installed

MARKUP = "<img src=x onerror=\"document.title='run'\"> &amp; <b>é"


@pytest.fixture
def lake(tmp_path):
    delta_table(tmp_path / "lake/plain")
    curable_table(tmp_path / "lake/bronze/curable")
    add_bad_file(delta_table(tmp_path / "lake" / MARKUP))
    return tmp_path / "lake"


class Page(HTMLParser):
    """The elements that a browser has built, and the text of each row's cells."""

    def __init__(self, dom):
        super().__init__()
        self.tags, self.rows = set(), []
        self.feed(dom.partition("</table>")[0])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")

    def handle_data(self, data):
        if self.rows:
            self.rows[-1][-1] += data

    def table(self, name):
        (row,) = (row for row in self.rows if row[0].endswith(f"/{name}"))
        return dict(zip(self.rows[0], row, strict=True))


@pytest.fixture
def browser(tmp_path_factory):
    command = [installed("chromium"), "--headless", "--disable-gpu", "--disable-quic"]
    command += ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    command += ["--disable-sync", f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")

    def load(url):
        done = subprocess.run([*command, "--dump-dom", url], capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return Page(done.stdout.decode())

    return load


def test_it_ends_with_totals_and_causes(lakemirror, lake):
    done = lakemirror.run("sync", lake, "--recursive", "--dry-run")

    assert done.returncode == 3
    summary = done.stdout[done.stdout.index("3 tables:") :]
    assert "1 would sync, 0 up to date, 2 refused (1 with a cure), 0 failed" in summary
    assert "Repair would copy 1 file" in summary
    assert f"cured by --repair (1 table)\n  file://{lake}/bronze/curable: copies 1 file" in summary
    assert "Refused for incompatible-file-type (1 table)" in summary
    assert not list(lake.rglob("_iceberg"))


def test_the_written_config_cures_what_can_be_cured(lakemirror, lake, tmp_path):
    config = tmp_path / "lake.yaml"
    flags = ["--recursive", "--dry-run", "--write-config", config]
    lakemirror.run("sync", lake, *flags, "--storage-option", "aws_secret_access_key=dummy-secret")

    synced = results(lakemirror, "sync", "--config", config, exit_code=3)

    assert statuses(synced) == {"plain": "synced", "curable": "synced", MARKUP: "refused"}
    assert not synced["plain"].copies
    assert "dummy-secret" not in config.read_text()
    assert lakemirror.run("sync", lake, *flags).returncode == 2


def test_the_written_config_takes_no_name_from_its_table(lakemirror, watch, lake, tmp_path):
    config = tmp_path / "lake.yaml"
    lakemirror.sync(delta_table(lake / "silver/curable").path)
    lakemirror.run("sync", lake, "--recursive", "--dry-run", "--write-config", config)

    service = watch("--config", config, *LISTEN, verb="serve")

    service.reaches("silver/curable", "up-to-date")
    assert "/silver/" in service.load("default", "curable").json()["metadata-location"]


def assert_shows_the_lake(page, status):
    assert not page.tags & {"img", "b", "script", "link"}
    assert (page.table("plain")["Status"], page.table("plain")["duckdb"]) == (status, "no finding")
    refused = page.table(MARKUP)
    assert (refused["Status"], refused["duckdb"]) == ("refused", "no mirror")
    assert "incompatible-file-type" in refused["Findings"]
    assert "behind" in refused["Lag"]


@pytest.mark.parametrize("verb", [["status"], ["sync", "--dry-run"]])
def test_the_page_in_a_browser(lakemirror, browser, lake, tmp_path, verb):
    file = tmp_path / "lake.html"
    lakemirror.run(*verb, lake, "--recursive", "--html", file)

    assert_shows_the_lake(browser(file.as_uri()), "planned")


def test_a_watchers_page_is_behind_its_login(watch, browser, lake):
    service = watch(lake, "--recursive", *LISTEN, "--login", "credential=reader:dummy")
    service.until(lambda: service.request("GET", "/readyz").ok, "readiness")

    assert service.request("GET", "/").status_code == 401
    assert_shows_the_lake(browser(service.url.replace("//", "//reader:dummy@")), "synced")
