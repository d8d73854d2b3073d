"""Clients that put a flow's numbers, each exactly once."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from proton import Message

from soak.accounts import SHAKY_BEFORE, Flow
from soak.actors import Actor, Connected
from soak.doubts import NamedUnits
from soak.sites import Site
from soak.stage import Phase, Stage

SHARE_BACKED_OUT = 0.1
SHARE_REPEATED = 0.1

# Gives the message of that number whatever else it is to have.
Dress = Callable[[Message, int], None]


def properties_of(message: Message) -> dict[str, Any]:
    return message.properties or {}


class Producer(Actor):
    ends_at = Phase.DRAINING

    def __init__(self, stage: Stage, site: Site, flow: Flow) -> None:
        super().__init__(stage, f"{flow.name} producer", site, flow)
        self.flow = flow

    @abstractmethod
    def put(self, numbers: range) -> None: ...

    def is_done(self) -> bool:
        is_sure = self.flow.confirmed == self.flow.offered
        return (super().is_done() and is_sure) or self.stage.phase is Phase.OVER

    def step(self) -> bool:
        flow = self.flow
        if flow.confirmed == flow.offered:
            if flow.is_held_back():
                return False
            flow.offered += flow.batch
        self.put(range(flow.confirmed, flow.offered))
        self.confirm()
        return False

    def confirm(self) -> None:
        self.flow.confirmed = self.flow.offered


class Feeder(Producer):
    """It hands each batch to a function, which must bear being given the same one again."""

    def __init__(self, stage: Stage, site: Site, flow: Flow, task: Callable[[range], None]) -> None:
        super().__init__(stage, site, flow)
        self.task = task

    def put(self, numbers: range) -> None:
        self.task(numbers)


class ProtonProducer(Producer, Connected):
    def __init__(
        self, stage: Stage, site: Site, flow: Flow, *addresses: str, dress: Dress | None = None
    ) -> None:
        super().__init__(stage, site, flow)
        self.addresses, self.dress = addresses, dress
        self.units = NamedUnits(stage.witnessed)

    def attach(self) -> None:
        self.senders = [self.client.sender(it) for it in self.addresses]

    def message(self, number: int) -> Message:
        message = Message(self.flow.body(number), durable=True, properties={"n": number})
        message.id = f"{self.flow.name} {number}"
        if self.dress:
            self.dress(message, number)
        return message


class UnitProducer(ProtonProducer):
    """Each batch is one unit of work over all its addresses, so a torn one shows in a ledger."""

    def attach(self) -> None:
        super().attach()
        self.units.attach(self.client)

    def put(self, numbers: range) -> None:
        if self.chance.random() < SHARE_BACKED_OUT:
            unit, doomed = self.client.transaction(), self.message(numbers[0])
            doomed.body = "backed out"
            for sender in self.senders:
                sender.send(doomed, unit)
            unit.rollback()
        unit, messages = self.client.transaction(), [self.message(it).encode() for it in numbers]
        for sender in self.senders:
            sender.send_all(map(bytes, messages), unit)
        self.units.commit(unit, self.confirm)


class RepeatingProducer(ProtonProducer):
    """It uses no unit of work, and leaves it to duplicate ids to drop what it sends again."""

    def message(self, number: int) -> Message:
        message = super().message(number)
        properties_of(message)["BATON_DEDUP_ID"] = str(number)
        return message

    def put(self, numbers: range) -> None:
        for _ in range(1 + (self.chance.random() < SHARE_REPEATED)):
            for sender in self.senders:
                sender.send_all(map(self.message, numbers))


class RewindingProducer(RepeatingProducer):
    """An asynchronous store may lose its last puts, so it repeats those. It may lose no others."""

    def attach(self) -> None:
        super().attach()
        first = max(0, self.flow.confirmed - SHAKY_BEFORE // 2 * self.flow.batch)
        self.put(range(first, self.flow.confirmed))
