"""An AMQP peer that writes its own frames, for what Proton would not send or does not show."""

import socket
import struct
from dataclasses import dataclass

from proton import Data, Described, uint, ulong

from harness.waiting import DEADLINE_SECONDS

PROTOCOL_HEADER = b"AMQP\x00\x01\x00\x00"
OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
SOURCE, TARGET = 0x28, 0x29
MOST_FIELDS = 14
WIDE_WINDOW = 1 << 20


def serial(number):
    return uint(number % 2**32)


def composite(descriptor, *fields):
    return Described(ulong(descriptor), list(fields))


def encode(value):
    data = Data()
    data.put_object(value)
    return bytes(data.encode())


def frame(body, size=None, data_offset=2):
    return struct.pack(">IBBH", 8 + len(body) if size is None else size, data_offset, 0, 0) + body


@dataclass
class Frame:
    size: int
    kind: int
    fields: list
    payload: bytes


class RawPeer:
    """Uses channel 0 and handle 0 only."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()

    def write(self, content):
        self.socket.sendall(content)

    def send(self, kind, *fields, payload=b""):
        self.write(frame(encode(composite(kind, *fields)) + payload))

    def read(self):
        """The next frame that is not a heartbeat."""
        body = b""
        while not body:
            header = self.input.read(8)
            assert len(header) == 8, "the broker hung up without a close"
            size, data_offset = struct.unpack(">IB3x", header)
            body = self.input.read(size - 8)[4 * data_offset - 8 :]
        data = Data()
        length = data.decode(body)
        data.rewind()
        data.next()
        performative = data.get_object()
        fields = performative.value + [None] * (MOST_FIELDS - len(performative.value))
        return Frame(size, performative.descriptor, fields, body[length:])

    def read_until(self, kind):
        while (received := self.read()).kind != kind:
            assert received.kind not in (DETACH, END, CLOSE), received
        return received

    def has_hung_up(self):
        try:
            return self.input.read(1) == b""
        except ConnectionResetError:
            return True

    def open(self, max_frame_size=65536):
        self.write(PROTOCOL_HEADER)
        self.send(OPEN, "raw-peer", None, uint(max_frame_size))
        assert self.input.read(8) == PROTOCOL_HEADER
        self.read_until(OPEN)

    def begin(self, next_outgoing_id=0, incoming_window=WIDE_WINDOW):
        """Returns the id of the broker's first transfer."""
        self.send(BEGIN, None, serial(next_outgoing_id), uint(incoming_window), uint(WIDE_WINDOW))
        return self.read_until(BEGIN).fields[1]

    def attach_sender(self, address, initial_delivery_count=0):
        termini = composite(SOURCE), composite(TARGET, address)
        count = serial(initial_delivery_count)
        self.send(ATTACH, "sender", uint(0), False, None, None, *termini, None, None, count)
        self.read_until(ATTACH)

    def attach_receiver(self, address):
        """Returns the broker's initial delivery count."""
        termini = composite(SOURCE, address), composite(TARGET)
        self.send(ATTACH, "receiver", uint(0), True, None, None, *termini)
        return self.read_until(ATTACH).fields[9]

    def transfer(self, delivery_id, payload):
        tag = str(delivery_id).encode()
        self.send(TRANSFER, uint(0), serial(delivery_id), tag, uint(0), False, payload=payload)

    def flow(self, next_incoming_id, window, delivery_count, credit, drain=False, echo=False):
        session = serial(next_incoming_id), uint(window), uint(0), uint(WIDE_WINDOW)
        link = uint(0), serial(delivery_count), uint(credit), None, drain, echo
        self.send(FLOW, *session, *link)
