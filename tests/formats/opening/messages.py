"""Messages as `expected.json` describes them.

A description has Proton's names for a message's fields, and these:

- `count`: its delivery count, if not 0; null if none is promised.
- `due_at`, `expires_at`: seconds since 1970.
- `sequence`: the session and number of a numbered put.
- `only`: it is there only `before` the steps, or only `after` them.
- `locked`: a prepared branch has it, so it counts in the depth but cannot be browsed.
- `opaque`: its body is not as it was given.
"""

import math
from typing import Any

from proton import Message, symbol, timestamp

from harness.links import Received, owned

Json = dict[str, Any]

FIELDS = ("id", "correlation_id", "group_id", "reply_to", "subject", "priority", "properties")


def compose(described: Json) -> Message:
    message = Message(body=described.get("body"), durable=True)
    annotations: dict[Any, Any] = {}
    for field in described.keys() & FIELDS:
        setattr(message, field, described[field])
    if "expires_at" in described:
        message.expiry_time = described["expires_at"]
    if "due_at" in described:
        due = timestamp(round(described["due_at"] * 1000))
        annotations[symbol("x-opt-delivery-time")] = due
    if "sequence" in described:
        session, number = described["sequence"]
        sequence = session.encode() + number.to_bytes(8, "big")
        annotations[symbol("x-opt-baton-sequence")] = sequence
    message.annotations = annotations
    return message


def fence_of(delivery: Received) -> int:
    properties: Json = delivery.message.properties or {}
    return int(properties["BATON_FENCE"])


def has_expired(described: Json, now: float) -> bool:
    return bool(described.get("expires_at", math.inf) <= now)


def queued(messages: list[Json], phase: str, now: float) -> list[Json]:
    """Those that count in the depth."""
    return [it for it in messages if it.get("only", phase) == phase and not has_expired(it, now)]


def available(messages: list[Json], now: float) -> list[Json]:
    """Those of the queued ones that a consumer would get, in that order."""
    free = [it for it in messages if it.get("due_at", 0) <= now and not it.get("locked")]
    return sorted(free, key=lambda it: -it.get("priority", 4))


def assert_are(deliveries: list[Received], expected: list[Json], place: str) -> None:
    assert len(deliveries) == len(expected), f"{place}: {[str(it.body)[:40] for it in deliveries]}"
    for number, (delivery, described) in enumerate(zip(deliveries, expected, strict=True), 1):
        wanted = {"durable": True, "priority": 4, "delivery_count": described.get("count", 0)}
        wanted |= {field: described[field] for field in described.keys() & {*FIELDS, "body"}}
        if wanted["delivery_count"] is None:
            del wanted["delivery_count"]
        if described.get("opaque"):
            del wanted["body"]
        found = {field: owned(getattr(delivery.message, field)) for field in wanted}
        if "properties" in wanted:
            found["properties"] = {
                name: (found["properties"] or {}).get(name) for name in wanted["properties"]
            }
        assert found == wanted, f"{place}, message {number}: {found!s:.400} for {wanted!s:.400}"
