"""Giving a queue manager things, and writing down what it must then have.

What is written comes from what was given, and is not read back. The one exception is a fence,
which the queue manager chooses.
"""

from typing import Any

from harness.broker import Broker
from harness.client import Client
from harness.links import Receiver
from opening.messages import Json, compose
from opening.verify import ask, await_including, show

Described = Json | str


def described(message: Described, **more: object) -> Json:
    return ({"body": message} if isinstance(message, str) else message) | more


def settings(text: str) -> dict[str, str]:
    """Reads `name=value` pairs that have no spaces."""
    return dict(pair.split("=", 1) for pair in text.split())


class Book:
    broker: Broker
    client: Client

    def __init__(self) -> None:
        self.definitions: list[Json] = []
        self.queues: dict[str, Json] = {}
        self.subscriptions: list[Json] = []
        self.checks: list[Json] = []
        self.steps: list[Json] = []
        self.branches: list[Json] = []
        self.unloads: dict[str, str] = {}
        self.extended: list[str] = []

    def connect(self, broker: Broker) -> None:
        self.broker = broker
        self.client = broker.connect(name="maker")

    def ask(self, command: str, **arguments: object) -> Any:
        return ask(self.client, {"command": command, **arguments})

    def wait_for(self, request: Json, **expected: object) -> None:
        await_including(lambda: ask(self.client, request), expected, request)

    def wait_for_queue(self, name: str, **expected: object) -> None:
        self.wait_for(show(name), **expected)

    def check(self, expected: object, command: str, **arguments: object) -> None:
        self.checks.append({"ask": {"command": command, **arguments}, "has": expected})

    def later(self, command: str, **arguments: object) -> None:
        self.steps.append({"ask": {"command": command, **arguments}})

    def define(self, command: str, **arguments: object) -> Json:
        """Values must be given as the queue manager prints them."""
        self.ask(command, **arguments)
        self.definitions.append({"command": command, **arguments})
        return self.definitions[-1]

    def alter(self, kind: str, name: str, attributes: str) -> None:
        self.ask(f"{kind}_alter", name=name, attributes=settings(attributes))
        [made] = [
            it
            for it in self.definitions
            if (it["command"], it.get("name")) == (f"{kind}_create", name)
        ]
        made["attributes"] |= settings(attributes)

    def queue(self, name: str, attributes: str = "", takes_more: bool = True) -> str:
        """Defines a queue for messages. With `takes_more`, the last step puts another there."""
        self.define("queue_create", name=name, attributes=settings(attributes))
        return self.list_queue(name, takes_more)

    def list_queue(self, name: str, takes_more: bool = True, is_browsed: bool = True) -> str:
        self.queues[name] = {"messages": [], "counters": {}, "is_browsed": is_browsed}
        self.extended += [name] if takes_more else []
        return name

    def send(self, address: str, *messages: Described, unit: object = None) -> None:
        """Writes nothing down."""
        sender = self.client.sender(address)
        sender.send_all([compose(described(it)) for it in messages], unit)
        sender.close()

    def expect(self, queue: str, *messages: Described, **more: object) -> None:
        self.queues[queue]["messages"] += [described(it, **more) for it in messages]

    def put(self, queue: str, *messages: Described, unit: object = None) -> None:
        self.send(queue, *messages, unit=unit)
        self.expect(queue, *messages)

    def send_later(self, address: str, message: Described) -> None:
        self.steps.append({"send": address, "message": described(message)})

    def receiver(self, queue: str) -> Receiver:
        receiver: Receiver = self.client.receiver(queue)
        return receiver

    def count(self, queue: str, **counters: int) -> None:
        self.queues[queue]["counters"] |= counters

    def finish(self) -> Json:
        for queue in self.extended:
            self.send_later(queue, "put by a later release")
            self.expect(queue, "put by a later release", only="after")
        self.check(self.branches, "transaction_list")
        parts = ("definitions", "queues", "subscriptions", "checks", "steps", "unloads")
        return {part: getattr(self, part) for part in parts}
