"""Who `serve` answers: tokens, OAuth2 client credentials, TLS and the address."""

import subprocess

import pytest
import requests
from pyiceberg.catalog.rest import RestCatalog

from catalogs.serving import CLIENT_ID, CLIENT_SECRET, LOGINS, TOKEN
from harness.cli import repeated

TABLE = "namespaces/sales/tables/people"
FORM = {"grant_type": "client_credentials", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}


def log_in(server, form, **options):
    return server.call("POST", "oauth/tokens", token=None, data=form, **options)


@pytest.fixture
def tls(tmp_path, openssl):
    """A private authority's certificate, and the flags for one that it gave to 127.0.0.1."""

    def make(name, *options):
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=critical,keyCertSign")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    make("leaf", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    flags = ["--tls-cert", tmp_path / "leaf.pem", "--tls-key", tmp_path / "leaf.key"]
    return str(tmp_path / "ca.pem"), flags


@pytest.mark.parametrize("token", [None, "", "wrong", TOKEN[:-1], f"{TOKEN}x", CLIENT_SECRET])
def test_every_route_needs_a_valid_token(server, token):
    routes = [("GET", "config"), ("POST", "namespaces"), ("DELETE", TABLE), ("GET", "unknown")]
    routes += [("GET", "namespaces/other/tables/other"), ("GET", f"{TABLE}/credentials")]
    for endpoint in server.get("config")["endpoints"]:
        method, path = endpoint.split(" /v1/{prefix}/")
        routes.append((method, path.format(namespace="sales", table="people")))
    assert len(routes) >= 13

    for method, path in routes:
        reply = server.call(method, path, token, headers={"If-None-Match": "*"})

        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        assert method == "HEAD" or reply.json()["error"]["type"] == "NotAuthorizedException"


def test_client_credentials(server):
    in_form = log_in(server, FORM)
    basic = log_in(server, {"grant_type": "client_credentials"}, auth=(CLIENT_ID, CLIENT_SECRET))
    exchange = {"grant_type": "urn:ietf:params:oauth:grant-type:token-exchange"}
    refreshed = log_in(server, exchange | {"subject_token": basic.json()["access_token"]})

    for reply in (in_form, basic, refreshed):
        assert reply.headers["Cache-Control"] == "no-store"
        assert server.call("GET", TABLE, reply.json()["access_token"]).status_code == 200
    client = RestCatalog("served", uri=server.url, credential=f"{CLIENT_ID}:{CLIENT_SECRET}")
    assert client.load_table("sales.people").scan().to_arrow().num_rows == 6


@pytest.mark.parametrize(
    ("change", "status", "error"),
    [
        ({"client_secret": "wrong"}, 401, "invalid_client"),
        ({"client_secret": ""}, 401, "invalid_client"),
        ({"client_id": "other"}, 401, "invalid_client"),
        ({"grant_type": "password"}, 400, "unsupported_grant_type"),
    ],
)
def test_wrong_credentials(server, change, status, error):
    reply = log_in(server, FORM | change)

    assert (reply.status_code, reply.json()["error"]) == (status, error)


def test_loopback_needs_no_login(start_server, table):
    server = start_server([table.path], "--name", "sales.*")

    assert server.call("GET", TABLE, token=None).status_code == 200


@pytest.mark.parametrize("address", ["192.0.2.1:0", "[2001:db8::1]:0"])
def test_another_address_needs_a_login(lakemirror, table, address):
    """These addresses are reserved for documentation, so nothing could bind them."""
    done = lakemirror.run("serve", table.path, "--listen", address)

    assert done.returncode == 2
    assert "--login" in done.stderr
    assert "--allow-anonymous" in done.stderr
    assert not (table.path / "_iceberg").exists()


@pytest.mark.parametrize("login", ["token=", "credential=id:", "credential=id", "user=me"])
def test_a_login_that_would_protect_nothing(lakemirror, table, login):
    done = lakemirror.run("serve", table.path, "--listen", "127.0.0.1:0", "--login", login)

    assert done.returncode == 2
    assert "--login takes" in done.stderr


def test_tls(start_server, table, tls):
    authority, flags = tls
    server = start_server([table.path], "--name", "sales.*", *LOGINS, *flags)

    assert server.url.startswith("https://")
    assert server.call("GET", TABLE, verify=authority).status_code == 200
    with pytest.raises(requests.exceptions.SSLError):
        server.call("GET", TABLE)


def test_our_client_trusts_a_private_authority_only_if_told(lakemirror, start_server, table, tls):
    """Publishing a table that is served already logs in, loads it, and finds nothing to send."""
    authority, flags = tls
    server = start_server([table.path], "--name", "sales.*", *LOGINS, *flags)
    options = {"credential": f"{CLIENT_ID}:{CLIENT_SECRET}"}

    def sync(options, expect):
        flags = ["--catalog", server.url, *repeated("--catalog-option", options)]
        return lakemirror.sync(table.path, "--name", "sales.*", *flags, expect=expect)

    assert "certificate" in sync(options, "failed")["error"]
    assert sync(options | {"ssl.cabundle": authority}, "up-to-date")["published"] == "sales.people"
