"""Thousands of connections and links to one Baton, from one thread.

It writes only while it waits, so what the broker gets at once does not depend on timing. A client
library would choose its own batches, and their size changes the cost of a message severalfold.
"""

import random
import resource
import select
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import frames
from frames import FALSE, NULL, TRUE, described, frame, number, text
from processes import LOOPBACK, BenchError

PATIENCE_SECONDS = 60
WINDOW = 2**31 - 1
# Requests are made so many at a time, which is within what a broker lets wait for a login.
MOST_AWAITED = 100


def allow_many_sockets() -> None:
    """Brokers that start afterwards inherit the limit."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@dataclass(eq=False)
class Link:
    connection: "Connection"
    handle: int
    # Deliveries so far, and the count at which credit runs out.
    count: int = 0
    limit: int = 0
    # A consumer's. Credit is topped up once half of it has been acknowledged.
    prefetch: int = 0
    acknowledged: int = 0


@dataclass
class Delivery:
    link: Link
    id: int
    # The whole frame, which ends with the body.
    data: bytes

    def accept(self) -> None:
        link, outcome = self.link, described(frames.ACCEPTED)
        link.connection.say(frames.DISPOSITION, TRUE, number(self.id), NULL, TRUE, outcome)
        link.acknowledged += 1
        if 2 * (link.limit - link.acknowledged) <= link.prefetch:
            link.connection.grant(link, link.acknowledged + link.prefetch)


class Crowd:
    def __init__(self, port: int) -> None:
        self.port = port
        self.poll = select.epoll()
        self.connections: dict[int, Connection] = {}
        self.unwritten: list[Connection] = []
        self.deliveries: deque[Delivery] = deque()
        # Requests and puts that the broker has yet to answer.
        self.awaited = 0

    def connect(self) -> "Connection":
        self.pace()
        connection = Connection(self)
        self.connections[connection.socket.fileno()] = connection
        self.poll.register(connection.socket, select.EPOLLIN)
        return connection

    def pace(self) -> None:
        if self.awaited >= MOST_AWAITED:
            self.settle()

    def settle(self, deliveries: int = 0) -> None:
        """Waits for every answer, and until that many deliveries are at hand."""
        self.wait(lambda: not self.awaited and len(self.deliveries) >= deliveries)

    def wait(self, is_done: Callable[[], bool]) -> None:
        while self.unwritten:
            self.unwritten.pop().flush()
        while not is_done():
            if not (ready := self.poll.poll(PATIENCE_SECONDS)):
                raise BenchError("messages were lost or the broker stalled")
            for descriptor, _ in ready:
                self.connections[descriptor].read()

    def leave(self) -> None:
        """Closes every link and connection in good order."""
        connections = list(self.connections.values())
        links = [link for connection in connections for link in connection.links.values()]
        # Oldest first, a search for each would end at once.
        random.Random(0).shuffle(links)
        for link in links:
            self.pace()
            link.connection.detach(link)
        for connection in connections:
            self.pace()
            connection.is_closing = True
            connection.ask(frames.CLOSE)
        self.settle()

    def drop(self) -> None:
        while self.connections:
            self.connections.popitem()[1].socket.close()
        self.poll.close()


class Connection:
    """It has one session, and sends no heartbeats."""

    def __init__(self, crowd: Crowd) -> None:
        self.crowd = crowd
        self.socket = socket.create_connection((LOOPBACK, crowd.port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.output: list[bytes] = []
        self.input, self.unread_header = b"", len(frames.HEADER)
        self.is_closing = False
        # By our handle, which is also the name, and by the broker's.
        self.links: dict[int, Link] = {}
        self.by_its_handle: dict[int, Link] = {}
        self.handles = 0
        self.free_handles: list[int] = []
        # Transfers, and the count at which the broker's window closes.
        self.sent = self.received = self.window_end = 0
        self.write(frames.HEADER)
        self.ask(frames.OPEN, text(f"crowd.{self.socket.fileno()}"))
        self.ask(frames.BEGIN, NULL, number(0), number(WINDOW), number(WINDOW))

    def write(self, data: bytes) -> None:
        if not self.output:
            self.crowd.unwritten.append(self)
        self.output.append(data)

    def flush(self) -> None:
        self.socket.sendall(b"".join(self.output))
        self.output.clear()

    def say(self, code: int, *fields: bytes) -> None:
        self.write(frame(described(code, *fields)))

    def ask(self, code: int, *fields: bytes) -> None:
        self.crowd.awaited += 1
        self.say(code, *fields)

    def attach(self, role: bytes, *termini: bytes) -> Link:
        self.crowd.pace()
        if not self.free_handles:
            self.free_handles.append(self.handles)
            self.handles += 1
        handle = self.free_handles.pop()
        self.ask(frames.ATTACH, text(str(handle)), number(handle), role, NULL, NULL, *termini)
        self.links[handle] = Link(self, handle)
        return self.links[handle]

    def producer(self, address: str) -> Link:
        target = described(frames.TARGET, text(address))
        return self.attach(FALSE, described(frames.SOURCE), target, NULL, NULL, number(0))

    def consumer(self, address: str, prefetch: int, selector: str | None = None) -> Link:
        link = self.attach(TRUE, frames.source(address, selector))
        link.prefetch = prefetch
        self.grant(link, prefetch)
        return link

    def grant(self, link: Link, limit: int) -> None:
        link.limit = limit
        session = (self.received, WINDOW, self.sent, WINDOW)
        self.say(frames.FLOW, *map(number, (*session, link.handle, link.count, limit - link.count)))

    def detach(self, link: Link) -> None:
        del self.links[link.handle]
        self.ask(frames.DETACH, number(link.handle), TRUE)

    def put(self, link: Link, message: bytes) -> None:
        if link.count >= link.limit or self.sent >= self.window_end:
            self.crowd.wait(lambda: link.count < link.limit and self.sent < self.window_end)
        id, tag = number(self.sent), b"\xa0\x04" + self.sent.to_bytes(4)
        transfer = described(frames.TRANSFER, number(link.handle), id, tag, number(0))
        self.write(frame(transfer + message))
        self.sent += 1
        link.count += 1
        self.crowd.awaited += 1

    def read(self) -> None:
        if not (more := self.socket.recv(1 << 16)):
            raise BenchError("the broker dropped a connection")
        data = self.input + more
        at = min(self.unread_header, len(data))
        self.unread_header -= at
        while len(data) - at >= 8 and at + (size := int.from_bytes(data[at : at + 4])) <= len(data):
            if size > 8:
                (code, fields), _ = frames.decode(data, at + 8)
                self.hear(code, [*fields, *[None] * 7], data[at : at + size])
            at += size
        self.input = data[at:]

    def hear(self, code: int, fields: list[Any], data: bytes) -> None:
        crowd = self.crowd
        if code == frames.TRANSFER:
            link = self.by_its_handle[fields[0]]
            link.count += 1
            self.received += 1
            crowd.deliveries.append(Delivery(link, fields[1], data))
        elif code == frames.FLOW:
            self.window_end = (fields[0] or 0) + fields[1]
            if fields[4] is not None and not (link := self.by_its_handle[fields[4]]).prefetch:
                link.limit = (fields[5] or 0) + fields[6]
        elif code == frames.DISPOSITION and fields[4] and fields[4][0] == frames.ACCEPTED:
            crowd.awaited -= 1 + (fields[1] if fields[2] is None else fields[2]) - fields[1]
        else:
            self.hear_answer(code, fields)
            crowd.awaited -= 1

    def hear_answer(self, code: int, fields: list[Any]) -> None:
        if code == frames.BEGIN:
            self.window_end = fields[2]
        elif code == frames.ATTACH:
            self.by_its_handle[fields[1]] = self.links[int(fields[0])]
        elif code == frames.DETACH and fields[2] is None:
            self.free_handles.append(self.by_its_handle.pop(fields[0]).handle)
        elif code == frames.CLOSE and self.is_closing and fields[0] is None:
            self.crowd.poll.unregister(self.socket)
            del self.crowd.connections[self.socket.fileno()]
            self.socket.close()
        elif code != frames.OPEN:
            raise BenchError(f"the broker refused something: {[it for it in fields if it]}")
