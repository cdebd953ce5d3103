"""Snowflake's SQL API. docs/snowflake.md lists the pages that it follows."""

import gzip
import hashlib
import json
import subprocess
import time
import uuid
from base64 import b64encode, urlsafe_b64decode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from catalogs.mocks.server import Mock, Reply, Request, reply
from verify.snowflake_engine import Engine, Row, SqlError

ACCOUNT, USER, TOKEN = "MYORG-MY_ACCOUNT", "VERIFIER", "dummy-access-token-0123456789"
STATEMENTS = "/api/v2/statements"
FIELDS = {"statement", "timeout", "database", "schema", "warehouse", "role", "parameters"}
PARAMETERS = {"query_tag", "rows_per_resultset", "timezone", "use_cached_result"}
PARTITION_ROWS = 2


def error(status: int, code: str, message: str, **more: str) -> Reply:
    return reply({"code": code, "message": message} | more, status)


BUSY = error(429, "390505", "Too many requests.")


def run_openssl(*arguments: object, given: bytes = b"") -> bytes:
    command = ["openssl", *map(str, arguments)]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


@dataclass
class Statement:
    handle: str
    result: list[Row] | SqlError
    polls_left: float
    cancelled: bool = False


class Snowflake(Mock):
    def __init__(self) -> None:
        self.engine = Engine()
        self.statements: dict[str, Statement] = {}
        self.tokens = {TOKEN}
        self.key: Path | None = None
        """The private key whose public half the user has."""
        self.polls: float = 0
        """How many looks at a statement find it still running."""
        self.status_origin = ""
        self.before: Callable[[Request], Reply | None] = lambda _: None
        """May answer in the API's place."""
        self.after: Callable[[Request, Reply], Reply] = lambda _, answer: answer
        self._by_request: dict[str, Statement] = {}

    def attach(self, name: str, rows: pa.Table, fold: Callable[[str], str] = str.upper) -> None:
        """Create or refresh a table in LAKE.PUBLIC, the user's default namespace."""
        names = [fold(column) for column in rows.column_names]
        self.engine.tables["LAKE", "PUBLIC", name] = rows.rename_columns(names)

    def answer(self, request: Request) -> Reply:
        assert request.headers["Accept"] == "application/json"
        assert "/" in request.headers["User-Agent"]
        early = self.before(request) or self._refusal(request)
        return early or self.after(request, self._route(request))

    def _refusal(self, request: Request) -> Reply | None:
        token, kind = request.bearer or "", request.headers["X-Snowflake-Authorization-Token-Type"]
        assert kind in (None, "OAUTH", "PROGRAMMATIC_ACCESS_TOKEN", "KEYPAIR_JWT")
        if kind == "KEYPAIR_JWT":
            return None if self._is_valid(token) else error(401, "390144", "JWT token is invalid.")
        if token in self.tokens:
            return None
        return error(401, "390303", f"Invalid OAuth access token. ...{token[-8:]}")

    def _is_valid(self, jwt: str) -> bool:
        assert self.key
        header, claims, signature = (urlsafe_b64decode(part + "==") for part in jwt.split("."))
        public = run_openssl("pkey", "-in", self.key, "-pubout", "-outform", "DER")
        fingerprint = b64encode(hashlib.sha256(public).digest()).decode()
        # PKCS#1 v1.5 signatures are deterministic.
        wanted = run_openssl(
            "dgst", "-sha256", "-sign", self.key, given=jwt.rpartition(".")[0].encode()
        )
        payload = json.loads(claims)
        return (
            (json.loads(header)["alg"], signature) == ("RS256", wanted)
            and payload["sub"] == f"{ACCOUNT}.{USER}"
            and payload["iss"] == f"{ACCOUNT}.{USER}.SHA256:{fingerprint}"
            and payload["iat"] <= time.time() < payload["exp"] <= payload["iat"] + 3600
        )

    def _route(self, request: Request) -> Reply:
        match request.method, request.path.removeprefix(STATEMENTS).split("/"):
            case "POST", [""]:
                return self._submit(request)
            case "GET", ["", handle]:
                return self._look(self.statements[handle], int(request.query.get("partition", 0)))
            case "POST", ["", handle, "cancel"]:
                self.statements[handle].cancelled = True
                return error(200, "000604", "SQL execution canceled", statementHandle=handle)
        return Reply(404)

    def _submit(self, request: Request) -> Reply:
        body, request_id = request.json(), str(uuid.UUID(request.query["requestId"]))
        assert request.headers["Content-Type"] == "application/json"
        assert body.keys() <= FIELDS
        assert body["parameters"].keys() <= PARAMETERS
        assert request.query["async"] == "true", "Snowflake would hold the request for 45 s"
        if request.query.get("retry") != "true" or request_id not in self._by_request:
            namespace = body.get("database", "LAKE"), body.get("schema", "PUBLIC")
            try:
                result: list[Row] | SqlError = self.engine.run(body["statement"], *namespace)
            except SqlError as failure:
                result = failure
            new = Statement(str(uuid.uuid4()), result, self.polls)
            self.statements[new.handle] = self._by_request[request_id] = new
        return self._running(self._by_request[request_id].handle)

    def _running(self, handle: str) -> Reply:
        url = f"{self.status_origin}{STATEMENTS}/{handle}"
        message = "Asynchronous execution in progress."
        return error(202, "333334", message, statementHandle=handle, statementStatusUrl=url)

    def _look(self, statement: Statement, partition: int) -> Reply:
        handle, rows = statement.handle, statement.result
        if statement.polls_left > 0:
            statement.polls_left -= 1
            return self._running(handle)
        if isinstance(rows, SqlError):
            return error(422, *rows.args, sqlState="42000", statementHandle=handle)
        parts = [rows[at : at + PARTITION_ROWS] for at in range(0, len(rows), PARTITION_ROWS)]
        if partition > 0:
            body = gzip.compress(json.dumps({"data": parts[partition]}).encode())
            return Reply(200, body, {"Content-Encoding": "gzip"})
        about = [{"rowCount": len(p), "uncompressedSize": len(json.dumps(p))} for p in parts]
        metadata = {"numRows": len(rows), "format": "jsonv2", "partitionInfo": about}
        status = {"code": "090001", "sqlState": "00000", "statementHandle": handle}
        return reply(status | {"resultSetMetaData": metadata, "data": parts[0]})
