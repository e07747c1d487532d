"""Links without Toxiproxy: a small relay on a thread of this process."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.harness.stack.link import DIRECTIONS, Direction, Link
from toolkit.harness.stack.local_process import LOOPBACK, reserved_port
from toolkit.harness.stack.servers import Server

# Toxiproxy's buffer sizes, so that both push back on a held sender at about the same point.
CHUNK_BYTES = 32 * 1024
BUFFERED_CHUNKS = 1024


class Relay:
    description = "built-in relay"

    def link(self, server: Server) -> Link:
        return RelayLink(server)


class Lane:
    """One direction of all a link's connections."""

    def __init__(self) -> None:
        self._latency = 0.0
        self._changed = asyncio.Event()

    async def set_latency(self, seconds: float) -> None:
        self._latency = seconds
        self._changed.set()
        self._changed = asyncio.Event()

    async def carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        clock = asyncio.get_running_loop().time
        waiting: asyncio.Queue[tuple[float, bytes] | None] = asyncio.Queue(BUFFERED_CHUNKS)

        async def receive() -> None:
            with suppress(OSError):
                while chunk := await source.read(CHUNK_BYTES):
                    await waiting.put((clock(), chunk))
            await waiting.put(None)

        receiver = asyncio.create_task(receive())
        try:
            with suppress(OSError):
                while item := await waiting.get():
                    arrived, chunk = item
                    while (due := arrived + self._latency) > clock():
                        with suppress(TimeoutError):
                            async with asyncio.timeout_at(due):
                                await self._changed.wait()
                    sink.write(chunk)
                    await sink.drain()
                sink.close()
                await sink.wait_closed()
        finally:
            receiver.cancel()
            sink.transport.abort()


class RelayLink(Link):
    def __init__(self, server: Server) -> None:
        self._reservation = ExitStack()
        super().__init__(LOOPBACK, self._reservation.enter_context(reserved_port()))
        self._server = server
        self._lanes = {direction: Lane() for direction in DIRECTIONS}
        self._connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="relay", daemon=True)
        self._thread.start()
        self._run(self._listen())

    def move_to(self, server: Server) -> None:
        """As a failover moves an address. Open connections are cut."""
        self.cut()
        self._server = server
        self.heal()

    def _set_latency(self, direction: Direction, seconds: float) -> None:
        self._run(self._lanes[direction].set_latency(seconds))

    def _set_listening(self, listening: bool) -> None:
        self._run(self._listen() if listening else self._disconnect())

    def _destroy(self) -> None:
        self._run(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._reservation.close()

    def _run(self, step: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(step, self._loop).result()

    async def _listen(self) -> None:
        try:
            self._listener = await asyncio.start_server(self._accept, self.host, self.port)
        except OSError as error:
            raise ToolkitError(f"The relay cannot listen: {error.strerror}.") from error

    async def _disconnect(self) -> None:
        self._listener.close()
        connections = dict(self._connections)
        for task, client in connections.items():
            client.transport.abort()
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)

    def _accept(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        if not self._listener.is_serving():  # Accepted just before a cut.
            to_client.transport.abort()
            return
        task = asyncio.create_task(self._serve(from_client, to_client))
        self._connections[task] = to_client
        task.add_done_callback(self._connections.pop)

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        try:
            from_server, to_server = await asyncio.open_connection(self._server.host, self._server.port)
        except OSError:
            to_client.close()
            return
        try:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(self._lanes["requests"].carry(from_client, to_server))
                lanes.create_task(self._lanes["replies"].carry(from_server, to_client))
        finally:
            to_server.transport.abort()
