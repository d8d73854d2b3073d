"""Numbers the messages that a crowd puts, and checks that each arrives where it should, once."""

import os
import struct
from array import array

from crowd import Crowd, Delivery, Link
from frames import message_start
from processes import BenchError

NUMBER = struct.Struct(">Q")


class Tally:
    def __init__(self, crowd: Crowd, size: int) -> None:
        self.crowd = crowd
        self.size = size
        self.filler = os.urandom(size - NUMBER.size)
        self.plain = self.start()
        # By number: how many deliveries are still due, and to whom if only one may have it.
        self.due = array("I")
        self.addressees: dict[int, Link] = {}

    def start(self, **headers: str) -> bytes:
        """A message with those of `message_start`, and all of its body but its number."""
        return message_start(self.size, **headers) + self.filler

    def put(self, link: Link, start: bytes, *, to: Link | None = None, copies: int = 1) -> None:
        number = len(self.due)
        self.due.append(copies)
        if to:
            self.addressees[number] = to
        link.connection.put(link, start + NUMBER.pack(number))

    def check(self, delivery: Delivery) -> int:
        (number,) = NUMBER.unpack(delivery.data[-NUMBER.size :])
        if number >= len(self.due) or delivery.data[-self.size : -NUMBER.size] != self.filler:
            raise BenchError("a message arrived that was not sent, or that was altered")
        if not self.due[number]:
            raise BenchError(f"message {number} arrived too often")
        if self.addressees.pop(number, delivery.link) is not delivery.link:
            raise BenchError(f"message {number} went to the wrong consumer")
        self.due[number] -= 1
        return int(number)

    def take(self, count: int) -> int:
        """Waits for every confirmation and for `count` deliveries, which it checks and accepts."""
        self.crowd.settle(count)
        for _ in range(count):
            delivery = self.crowd.deliveries.popleft()
            self.check(delivery)
            delivery.accept()
        return count
