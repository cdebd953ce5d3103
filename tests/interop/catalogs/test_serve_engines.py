"""Engines list and read the tables of `serve` with a bearer token, and see new commits."""

import pytest
from pyiceberg.exceptions import ForbiddenError

from catalogs.serving import TOKEN
from harness.delta_rs import people
from harness.iceberg_readers import DuckDB
from harness.rows import canonical
from harness.spark import configured


def assert_follows(server, table, read):
    assert canonical(read()) == canonical(people(0, 6))
    table.append(people(6, 8).append_column("score", [[0.5, None]]), schema_mode="merge")
    server.watcher.wait_for("synced", "1")
    assert canonical(read()) == canonical(table.rows())


def test_pyiceberg(server, table):
    client = server.client()

    assert client.list_namespaces() == [("sales",)]
    assert client.list_tables("sales") == [("sales", "people")]
    assert [client.table_exists(f"sales.{name}") for name in ("people", "other")] == [True, False]
    assert_follows(server, table, lambda: client.load_table("sales.people").scan().to_arrow())
    # PyIceberg keeps to the endpoints that are advertised, if it has looked at them.
    with pytest.raises((ForbiddenError, NotImplementedError)):
        client.drop_table("sales.people")


def test_duckdb(server, table):
    duckdb = DuckDB()
    duckdb.query(f"ATTACH '' AS served (TYPE iceberg, ENDPOINT '{server.url}', TOKEN '{TOKEN}')")

    listed = duckdb.query("SELECT database, schema, name FROM (SHOW ALL TABLES)").to_pylist()
    assert listed == [{"database": "served", "schema": "sales", "name": "people"}]
    assert_follows(server, table, lambda: duckdb.query("FROM served.sales.people"))


def test_spark(server, table, spark):
    properties = {"type": "rest", "uri": server.url, "token": TOKEN, "cache-enabled": "false"}
    settings = {f"spark.sql.catalog.served.{key}": value for key, value in properties.items()}
    settings["spark.sql.catalog.served"] = "org.apache.iceberg.spark.SparkCatalog"

    with configured(spark, settings):
        assert [row[0] for row in spark.sql("SHOW NAMESPACES IN served").collect()] == ["sales"]
        assert [row[1] for row in spark.sql("SHOW TABLES IN served.sales").collect()] == ["people"]
        assert_follows(server, table, lambda: spark.table("served.sales.people").toArrow())
