"""A transport on a broker under test, and reading what crosses it."""

from typing import Any

from harness.broker import Broker
from harness.links import Received, Receiver
from harness.waiting import wait_until


class Transport:
    def __init__(self, broker: Broker, name: str = "T", **attributes: object) -> None:
        self.broker = broker
        self.name = name
        usual = {"type": "amqp", "short_interval": "50ms", "short_retries": 10_000}
        self.command("create", attributes=as_text(usual | attributes))

    def command(self, verb: str, **arguments: object) -> Any:
        return self.broker.admin(f"gateway_{verb}", family="transport", name=self.name, **arguments)

    def alter(self, **attributes: object) -> None:
        self.command("alter", attributes=as_text(attributes))

    def count(self, name: str) -> int:
        return self.command("show")["counts"].get(name, 0)

    def problem(self) -> str:
        problem = self.command("show")["problem"]
        return "{code} {object}: {cause}".format(**problem) if problem else ""

    def expect_problem(self, *words: str) -> None:
        def is_shown() -> bool:
            problem = self.problem()
            return all(word in problem for word in words)

        wait_until(is_shown, f"a problem with {words}")

    def expect_well(self) -> None:
        def is_well() -> bool:
            status = self.command("show")
            return (status["state"], status["problem"]) == ("running", None)

        wait_until(is_well, "the transport to run without a problem")


def as_text(attributes: dict[str, object]) -> dict[str, str]:
    """A trailing underscore lets `import` be a keyword argument."""
    return {name.rstrip("_"): str(value) for name, value in attributes.items()}


def define(broker: Broker, kind: str, name: str, **attributes: object) -> None:
    broker.admin(f"{kind}_create", name=name, attributes=as_text(attributes))


def accept(receiver: Receiver, count: int) -> list[Received]:
    deliveries = receiver.take(count)
    for each in deliveries:
        each.accept()
    return deliveries


def first_arrivals(receiver: Receiver, last: object) -> list[object]:
    """The bodies up to `last`, without the repeats that at least once allows."""
    seen: dict[object, None] = {}
    receiver.grant(100_000)
    while last not in seen:
        delivery = receiver.next()
        delivery.accept()
        seen[delivery.body] = None
    return list(seen)
