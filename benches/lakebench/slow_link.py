"""A relay in front of an HTTP server, which notes each request and can hold it up."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PIECE = 1 << 20


class SlowLink(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        host, _, port = upstream.partition(":")
        self.upstream = (host, int(port))
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.delay_seconds = 0.0
        self.requests: list[str] = []
        """As `METHOD TARGET`."""
        self.pieces: list[int] = []
        """The length of each piece that has passed, in either direction."""
        self.delays: list[tuple[float, float]] = []
        """When each delay began and ended."""

    def take_round_trips(self) -> int:
        """How many of the delays so far came one after another."""
        count, free_at = 0, 0.0
        for began, ended in sorted(self.delays, key=lambda delay: delay[1]):
            if began >= free_at:
                count, free_at = count + 1, ended
        self.delays.clear()
        return count


@contextmanager
def slow_link(upstream: str) -> Iterator[SlowLink]:
    with SlowLink(upstream) as link:
        threading.Thread(target=link.serve_forever, daemon=True).start()
        try:
            yield link
        finally:
            link.shutdown()


class _Relay(socketserver.BaseRequestHandler):
    """HTTP/1.1 takes turns, so the first bytes after an answer begin the next request."""

    server: SlowLink

    def handle(self) -> None:
        self._is_answered = True
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            for end in (upstream, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._answer, args=[upstream], daemon=True).start()
            piece = memoryview(bytearray(_PIECE))
            while length := self.request.recv_into(piece):
                if self._is_answered:
                    self._is_answered = False
                    line = bytes(piece[: min(length, 2048)]).partition(b" HTTP/")[0]
                    self.server.requests.append(line.decode(errors="replace"))
                    began = time.monotonic()
                    time.sleep(self.server.delay_seconds)
                    self.server.delays.append((began, time.monotonic()))
                self.server.pieces.append(length)
                upstream.sendall(piece[:length])
            upstream.shutdown(socket.SHUT_RDWR)

    def _answer(self, upstream: socket.socket) -> None:
        piece = memoryview(bytearray(_PIECE))
        with suppress(OSError):
            while length := upstream.recv_into(piece):
                self._is_answered = True
                self.server.pieces.append(length)
                self.request.sendall(piece[:length])
            self.request.shutdown(socket.SHUT_RDWR)
