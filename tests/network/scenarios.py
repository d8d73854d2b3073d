"""The ways in which messages travel. They are always put on A, and C is always the far end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import checks
from harness.broker import DEAD_LETTER_QUEUE
from managers import NAMES, A, B, C, Managers, address
from network import NODES

HEARTBEAT_SECONDS = 1.0
QUEUE, TOPIC, TAKEN = "NUMBERS", "numbers", "TAKEN"
SUBSCRIBE = f"subscribe {TOPIC} --durable all --client-id reader"

# Each pair is the end that dials, and the other.
Links = Sequence[tuple[int, int]]
CHAIN: Links = ((A, B), (B, C))
TRIANGLE: Links = ((A, B), (B, C), (C, A))


class Scenario(ABC):
    # The command on A that sends, and any that takes messages while the faults go on.
    putting = f"put {QUEUE}"
    taking: str | None = None

    def __init__(self, links: Links, managers: Managers) -> None:
        self.links = links
        self.managers = managers

    @abstractmethod
    def define(self) -> None: ...

    @abstractmethod
    def arrived(self) -> int: ...

    @abstractmethod
    def read(self) -> str:
        """What has arrived, a line each."""

    def on_the_way(self) -> int:
        return sum(it["backlog"] for node in NODES for it in self.managers.gateways(node))

    def audit(self, sent: int) -> Iterator[str]:
        dead = [NAMES[node] for node in NODES if self.managers.depth(node, DEAD_LETTER_QUEUE)]
        yield from checks.some("there are dead letters on", dead)

    def dialling(self, near: int, far: int) -> str:
        """The attributes of the end that dials. One link is compressed."""
        return (
            f"url=amqp://{address(far)} password={self.managers.partner_password} "
            f"compression={near == B} heartbeat={HEARTBEAT_SECONDS * 1000:.0f}ms "
            "short_interval=100ms"
        )


def channel(near: int, far: int) -> str:
    return f"{NAMES[near]}.TO.{NAMES[far]}"


class Channels(Scenario):
    """A remote queue on A, whose messages B passes on."""

    def define(self) -> None:
        baton = self.managers.baton
        baton(C, f"queue create {QUEUE}")
        for near, far in reversed(self.links):
            name, xmit = channel(near, far), NAMES[far]
            self.managers.add_partner(far, name, f"send --queue {QUEUE if far == C else NAMES[C]}")
            baton(far, f"channel create {name} type=receiver")
            baton(near, f"queue create {xmit} usage=xmit")
            sender = f"type=sender xmit_queue={xmit} {self.dialling(near, far)}"
            baton(near, f"channel create {name} {sender}")
        baton(A, "queue create C type=remote remote_manager=C xmit_queue=B")
        baton(A, f"queue create {QUEUE} type=remote remote_name={QUEUE} remote_manager=C")

    def arrived(self) -> int:
        return self.managers.depth(C, QUEUE)

    def read(self) -> str:
        return self.managers.baton(C, f"get {QUEUE} --all")

    def audit(self, sent: int) -> Iterator[str]:
        yield from super().audit(sent)
        ends = [(NAMES[node], it) for node in NODES for it in self.managers.gateways(node)]
        wrong = [
            f"{it['sequence']} at {it['name']} on {manager}"
            for manager, it in ends
            if it["sequence"] != sent
        ]
        yield from checks.some(f"the sequence number should be {sent}, and is", wrong)


class Routes(Scenario):
    def join(self, rights: str) -> None:
        for near, far in self.links:
            self.managers.add_partner(far, NAMES[near], rights)
            self.managers.add_partner(near, NAMES[far], rights)
            self.managers.baton(far, f"route create {NAMES[near]}")
            self.managers.baton(near, f"route create {NAMES[far]} {self.dialling(near, far)}")
        self.managers.wait("the routes", self.are_up)

    def are_up(self) -> bool:
        states = [it["state"] for node in NODES for it in self.managers.gateways(node)]
        return set(states) == {"running"} and any(it["path"] for it in self.reaches())

    def reaches(self) -> list[dict[str, object]]:
        """What A knows of C."""
        routes = self.managers.gateways(A)
        return [it for route in routes for it in route["reaches"] if it["server"] == NAMES[C]]


class GlobalTopic(Routes):
    """Publications on A, for a durable subscription on C."""

    putting = f"publish {TOPIC}"

    def define(self) -> None:
        for node in NODES:
            self.managers.baton(node, f"topic create {TOPIC} global=true")
        self.join(f"publish,subscribe --topic {TOPIC}")
        self.managers.baton(C, f"{SUBSCRIBE} --wait 0")
        self.managers.wait("C's interest", lambda: any(it["interests"] for it in self.reaches()))

    def arrived(self) -> int:
        subscriptions = self.managers.ask(C, "subscription_list")
        return sum(it["depth"] for it in subscriptions if it["name"] == "all")

    def read(self) -> str:
        return self.managers.baton(C, f"{SUBSCRIBE} --wait 0")


class RoutedQueue(Routes):
    """A queue of C's, which A both puts to and gets from. Each message travels there and back."""

    # A get commits with its put, so the consumer neither loses nor repeats when A is killed.
    taking = f"move {QUEUE} {TAKEN} --count 20000"

    def define(self) -> None:
        self.managers.baton(C, f"queue create {QUEUE} global=true")
        self.join(f"send,receive --queue {QUEUE}")
        self.managers.baton(A, f"queue create {QUEUE}@C")
        self.managers.baton(A, f"queue create {TAKEN}")

    def arrived(self) -> int:
        return self.managers.depth(A, TAKEN)

    def on_the_way(self) -> int:
        return super().on_the_way() + sum(self.managers.depth(node, QUEUE) for node in (C, A))

    def read(self) -> str:
        return self.managers.baton(A, f"get {TAKEN} --all")


SCENARIOS: dict[str, Callable[[Managers], Scenario]] = {
    "channels": partial(Channels, CHAIN),
    "topic-chain": partial(GlobalTopic, CHAIN),
    "topic-triangle": partial(GlobalTopic, TRIANGLE),
    "queue-chain": partial(RoutedQueue, CHAIN),
    "queue-triangle": partial(RoutedQueue, TRIANGLE),
}
