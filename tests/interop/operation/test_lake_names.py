"""Names that come from a lake's directories, and the globs that choose among its tables."""

import json

import pytest
from lakes import LISTEN, QUICK_POLL, delta_table
from plain_iceberg import PlainIceberg
from pyiceberg.catalog.rest import RestCatalog

from harness.delta_rs import people
from harness.rows import canonical


@pytest.fixture
def serve(watch):
    def start(*arguments):
        service = watch(*arguments, "--recursive", *LISTEN, *QUICK_POLL, verb="serve")
        service.until(lambda: service.request("GET", "/readyz").ok, "readiness")
        return service

    return start


def holder(service, name="orders"):
    return service.load("default", name).json()["metadata"]["location"].split("/")[-3]


def test_a_mixed_lake_is_served_whole_under_its_directories(serve, tmp_path):
    delta_table(tmp_path / "bronze/orders", rows=1)
    delta_table(tmp_path / "bronze/eu/orders", rows=2)
    PlainIceberg(tmp_path / "silver/orders").table.append(people(0, 3))
    delta_table(tmp_path / "top", rows=4)

    client = RestCatalog("served", uri=serve(tmp_path, "--name", "**").url)

    assert client.list_namespaces() == [("bronze",), ("default",), ("silver",)]
    names = ["bronze.orders", "bronze.eu.orders", "silver.orders", "default.top"]
    for rows, name in enumerate(names, start=1):
        assert canonical(client.load_table(name).scan().to_arrow()) == canonical(people(0, rows))


def test_a_name_stays_with_its_table_across_a_restart(serve, tmp_path):
    delta_table(tmp_path / "silver/orders")
    first = serve(tmp_path)
    delta_table(tmp_path / "bronze/orders")
    first.reaches("bronze/orders", "failed")
    assert holder(first) == "silver"
    first.stop()

    assert holder(serve(tmp_path)) == "silver"


def test_a_name_does_not_pass_on_while_its_table_is_away(serve, tmp_path):
    lake = tmp_path / "lake"
    delta_table(lake / "silver/orders")
    service = serve(lake)
    (lake / "silver").rename(tmp_path / "away")
    service.until(lambda: "no longer watched" in service.log.read_text(), "the table to be dropped")

    delta_table(lake / "bronze/orders")
    service.reaches("bronze/orders", "failed")
    assert "silver/orders keeps it" in service.load("default", "orders").text

    (tmp_path / "away").rename(lake / "silver")
    service.until(lambda: service.load("default", "orders").ok, "the table to return")
    assert holder(service) == "silver"


def test_a_name_does_not_pass_on_while_its_lake_cannot_be_listed(lakemirror, serve, tmp_path):
    lakemirror.sync(delta_table(tmp_path / "away/orders").path)
    delta_table(tmp_path / "a/orders")

    service = serve(tmp_path / "a", tmp_path / "b")
    assert service.load("default", "orders").status_code == 503
    (tmp_path / "away").rename(tmp_path / "b")

    service.reaches("b/orders", "synced")
    assert holder(service) == "b"


def test_nobody_gets_a_name_that_either_may_have_had(lakemirror, serve, tmp_path):
    for layer in ("bronze", "silver"):
        lakemirror.sync(delta_table(tmp_path / layer / "orders").path)

    reply = serve(tmp_path).load("default", "orders")

    assert reply.status_code == 404
    assert "--name 'NS.**'" in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("flags", "taken"),
    [
        (["--include", "orders"], {"bronze/orders", "tmp1/orders"}),
        (["--include", "/bronze/**", "--exclude", "it*"], {"bronze/orders"}),
        (["--exclude", "/tmp**"], {"bronze/orders", "bronze/items"}),
    ],
)
def test_globs_choose_the_tables(lakemirror, tmp_path, flags, taken):
    for name in ("bronze/orders", "bronze/items", "tmp1/orders"):
        delta_table(tmp_path / name)

    done = lakemirror.run("sync", tmp_path, "--recursive", "--json", *flags)

    sources = {json.loads(line)["source"] for line in done.stdout.splitlines()}
    assert sources == {f"file://{tmp_path}/{name}" for name in taken}
