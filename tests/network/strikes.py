"""The faults. Each heals before it returns."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from managers import NAMES, A, B, C
from network import NODES, both_ways, packets
from scenarios import TRIANGLE, Links, channel
from traffic import Traffic


@dataclass
class Strike:
    traffic: Traffic
    # How long the fault lasts once it has had its effect.
    seconds: float
    # The packets that are being dropped.
    rules: list[str] = field(default_factory=list)
    dropped: int | None = None
    # The most messages that were put and had not arrived, when a part of the fault began.
    under_way: int = 0
    took_spare_path: bool = False

    def __post_init__(self) -> None:
        self.managers = self.traffic.managers

    def count_under_way(self) -> None:
        self.under_way = max(self.under_way, self.traffic.sent - self.traffic.arrived())

    def await_under_way(self) -> None:
        def is_due() -> bool:
            self.count_under_way()
            return self.under_way > 0 or self.traffic.has_sent_all()

        self.managers.wait("a message to be under way", is_due)

    @contextmanager
    def dropping(self, rules: Sequence[str]) -> Iterator[None]:
        network, before = self.managers.network, self.rules
        self.rules = [*before, *rules]
        network.drop(self.rules)
        if rules:
            # On a busy machine a link may be down just now for other reasons.
            self.managers.wait("a packet to be dropped", network.dropped)
            # By the fault's end, a spare path may have brought them all.
            self.await_under_way()
        yield
        self.count_under_way()
        self.dropped = (self.dropped or 0) + network.dropped()
        self.rules = before
        network.drop(before)

    def await_break(self, *ends: int) -> None:
        """Waits until one end has noticed, or until there is nothing left to carry."""

        def is_noticed() -> bool:
            names = {channel(*ends), channel(*reversed(ends)), *(NAMES[end] for end in ends)}
            gateways = [it for end in ends for it in self.managers.gateways(end)]
            return any(it["name"] in names and it["state"] != "running" for it in gateways)

        self.managers.wait("the broken link to be noticed", is_noticed)


Fault = Callable[[Strike], None]


def kill(nodes: Sequence[int], it: Strike) -> None:
    it.await_under_way()
    it.managers.kill(*nodes)
    time.sleep(it.seconds)
    it.managers.revive(*nodes)


def cut(near: int, far: int, it: Strike) -> None:
    with it.dropping(both_ways(near, far)):
        it.await_break(near, far)
        time.sleep(it.seconds)


def mute(near: int, far: int, it: Strike) -> None:
    """Messages arrive, but their confirmations do not, so the sender is left in doubt."""
    with it.dropping([packets(far, near)]):
        it.await_break(near, far)
        time.sleep(it.seconds)


def flicker(near: int, far: int, it: Strike) -> None:
    """The connection may survive, or one end may give it up just as its packets arrive again."""
    with it.dropping(both_ways(near, far)):
        time.sleep(it.seconds)


def detour(fault: Fault | None, it: Strike) -> None:
    """Cuts the triangle's direct link. Once messages go round by B, a second fault strikes."""
    with it.dropping(both_ways(A, C)):
        it.await_break(A, C)
        # More must arrive than had been put by now, or they may have passed before the cut.
        put, traffic = it.traffic.sent, it.traffic
        while traffic.await_arrivals() and not it.took_spare_path:
            it.took_spare_path = traffic.arrived() > put
        it.dropped = it.managers.network.dropped()
        if fault:
            fault(it)


def faults_of(links: Links) -> dict[str, Fault]:
    def on_link(fault: Callable[[int, int, Strike], None], near: int, far: int) -> dict[str, Fault]:
        return {f"{fault.__name__}-{NAMES[near]}-{NAMES[far]}": partial(fault, near, far)}

    ends: dict[str, Fault] = {
        "kill-A": partial(kill, [A]),
        "kill-C": partial(kill, [C]),
        "kill-all": partial(kill, NODES),
    }
    by_b = {"kill-B": partial(kill, [B])} | on_link(cut, A, B) | on_link(mute, B, C)
    if links != TRIANGLE:
        return ends | by_b | on_link(mute, A, B) | on_link(cut, B, C) | on_link(flicker, A, B)
    detours: dict[str, Fault] = {f"detour-{name}": partial(detour, it) for name, it in by_b.items()}
    direct = on_link(mute, A, C) | on_link(flicker, A, C)
    return ends | direct | detours | {"detour": partial(detour, None)}


def resolve_wrongly(rules: Sequence[str], action: str, it: Strike) -> None:
    name = channel(A, B)
    with it.dropping(rules):
        it.await_break(A, B)
        it.managers.baton(A, f"channel stop {name}")
        it.managers.baton(A, f"channel resolve {name} {action}")
    for verb in ("reset", "start"):
        it.managers.baton(A, f"channel {verb} {name}")


def leak(it: Strike) -> None:
    """A cut that drops nothing."""
    with it.dropping([]):
        pass


# No channel could survive these. They show that the checks can fail.
PLANTED: dict[str, Fault] = {
    "wrong-commit": partial(resolve_wrongly, both_ways(A, B), "commit"),
    "wrong-backout": partial(resolve_wrongly, [packets(B, A)], "backout"),
    "leak": leak,
}
