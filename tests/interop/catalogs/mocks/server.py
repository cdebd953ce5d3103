"""An HTTP server on loopback that records its requests, for the mocks to build on."""

import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and the query, still escaped."""
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        assert self.headers["Content-Type"] == "application/x-www-form-urlencoded"
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if scheme == "Bearer" else None

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    def json(self) -> Any:
        return json.loads(self.body)


def reply(content: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


def problem(status: int, kind: str, message: str) -> Reply:
    """An error in the form of Iceberg's specification."""
    return reply({"error": {"message": message, "type": kind, "code": status}}, status)


def forward(request: Request, url: str, target: str) -> Reply:
    """Pass a request on with its headers unchanged, so that a signature still holds."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    try:
        connection.request(request.method, target, request.body, dict(request.headers))
        answer = connection.getresponse()
        headers = {k.title(): v for k, v in answer.getheaders() if k.lower() != "transfer-encoding"}
        return Reply(answer.status, answer.read(), headers)
    finally:
        connection.close()


class Mock:
    """Answers for the length of a `with` block, which fails if `answer` has raised."""

    base = ""
    """The path under which the API is."""

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def statuses(self) -> list[int]:
        return [answer.status for _, answer in self.log]

    def requests(self, method: str, path_end: str = "") -> list[Request]:
        return [r for r, _ in self.log if r.method == method and r.path.endswith(path_end)]

    def __enter__(self) -> Self:
        self.log: list[tuple[Request, Reply]] = []
        self._errors: list[Exception] = []
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = mock._record(Request(self.command, self.path, self.headers, body))
                self.send_response_only(answer.status)
                own = {"Content-Length": str(len(answer.body)), "Connection": "close"}
                for name, value in (own | answer.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

            do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + self.base
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def _record(self, request: Request) -> Reply:
        try:
            answer = self.answer(request)
        except Exception as error:
            self._errors.append(error)
            answer = problem(400, "MockFailure", repr(error))
        self.log.append((request, answer))
        return answer


class Proxy(Mock):
    """In front of Iceberg's Java catalog, which keeps the tables."""

    def __init__(self, upstream: str) -> None:
        self.upstream = upstream

    def answer(self, request: Request) -> Reply:
        return forward(request, self.upstream, request.target.removeprefix(self.base))
