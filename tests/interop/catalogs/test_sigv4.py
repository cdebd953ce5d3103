"""Requests that are signed with AWS's Signature Version 4."""

import pytest

from catalogs.mocks.sigv4 import KEY_ID, REGION, SECRET_KEY, SERVICE, Gateway
from harness.cli import repeated
from harness.delta_rs import people

SESSION = "dummy-session-token"
SIGNING = {"rest.auth.type": "sigv4", "rest.signing-region": REGION, "rest.signing-name": SERVICE}
AS_OPTIONS = {
    "rest.access-key-id": KEY_ID,
    "rest.secret-access-key": SECRET_KEY,
    "rest.session-token": SESSION,
}
AS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": KEY_ID,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_SESSION_TOKEN": SESSION,
}
each_origin = pytest.mark.parametrize(
    ("options", "env"), [(AS_OPTIONS, {}), ({}, AS_ENVIRONMENT)], ids=["options", "environment"]
)


@pytest.fixture
def gateway(catalog):
    with Gateway(catalog.url) as mock:
        yield mock


def publishing(gateway, name, options):
    options = repeated("--catalog-option", SIGNING | options)
    return ["--catalog", gateway.url, "--name", name, *options]


@each_origin
def test_signatures_hold(lakemirror, catalog, gateway, table, namespace, options, env):
    """With a query and a path that need escaping, and with bodies."""
    published = catalog.table(f"{namespace}.eu.größe")
    flags = publishing(gateway, published.name, options | {"warehouse": "123:s3tables/my lake"})

    lakemirror.with_env(env).sync(table.path, *flags)
    table.append(people(6, 9))
    lakemirror.with_env(env).sync(table.path, *flags)

    assert published.position() == "1"
    assert 403 not in gateway.statuses()
    assert {request.headers["x-amz-security-token"] for request, _ in gateway.log} == {SESSION}


def test_a_bearer_token_goes_beside_the_signature(lakemirror, gateway, table, namespace):
    options = AS_OPTIONS | {"token": "dummy-token"}

    lakemirror.sync(table.path, *publishing(gateway, f"{namespace}.people", options))

    shown = {request.headers["Original-Authorization"] for request, _ in gateway.log}
    assert shown == {"Bearer dummy-token"}


@each_origin
def test_a_refusal_does_not_show_the_session_token(lakemirror, gateway, table, options, env):
    flags = publishing(gateway, "sales.people", options | {"rest.signing-region": "us-east-2"})

    error = lakemirror.with_env(env).sync(table.path, *flags, expect="failed")["error"]

    assert "403" in error
    assert SESSION in gateway.log[-1][1].json()["message"]
    assert SESSION not in error
