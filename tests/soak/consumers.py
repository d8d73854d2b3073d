"""Proton clients that take messages: to enter them in a ledger, or to move them on."""

import time
from collections.abc import Callable

from proton import Message

from harness.client import Client
from harness.links import Received, Receiver, Transaction
from soak.accounts import Flow, Ledger
from soak.actors import Connected
from soak.doubts import Branches, NamedUnits
from soak.producers import properties_of
from soak.sites import Site
from soak.stage import Phase, Stage

MOST_TAKEN = 100
WAIT_SECONDS = 1.0
SHARE_BACKED_OUT = 0.05
SHARE_DESERTED = 0.02
PREPARED_SECONDS = 0.3

# A queue's name, or a way to open anything else.
Source = str | Callable[[Client], Receiver]
# Raises if the message of that number is not as it should be.
Inspect = Callable[[Message, int], None]


class DesertionError(Exception):
    """The worker drops its connection in the middle of a unit of work."""


class Consumer(Connected):
    # Whether it keeps a get open. Otherwise it rests, and a fault finds messages on its queue.
    waits = False

    def __init__(self, stage: Stage, name: str, site: Site, flow: Flow, source: Source) -> None:
        super().__init__(stage, name, site, flow)
        self.flow, self.source = flow, source

    def attach(self) -> None:
        source, client = self.source, self.client
        self.receiver = client.receiver(source) if isinstance(source, str) else source(client)

    def take(self) -> list[Received]:
        receiver = self.receiver
        if self.waits:
            if not receiver.link.credit:
                receiver.grant(1)
            end = time.monotonic() + WAIT_SECONDS
            receiver.wait(lambda: receiver.has_message() or time.monotonic() > end, "a message")
            if not receiver.has_message():
                return []
        receiver.link.drain(MOST_TAKEN)
        receiver.wait(lambda: not receiver.link.draining(), "the drain's answer")
        return [receiver.next() for _ in range(receiver.link.queued)]


class Reader(Consumer):
    """A message enters the ledger when its get is known to have committed."""

    def __init__(
        self,
        stage: Stage,
        site: Site,
        ledger: Ledger,
        source: Source,
        inspect: Inspect | None = None,
    ) -> None:
        super().__init__(stage, f"{ledger.name} reader", site, ledger.flow, source)
        self.ledger, self.inspect = ledger, inspect
        self.units = NamedUnits(stage.witnessed)
        self.ebbs_until = 0
        if ledger not in stage.accounts:
            stage.account(ledger)

    def attach(self) -> None:
        self.units.attach(self.client)
        super().attach()

    def is_due(self) -> bool:
        ledger = self.ledger
        if self.flow.confirmed - ledger.floor >= ledger.backlog:
            self.ebbs_until = self.flow.confirmed
        is_ebbing = ledger.floor < self.ebbs_until
        return is_ebbing or not ledger.backlog or self.stage.phase is not Phase.SOAKING

    def step(self) -> bool:
        if not self.is_due():
            # So that a lost connection shows now, and not long after its cause.
            self.client.transaction().rollback()
            return False
        if not (taken := self.take()):
            return self.waits
        # So that a pause of the test is known before its effects are judged.
        self.stage.clock.now()
        unit, numbers = self.client.transaction(), []
        for each in taken:
            numbers.append(number := self.flow.number_of(each.body))
            self.ledger.deliver(number, each.count)
            if self.inspect:
                self.inspect(each.message, number)
            each.accept(unit)
        if self.chance.random() < SHARE_BACKED_OUT:
            unit.rollback()
            return True

        def enter() -> None:
            for number in numbers:
                self.ledger.consume(number)

        self.units.commit(unit, enter)
        return self.waits or len(taken) >= MOST_TAKEN


class Mover(Consumer):
    """A worker that gets and puts in one unit of work. Some it backs out, and some it deserts."""

    waits = True

    def __init__(self, stage: Stage, site: Site, flow: Flow, source: str, target: str) -> None:
        super().__init__(stage, f"{flow.name} worker", site, flow, source)
        self.target = target

    def serve(self) -> None:
        try:
            super().serve()
        except DesertionError:
            self.stage.witnessed["Units of work that a worker deserted"] += 1

    def attach(self) -> None:
        super().attach()
        self.sender = self.client.sender(self.target)

    def step(self) -> bool:
        if taken := self.take():
            unit = self.begin()
            for each in taken:
                each.accept(unit)
            self.sender.send_all(map(fenced, taken), unit)
            if self.chance.random() < SHARE_DESERTED:
                raise DesertionError
            self.end(unit, is_wanted=self.chance.random() >= SHARE_BACKED_OUT)
        return True

    def begin(self) -> Transaction:
        unit: Transaction = self.client.transaction()
        return unit

    def end(self, unit: Transaction, *, is_wanted: bool) -> None:
        if is_wanted:
            unit.commit()
        else:
            unit.rollback()


def fenced(received: Received) -> Message:
    """The broker would replace the fence under its own name."""
    properties = properties_of(received.message)
    if "BATON_FENCE" in properties:
        properties["fence"] = properties.pop("BATON_FENCE")
    return received.message


class XaMover(Mover):
    """It leaves each branch prepared for a while, so that faults meet some."""

    def __init__(self, stage: Stage, site: Site, flow: Flow, source: str, target: str) -> None:
        super().__init__(stage, site, flow, source, target)
        self.branches = Branches(stage.witnessed)

    def attach(self) -> None:
        self.branches.attach(self.client)
        super().attach()

    def begin(self) -> Transaction:
        self.branches.start(unit := super().begin())
        return unit

    def end(self, unit: Transaction, *, is_wanted: bool) -> None:
        self.branches.prepare(unit, "commit" if is_wanted else "rollback")
        time.sleep(PREPARED_SECONDS)
        # This fails if the connection has gone, while the verdict is certainly unsent.
        self.client.transaction().rollback()
        self.branches.settle()


def is_refused(number: int) -> bool:
    return number % 10 < 2


def was_dead_lettered(message: Message) -> bool:
    return "BATON_DLQ_DEDUP_ID" in properties_of(message)


class Refuser(Mover):
    """Until they have been dead letters, it rejects some messages, and fails on some for ever."""

    def take(self) -> list[Received]:
        kept = []
        for each in super().take():
            number = self.flow.number_of(each.body)
            if not is_refused(number) or was_dead_lettered(each.message):
                kept.append(each)
            elif number % 2:
                each.reject()
            else:
                each.modify(failed=True)
        return kept
