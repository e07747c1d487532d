"""One address that can be moved from server to server, as a failover moves it."""

import socket
import threading
from contextlib import suppress
from dataclasses import replace


class Switch:
    def __init__(self, server):
        self._server = server
        self._open = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def server(self):
        """The present one, addressed by way of the switch."""
        return replace(self._server, port=self._listener.getsockname()[1])

    def move_to(self, server):
        self._server = server
        while self._open:
            _hang_up(self._open.pop())

    def close(self):
        _hang_up(self._listener)
        self.move_to(self._server)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, near):
        try:
            far = socket.create_connection((self._server.host, self._server.port))
        except OSError:
            near.close()
            return
        self._open += [near, far]
        for ends in ((near, far), (far, near)):
            ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_carry, args=ends, daemon=True).start()


def _carry(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
