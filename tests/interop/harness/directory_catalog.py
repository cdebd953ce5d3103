"""The least of an Iceberg REST catalog that lets an engine read tables by their directories."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.iceberg_metadata import head


@contextmanager
def serve_directories(tables: Mapping[str, Path]) -> Iterator[str]:
    """Yields its URL. The namespace `lake` has the tables that `tables` holds at each moment."""

    def answer(path: str) -> dict[str, Any] | None:
        if table := tables.get(path.removeprefix("/v1/namespaces/lake/tables/")):
            version = (table / "metadata/version-hint.text").read_text()
            file = f"file://{table}/metadata/v{version}.metadata.json"
            return {"metadata-location": file, "metadata": head(table)}
        fixed: dict[str, dict[str, Any]] = {
            "/v1/config": {"defaults": {}, "overrides": {}},
            "/v1/namespaces/lake": {"namespace": ["lake"]},
        }
        return fixed.get(path)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = answer(self.path.partition("?")[0])
            self.send_response(200 if body else 404)
            self.end_headers()
            error = {"message": "not here", "type": "NoSuchTableException", "code": 404}
            self.wfile.write(json.dumps(body or {"error": error}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
