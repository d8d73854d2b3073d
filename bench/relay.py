"""A TCP relay on loopback that holds every byte back, as a long line would."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from threading import Thread

from processes import LOOPBACK

READ_BYTES = 256 << 10
# For each direction. Far more than a channel has unconfirmed, so the relay sets no limit.
MOST_READS = 4096

Line = Queue[tuple[float, bytes]]


def in_background(work: Callable[..., None], *arguments: object) -> None:
    Thread(target=work, args=arguments, daemon=True).start()


class Relay:
    """Its threads end with this process."""

    def __init__(self, target_port: int, round_trip_seconds: float) -> None:
        self.target_port = target_port
        self.delay = round_trip_seconds / 2
        self.listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self.listener.getsockname()[1]
        in_background(self.accept)

    def accept(self) -> None:
        while True:
            near, _ = self.listener.accept()
            with suppress(ConnectionError):
                far = socket.create_connection((LOOPBACK, self.target_port))
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line: Line = Queue(MOST_READS)
                    in_background(self.read, source, line)
                    in_background(self.write, line, sink)

    def read(self, source: socket.socket, line: Line) -> None:
        with suppress(OSError):
            while data := source.recv(READ_BYTES):
                line.put((time.monotonic() + self.delay, data))
        line.put((time.monotonic() + self.delay, b""))

    def write(self, line: Line, sink: socket.socket) -> None:
        with suppress(OSError):
            while True:
                due, data = line.get()
                time.sleep(max(0, due - time.monotonic()))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)
