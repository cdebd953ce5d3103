"""A watcher as an operator meets it: probes, metrics, notifications, logs and signals."""

import json
import socket
import time
from urllib.parse import quote_plus

import pytest
from lakes import LISTEN, delta_table

from harness.cli import repeated
from harness.delta_rs import people
from harness.files import commit_file

NO_POLL = ["--poll-interval", "1h"]


@pytest.fixture
def on_s3(watch, minio, tmp_path):
    """Two synced tables, each with a commit that the watcher has no way to know of."""
    names = ["a b=é", "other"]
    options = minio.storage_options()
    tables = [delta_table(minio.uri(f"{tmp_path.name}/{name}"), 3, options) for name in names]
    flags = [*repeated("--storage-option", options), *LISTEN, *NO_POLL]
    service = watch(*(table.uri for table in tables), *flags)
    service.until(lambda: service.request("GET", "/readyz").ok, "readiness")
    for name, table in zip(names, tables, strict=True):
        service.reaches(name, "synced", 0)
        table.append(people(3, 6))
    return service, *tables


@pytest.fixture
def silent_store():
    """A socket that never answers, and the flags that make it S3."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = {
            "aws_endpoint": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "aws_allow_http": "true",
            "aws_access_key_id": "dummy",
            "aws_secret_access_key": "dummy",
        }
        yield repeated("--storage-option", options)


def s3_event(uri):
    bucket, key = uri.removeprefix("s3://").split("/", 1)
    s3 = {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, safe="/")}}
    return {"Records": [{"eventName": "ObjectCreated:Put", "s3": s3}]}


def notify(service, **request):
    """How many tables were woken."""
    response = service.request("POST", "/notify", **request)
    assert response.status_code == 202, response.text
    return response.json()["tables"]


def test_notify_by_source(on_s3):
    service, table, _ = on_s3

    assert notify(service, params={"table": table.uri.replace("s3:", "s3a:") + "/"}) == 1

    service.reaches("a b=é", "synced", 1)
    assert service.latest("other")["position"] == "0"
    unknown = service.request("POST", "/notify", params={"table": f"{table.uri}x"})
    assert unknown.status_code == 404
    assert service.request("POST", "/notify", params={"tabel": table.uri}).status_code == 400


def test_notify_by_s3_event(on_s3):
    service, table, _ = on_s3
    for no_commit in ("part-0.parquet", "_iceberg/metadata/v1.metadata.json"):
        assert notify(service, json=s3_event(f"{table.uri}/{no_commit}")) == 0

    assert notify(service, json=s3_event(f"{table.uri}/_delta_log/{1:020}.json")) == 1

    service.reaches("a b=é", "synced", 1)
    assert service.latest("other")["position"] == "0"


def test_notify_all(on_s3):
    service, *_ = on_s3

    assert notify(service) == 2

    service.reaches("a b=é", "synced", 1)
    service.reaches("other", "synced", 1)


def test_sigterm_brings_a_last_sync(on_s3):
    service, *_ = on_s3
    assert [report["position"] for report in service.reports()] == ["0", "0"]

    assert service.stop() == 0

    assert [report["position"] for report in service.reports()] == ["0", "0", "1", "1"]


def test_a_store_that_hangs(watch, silent_store, tmp_path):
    """It holds back readiness, but not health, another table or the end."""
    table = delta_table(tmp_path / "local")
    service = watch("s3://lake/t", table.path, *silent_store, *LISTEN, "--shutdown-timeout=500ms")
    service.reaches("local", "synced", 0)
    table.append(people(3, 6))
    service.reaches("local", "synced", 1)

    assert service.request("GET", "/healthz").status_code == 200
    assert service.request("GET", "/readyz").status_code == 503
    assert service.metrics()["lag_seconds", "s3://lake/t"] > 0
    start = time.monotonic()
    service.stop()
    assert time.monotonic() - start < 10
    assert "cut short" in service.log.read_text()


def test_metrics(watch, tmp_path):
    good, bad = delta_table(tmp_path / "good"), delta_table(tmp_path / "bad")
    good.append(people(3, 6))
    quoted = good.path.rename(tmp_path / 'say "hi", {x}')
    commit_file(bad.path, 0).write_text("{not JSON\n")
    up, down = f"file://{quoted}", f"file://{bad.path}"

    service = watch(quoted, bad.path, "--history", "all", *LISTEN, *NO_POLL)
    service.until(lambda: service.request("GET", "/readyz").ok, "readiness")
    metrics = service.metrics()

    assert metrics["tables",] == 2
    assert (metrics["table_up", up], metrics["table_up", down]) == (1, 0)
    assert (metrics["commits_total", up], metrics["files", up]) == (2, 2)
    assert metrics["syncs_total", up, "synced"] == 1
    assert metrics["syncs_total", down, "failed"] >= 1
    assert metrics["last_success_timestamp_seconds", up] == pytest.approx(time.time(), abs=60)
    assert ("last_success_timestamp_seconds", down) not in metrics
    service.until(lambda: service.metrics()["lag_seconds", up] == 0, "no lag")
    service.until(lambda: service.metrics()["lag_seconds", down] > 0.1, "a growing lag")


def test_only_the_probes_need_no_login(watch, tmp_path):
    service = watch(delta_table(tmp_path / "t").path, *LISTEN, "--login", "token=dummy")
    service.until(lambda: service.request("GET", "/readyz").ok, "readiness")

    assert service.request("GET", "/healthz").status_code == 200
    for route, accepted in [(("GET", "/metrics"), 200), (("POST", "/notify"), 202)]:
        assert service.request(*route).status_code == 401
        login = {"Authorization": "Bearer dummy"}
        assert service.request(*route, headers=login).status_code == accepted


def test_json_logs(watch, tmp_path):
    table = delta_table(tmp_path / "t")
    commit_file(table.path, 0).write_text("{not JSON\n")
    service = watch(table.path, "--log-format", "json", *LISTEN)
    service.reaches("t", "failed")
    service.stop()

    logs = [json.loads(line) for line in service.log.read_text().splitlines()]

    assert all({"timestamp", "level", "message"} <= entry.keys() for entry in logs)
    assert any(entry["message"].startswith("listening on") for entry in logs)
    errors = {(entry["table"], entry["message"]) for entry in logs if entry["level"] == "ERROR"}
    assert errors == {(f"file://{table.path}", service.latest("t")["error"])}
