"""Hive Metastore's REST catalog with `simple` authentication.

Follows HMSCatalogAdapter and the authentication tests of Hive's metastore-rest-catalog module, and
Iceberg's HiveCatalog behind them: one level of namespaces, names in lower case, and no paging.
"""

import json
from dataclasses import replace

from catalogs.mocks.server import Proxy, Reply, Request, forward, problem, reply


class Hive(Proxy):
    base = "/iceberg"

    def answer(self, request: Request) -> Reply:
        if not request.path.startswith(f"{self.base}/v1/"):
            return Reply(404, b"<html><h2>HTTP ERROR 404 Not Found</h2></html>")
        if "x-actor-username" not in request.headers:
            return Reply(
                401, b"Authentication error: User header x-actor-username missing in request"
            )
        path = request.path.removeprefix(self.base)
        if path == "/v1/config":
            return reply({"defaults": {}, "overrides": {}})
        if "%1F" in path and request.method == "GET":
            return problem(404, "NoSuchTableException", "Invalid table identifier")
        if "%1F" in path or (path == "/v1/namespaces" and len(request.json()["namespace"]) > 1):
            return problem(400, "IllegalArgumentException", "Invalid identifier")
        if path.endswith("/register"):
            body = json.dumps(request.json() | {"name": request.json()["name"].lower()}).encode()
            request.headers.replace_header("Content-Length", str(len(body)))
            request = replace(request, body=body)
        return forward(request, self.upstream, path.lower())
