"""The replies of `serve` validate against Iceberg's OpenAPI document.

It is not part of this repository, so these tests run only when they are given a copy of
open-api/rest-catalog-open-api.yaml from Iceberg's source:

    scripts/python -m pytest tests/interop/catalogs --iceberg-openapi=FILE
"""

import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from catalogs.serving import CLIENT_ID, CLIENT_SECRET, LOGINS

NAMESPACES = "/v1/{prefix}/namespaces"
NAMESPACE = f"{NAMESPACES}/{{namespace}}"
TABLE = f"{NAMESPACE}/tables/{{table}}"


def with_nulls(node):
    """The document still says `nullable` as OpenAPI 3.0 did, which JSON Schema does not know."""
    if isinstance(node, list):
        return list(map(with_nulls, node))
    if not isinstance(node, dict):
        return node
    node = {str(key): with_nulls(value) for key, value in node.items()}
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


@pytest.fixture(scope="module")
def openapi(request):
    return with_nulls(yaml.safe_load(Path(request.config.getoption("iceberg_openapi")).read_text()))


def check(openapi, server, method, route, status, names=("sales", "people"), **options):
    """Call a route, and hold the reply to what the document says of this status."""
    path = re.sub(r"{(view|function|plan-id)}", "other", route.replace("{prefix}/", ""))
    path = path.format(namespace=names[0], table=names[1])
    reply = server.call(method, path.removeprefix("/v1/"), **options)
    assert reply.status_code == status, f"{method} {path}"
    described = openapi["paths"][route][method.lower()]["responses"][str(status)]
    if "$ref" in described:
        described = openapi["components"]["responses"][described["$ref"].rpartition("/")[2]]
    if method == "HEAD" or "content" not in described:
        assert not reply.content
        return
    schema = described["content"][reply.headers["Content-Type"]]["schema"]
    validator = Draft202012Validator(schema | {"components": openapi["components"]})
    validator.validate(reply.json())
    assert not validator.is_valid([]), "the schema accepts anything"


@pytest.mark.parametrize("version", [2, 3])
def test_replies(openapi, start_server, orders, table, version):
    flags = ["--name", "sales.*", "--readers", "spec", "--format-version", version, *LOGINS]
    server = start_server([table.path, orders.path], *flags)
    form = {"grant_type": "client_credentials", "client_id": CLIENT_ID}

    for route in ("/v1/config", NAMESPACES, NAMESPACE, f"{NAMESPACE}/tables", TABLE):
        check(openapi, server, "GET", route, 200)
    check(openapi, server, "GET", TABLE, 200, ("sales", "orders"))
    check(openapi, server, "GET", TABLE, 304, headers={"If-None-Match": "*"})
    check(openapi, server, "GET", f"{NAMESPACE}/tables", 200, params="pageToken=&pageSize=1")
    check(openapi, server, "GET", NAMESPACES, 400, params="pageToken=!")
    check(openapi, server, "POST", f"{TABLE}/metrics", 204, json={})
    for route in (NAMESPACE, TABLE):
        check(openapi, server, "HEAD", route, 204)
    for secret, status in ((CLIENT_SECRET, 200), ("wrong", 401)):
        data = form | {"client_secret": secret}
        check(openapi, server, "POST", "/v1/oauth/tokens", status, token=None, data=data)
    check(openapi, server, "POST", "/v1/oauth/tokens", 400, token=None, data={"grant_type": "x"})
    for endpoint in server.get("config")["endpoints"]:
        method, route = endpoint.split()
        if "{namespace}" in route:
            check(openapi, server, method, route, 404, ("other", "other"))


def test_refusals_of_every_route_in_the_document(openapi, server):
    routes = [route for route in openapi["paths"] if route != "/v1/oauth/tokens"]
    assert TABLE in routes

    for route in routes:
        for method in openapi["paths"][route].keys() & {"get", "head", "post", "delete"}:
            check(openapi, server, method.upper(), route, 401, token=None)
            if method in ("post", "delete") and not route.endswith("/metrics"):
                check(openapi, server, method.upper(), route, 403)
