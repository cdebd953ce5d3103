"""A TCP link on loopback that can go down, so that only the watcher loses the store."""

import asyncio
import threading
from contextlib import suppress
from typing import Literal

from harness.process import free_port

State = Literal["up", "dropping", "hanging"]


class Link:
    def __init__(self, upstream: str) -> None:
        self.state: State = "up"
        self._upstream_port = int(upstream.rpartition(":")[2])
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._connect, "127.0.0.1", self._port, backlog=512)
        await server.serve_forever()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", self._upstream_port)
        await asyncio.gather(self._relay(reader, requests), self._relay(replies, writer))

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                while self.state == "hanging":
                    await asyncio.sleep(0.1)
                if self.state == "dropping":
                    break
                writer.write(data)
                await writer.drain()
        writer.close()
