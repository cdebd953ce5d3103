"""Snowflake's Horizon as a source, mocked."""

import pytest

from catalogs.mocks.horizon import PAT, SCOPE, USER, Horizon
from harness.cli import repeated
from harness.delta_rs import people

LOGINS = {
    "/polaris/api/catalog/v1/oauth/tokens": {"credential.env": "SNOWFLAKE_PAT"},
    "/oauth/token": {"username": USER, "password.env": "SNOWFLAKE_PAT"},
}
each_login = pytest.mark.parametrize("path", LOGINS, ids=["client secret", "password"])


@pytest.fixture
def horizon(catalog, vendor):
    with Horizon(catalog.url, vendor) as mock:
        yield mock


def reading(horizon, path):
    options = {"warehouse": horizon.warehouse, "scope": SCOPE} | LOGINS[path]
    return ["--source-catalog", horizon.url, *repeated("--source-catalog-option", options)]


@each_login
def test_a_source(lakemirror, s3_delta_readers, minio, catalog, horizon, namespace, path, tmp_path):
    """The vended credentials read the source, and the user's own write the mirror elsewhere."""
    name, target = f"{namespace.upper()}.PEOPLE", minio.uri(f"mirrors/{namespace}")
    source = catalog.table(name).create(people(0, 6), minio.uri(f"{namespace}/PEOPLE"), "region")
    flags = [*reading(horizon, path), "--target", target, "--poll-interval", "200ms"]
    flags += repeated("--target-storage-option", minio.storage_options())
    runner = lakemirror.with_env({"SNOWFLAKE_PAT": PAT})

    with runner.watch(name, *flags, output=tmp_path / "results") as watcher:
        watcher.wait_for("synced")
        horizon.expire_tokens()
        source.append(people(6, 9))
        watcher.wait_for("synced", str(source.current_snapshot().snapshot_id))

    assert "failed" not in {report["status"] for report in watcher.reports()}
    assert [request.path for request in horizon.requests("POST")] == [path, path]
    assert {request.method for request, _ in horizon.vendor.log} <= {"GET", "HEAD"}
    assert horizon.vendor.log
    s3_delta_readers.only("delta-rs").assert_rows(target, people(0, 9), ["region = 'r1'"])
    # DuckDB cannot follow a path out of the mirror's directory, which the report says.
    errors = {"duckdb": rf"error reading '\S+/mirrors/{namespace}/s3%3A//"}
    s3_delta_readers.assert_as_reported(watcher.reports()[-1], target, people(0, 9), errors=errors)


@each_login
def test_a_wrong_token(lakemirror, horizon, path):
    runner = lakemirror.with_env({"SNOWFLAKE_PAT": "dummy-revoked-token"})

    report = runner.sync("PUBLIC.PEOPLE", *reading(horizon, path), expect="failed")

    assert f"{horizon.origin}{path} answered 40" in report["error"]
    assert len(horizon.log) == 1
