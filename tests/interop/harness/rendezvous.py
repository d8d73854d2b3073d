"""A stand-in for a Rendezvous daemon, on loopback.

It greets with the bytes that the open daemon sassrv sent. Like that one, it gives a client its own
publications back if the client listens to them.
"""

import contextlib
import queue
import re
import socket
import socketserver
import struct
import threading
from dataclasses import dataclass
from typing import Any

from harness.broker import REPOSITORY
from harness.waiting import DEADLINE_SECONDS

_RECORDS = (REPOSITORY / "crates/baton-rendezvous/tests/observed.txt").read_text().splitlines()[1:]
OBSERVED = {name: bytes.fromhex(data) for name, data in map(str.split, _RECORDS)}

MARK = bytes.fromhex("9955eeaa")
MESSAGE, SUBJECT, OPAQUE, STRING, BOOL, SIGNED, UNSIGNED, REAL = 1, 2, 7, 8, 9, 11, 12, 13
I32_ARRAY, STRING_ARRAY, MESSAGE_ARRAY = 38, 48, 49
SHORT, LONG = 121, 122

# A value is text, bytes, a dict for a message, or a type with the bytes of its value.
Fields = dict[str, Any]


def i32(number: int) -> tuple[int, bytes]:
    return SIGNED, struct.pack(">i", number)


def encode(fields: Fields) -> bytes:
    body = b"".join(_field(name, value) for name, value in fields.items())
    return struct.pack(">I", len(body) + 8) + MARK + body


def _field(name: str, value: Any) -> bytes:
    label = bytes([len(name) + 1]) + name.encode() + b"\0" if name else b"\0"
    if isinstance(value, dict):
        return label + bytes([MESSAGE, LONG]) + encode(value)
    if isinstance(value, str):
        value = STRING, value.encode() + b"\0"
    kind, data = (OPAQUE, value) if isinstance(value, bytes) else value
    length = bytes([len(data)]) if len(data) < 120 else struct.pack(">BI", LONG, len(data) + 4)
    return label + bytes([kind]) + length + data


def decode(message: bytes) -> Fields:
    assert message[:8] == struct.pack(">I", len(message)) + MARK
    fields, at = {}, 8
    while at < len(message):
        name = message[at + 1 : at + message[at]].decode()
        at += message[at] + 3
        kind, length = message[at - 2 : at]
        width = {SHORT: 2, LONG: 4}.get(length, 0)
        end = at + (int.from_bytes(message[at : at + width]) if width else length)
        data = message[at + width : end]
        if kind == MESSAGE:
            fields[name] = decode(message[at:end])
        elif kind == STRING:
            fields[name] = data[:-1].decode()
        else:
            fields[name] = data if kind == OPAQUE else (kind, data)
        at = end
    return fields


def _subject(text: str) -> tuple[int, bytes]:
    words = [bytes([len(word) + 2]) + word.encode() + b"\0" for word in text.split(".")]
    return SUBJECT, bytes([len(words)]) + b"".join(words)


def _subject_text(field: tuple[int, bytes]) -> str:
    return ".".join(word[1:].decode() for word in field[1][1:].split(b"\0")[:-1])


def _matches(pattern: str, subject: str) -> bool:
    words = [{"*": "[^.]+", ">": ".+"}.get(word, re.escape(word)) for word in pattern.split(".")]
    return re.fullmatch(r"\.".join(words), subject) is not None


@dataclass
class Publication:
    subject: str
    reply: str | None
    fields: Fields


class Daemon:
    """Serves one client at a time."""

    def __init__(self, port: int = 0) -> None:
        self.refuses = False
        # It reads and reports publications, but sends nothing back, so there are no receipts.
        self.is_mute = False
        self.login: Fields = {}
        self.listening: set[str] = set()
        self.heard: queue.Queue[Publication] = queue.Queue()
        self._client: socket.socket | None = None
        self._writing = threading.Lock()
        self._server = socketserver.TCPServer(("127.0.0.1", port), self._serve)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self.refuses = True
        self.hang_up()
        self._server.shutdown()
        self._server.server_close()

    def hang_up(self) -> None:
        if self._client:
            with contextlib.suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)

    def send(self, packet: bytes) -> None:
        with self._writing:
            self._client.sendall(packet)

    def publish(self, subject: str, fields: Fields, reply: str = "", mtype: str = "D") -> None:
        """Sends what another client published, if this one listens."""
        envelope = {"sub": _subject(subject), "mtype": mtype} | ({"return": reply} if reply else {})
        self._route(subject, encode(envelope | {"data": fields}))

    def next(self) -> Publication:
        return self.heard.get(timeout=DEADLINE_SECONDS)

    def _route(self, subject: str, packet: bytes) -> None:
        if not self.is_mute and any(_matches(each, subject) for each in set(self.listening)):
            self.send(packet)

    def _serve(self, client: socket.socket, *_: object) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client, self.listening = client, set()
        with contextlib.suppress(ConnectionError), client.makefile("rb") as stream:
            for record, answer_length in [("version", 12), ("offer", 64), ("agreement", 0)]:
                self.send(OBSERVED[record])
                stream.read(answer_length)
            while len(length := stream.read(4)) == 4:
                packet = length + stream.read(int.from_bytes(length) - 4)
                if self.refuses:
                    return self.send(OBSERVED["refusal"])
                if len(packet) == int.from_bytes(length):
                    self._obey(packet)

    def _obey(self, packet: bytes) -> None:
        fields = decode(packet)
        if fields["mtype"] == "I":
            self.login = fields
            return self.send(OBSERVED["welcome" if "session" in fields else "host"])
        subject = _subject_text(fields["sub"])
        if fields["mtype"] == "L":
            return self.listening.add(subject)
        assert fields["mtype"] == "D"
        self._route(subject, packet)
        if not subject.startswith(f"_INBOX.{self.login['session']}."):
            self.heard.put(Publication(subject, fields.get("return"), fields["data"]))
