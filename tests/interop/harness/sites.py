"""Several named brokers on loopback, and the relays between them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.broker import DEAD_LETTER_QUEUE, Broker
from harness.links import Received, Receiver
from harness.relay import Relay


class Sites:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.brokers: list[Broker] = []
        self.relays: list[Relay] = []

    def __enter__(self) -> "Sites":
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers:
            broker.discard()
        for relay in self.relays:
            relay.close()
        for broker in self.brokers:
            # Shown only when the test fails.
            print(f"{broker.name}:\n{broker.log[-3000:]}")
        assert not any("panicked" in broker.log for broker in self.brokers)

    def define(self, name: str, *options: str | Path, dev: bool = True) -> Broker:
        """A broker that has yet to be started."""
        stem = self.folder / f"{name}-{len(self.brokers)}"
        self.brokers.append(Broker(stem, stem.with_suffix(".log"), options, dev, name=name))
        return self.brokers[-1]

    def start(self, names: str, *options: str | Path, dev: bool = True) -> list[Broker]:
        """A broker for each letter."""
        brokers = [self.define(name, *options, dev=dev) for name in names]
        at_once(Broker.start, brokers)
        return brokers

    def relay(self, broker: Broker) -> Relay:
        self.relays.append(Relay(broker.port))
        return self.relays[-1]


def at_once(action: Callable[[Broker], None], brokers: list[Broker]) -> None:
    with ThreadPoolExecutor(len(brokers)) as pool:
        list(pool.map(action, brokers))


def accept(receiver: Receiver, count: int) -> list[Received]:
    """Waits for so many messages, and consumes them."""
    deliveries = receiver.take(count)
    for each in deliveries:
        each.accept()
    return deliveries


def arrivals(broker: Broker, queue: str, count: int) -> list[Received]:
    """Consumes so many messages as they come, and asserts that there are no more just then."""
    with broker.connect() as client:
        receiver = client.receiver(queue)
        deliveries = accept(receiver, count)
        assert [each.body for each in receiver.drain()] == []
    return deliveries


def dead_letters(broker: Broker, count: int) -> list[tuple[object, int, str]]:
    """The body, reason code and original destination of each."""

    def describe(letter: Received) -> tuple[object, int, str]:
        properties = letter.message.properties
        reason = int(properties["BATON_DLQ_REASON"].split()[0])
        return letter.body, reason, properties["BATON_DLQ_SOURCE"]

    return [describe(each) for each in arrivals(broker, DEAD_LETTER_QUEUE, count)]
