"""AMQP 1.0 frames: as much of the encoding as `crowd.py` needs."""

import struct
from typing import Any

from processes import BenchError

HEADER = b"AMQP\x00\x01\x00\x00"
OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
ACCEPTED, SOURCE, TARGET = 0x24, 0x28, 0x29
NULL, TRUE, FALSE = b"\x40", b"\x41", b"\x42"

CONSTANTS = {0x40: None, 0x41: True, 0x42: False, 0x43: 0, 0x44: 0, 0x45: ()}
# By the upper half of a type's code: the width of its value, or from 0xA on that of its length.
WIDTHS = {5: 1, 6: 2, 7: 4, 8: 8, 9: 16, 0xA: 1, 0xB: 4, 0xC: 1, 0xD: 4, 0xE: 1, 0xF: 4}
LISTS = (0xC0, 0xD0)


def number(value: int) -> bytes:
    return b"\x70" + value.to_bytes(4)


def text(value: str, code: int = 0xA1) -> bytes:
    return bytes([code, len(value)]) + value.encode()


def symbol(value: str) -> bytes:
    return text(value, 0xA3)


def compound(code: int, *items: bytes) -> bytes:
    joined = b"".join(items)
    return bytes([code, len(joined) + 1, len(items)]) + joined


def described(code: int, *fields: bytes) -> bytes:
    return bytes([0, 0x53, code]) + compound(0xC0, *fields)


def frame(body: bytes) -> bytes:
    return struct.pack(">IBBH", len(body) + 8, 2, 0, 0) + body


def source(address: str, selector: str | None) -> bytes:
    if selector is None:
        return described(SOURCE, text(address))
    condition = b"\0" + symbol("apache.org:selector-filter:string") + text(selector)
    filters = compound(0xC1, symbol("jms-selector"), condition)
    return described(SOURCE, text(address), *[NULL] * 6, filters)


def message_start(
    size: int, *, key: str | None = None, correlation: str | None = None, group: str | None = None
) -> bytes:
    """A durable message but for the `size` bytes of its body. `key` is a property of that name."""
    sections = [described(0x70, TRUE)]
    if correlation or group:
        ids = [text(it) if it else NULL for it in (correlation, group)]
        sections.append(described(0x73, *[NULL] * 5, ids[0], *[NULL] * 4, ids[1]))
    if key:
        sections.append(b"\x00\x53\x74" + compound(0xC1, text("key"), text(key)))
    return b"".join(sections) + b"\x00\x53\x75\xb0" + size.to_bytes(4)


def decode(data: bytes, at: int) -> tuple[Any, int]:
    """The value at `at`, and where it ends. Strings, maps and arrays stay bytes."""
    code = data[at]
    if code in CONSTANTS:
        return CONSTANTS[code], at + 1
    if code == 0:
        descriptor, at = decode(data, at + 1)
        value, at = decode(data, at)
        return (descriptor, value), at
    if code >> 4 not in WIDTHS:
        raise BenchError(f"the broker sent the unknown type {code:#x}")
    width = WIDTHS[code >> 4]
    start = at + 1 + width
    first = int.from_bytes(data[at + 1 : start])
    if code < 0xA0:
        return first, start
    end = start + first
    if code not in LISTS:
        return data[start:end], end
    items, at = [], start + width
    while at < end:
        item, at = decode(data, at)
        items.append(item)
    return items, end
