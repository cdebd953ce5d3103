"""Apache Polaris, mocked."""

import time

import pytest

from catalogs.mocks.polaris import Polaris
from harness.cli import repeated
from harness.delta_rs import people


@pytest.fixture
def polaris(catalog):
    with Polaris(catalog.url) as mock:
        yield mock


def publishing(polaris, name, **changes):
    options = repeated("--catalog-option", polaris.options() | changes)
    return ["--catalog", polaris.url, "--name", name, *options]


def reading(polaris):
    options = repeated("--source-catalog-option", polaris.options())
    return ["--source-catalog", polaris.url, *options]


def test_publishing_under_a_prefix(lakemirror, quick_readers, catalog, polaris, table, namespace):
    name = f"{namespace}.eu.people"

    lakemirror.sync(table.path, *publishing(polaris, name))

    quick_readers.only("pyiceberg").assert_rows(catalog.table(name), people(0, 6))
    created = [r.json()["namespace"] for r in polaris.requests("POST", "/lake/namespaces")]
    assert created == [[namespace], [namespace, "eu"]]
    assert polaris.requests("POST", f"/lake/namespaces/{namespace}%1Feu/register")
    assert len(polaris.tokens) == 1


def test_a_token_is_replaced_before_it_expires(lakemirror, polaris, table, namespace, tmp_path):
    polaris.token_seconds = 2
    flags = publishing(polaris, f"{namespace}.people")

    with lakemirror.watch(table.path, *flags, output=tmp_path / "results") as watcher:
        watcher.wait_for("synced", "0")
        polaris.token_seconds = 3600
        time.sleep(max(0, max(polaris.tokens.values()) - time.monotonic()))
        polaris.log.clear()
        table.append(people(6, 9))
        watcher.wait_for("synced", "1")

    assert polaris.log[0][0].path.endswith("/oauth/tokens")
    assert set(polaris.statuses()) == {200}


def test_a_token_that_expires_early(lakemirror, catalog, polaris, table, namespace, tmp_path):
    published = catalog.table(f"{namespace}.people")
    flags = publishing(polaris, published.name)

    with lakemirror.watch(table.path, *flags, output=tmp_path / "results") as watcher:
        watcher.wait_for("synced", "0")
        polaris.expire_tokens()
        table.append(people(6, 9))
        watcher.wait_for("synced", "1")

    assert {report["status"] for report in watcher.reports()} == {"synced"}
    assert (polaris.statuses().count(401), len(polaris.tokens)) == (1, 2)
    assert published.position() == "1"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"credential": "other:wrong"}, "unauthorized_client"),
        ({"scope": "catalog"}, "invalid_scope"),
        ({"warehouse": ""}, "Please specify a warehouse"),
    ],
)
def test_mistakes(lakemirror, polaris, table, change, said):
    flags = publishing(polaris, "sales.people", **change)

    assert said in lakemirror.sync(table.path, *flags, expect="failed")["error"]
    assert len(polaris.log) <= 2


def test_a_listing_in_pages(lakemirror, quick_delta_readers, catalog, polaris, namespace, tmp_path):
    tables = {f"t{index}": people(index, index + 1) for index in range(5)}
    for name, rows in tables.items():
        catalog.table(f"{namespace}.{name}").create(rows, (tmp_path / name).as_uri())

    done = lakemirror.run("sync", f"{namespace}.*", *reading(polaris))

    assert done.returncode == 0, done.stdout + done.stderr
    assert len(polaris.requests("GET", "/tables")) == 3
    for name, rows in tables.items():
        quick_delta_readers.assert_rows(tmp_path / name, rows)


def test_vended_credentials_expire_during_a_sync(
    lakemirror, s3_delta_readers, minio, catalog, polaris, vendor, namespace
):
    location = minio.uri(f"{namespace}/people")
    catalog.table(f"{namespace}.people").create(people(0, 6), location, "region")
    polaris.vendor, vendor.first_seconds = vendor, 3
    verbose = lakemirror.with_env({"LAKEMIRROR_LOG": "trace"})

    done = verbose.run("sync", f"{namespace}.people", *reading(polaris))

    assert done.returncode == 0, done.stdout + done.stderr
    s3_delta_readers.assert_rows(location, people(0, 6), ["region = 'r1'"])
    assert vendor.keys_used()[:2] == list(vendor.expiries)[:2]
    assert len(vendor.keys_used()) == 2
    assert not {400, 403} & set(vendor.statuses())
    assert not [s for s in [*vendor.secrets, *polaris.tokens] if s in done.stdout + done.stderr]
