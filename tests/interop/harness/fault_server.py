"""What the proxies that inject faults have in common."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import BaseServer


@contextmanager
def serving(server: BaseServer, errors: list[Exception]) -> Iterator[None]:
    """Run `server` for the block, then raise whatever its handlers put in `errors`."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield
        finally:
            server.shutdown()
    if errors:
        raise ExceptionGroup("a fault raised inside the proxy", errors)
