"""Numbered messages, and the accounts of what became of them. None grows with the run's length."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from checks import some
from history import RunError

# A fault excuses so many batches before the oldest that is still under way, and after the newest.
SHAKY_BEFORE, SHAKY_AFTER = 20, 3

# The numbers that must have been consumed before this one.
Order = Callable[[int], Iterable[int]]


def any_order(_: int) -> list[int]:
    return []


def in_steps(step: int) -> Order:
    """Order among every so many numbers, as in a message group or under a selector."""
    return lambda number: [number - step]


IN_ORDER = in_steps(1)


def priority_of(number: int) -> int:
    return number % 10


def by_priority(number: int) -> list[int]:
    """For units of ten: after the next higher priority in its unit, and its own in the last."""
    return [number - 10, number + 1] if priority_of(number) < 9 else [number - 10]


@dataclass(eq=False)
class Flow:
    """One producer's messages, numbered from 0."""

    name: str
    # The processes whose deaths it feels.
    exposed_to: frozenset[str] = frozenset()
    batch: int = 10
    size: int = 200
    # The most batches that the producer gets ahead of its slowest consumer.
    lead: int = 30
    offered: int = 0
    confirmed: int = 0
    accounts: list["Tally | Ledger"] = field(default_factory=list)
    # Those that a fault may have lost or repeated, where no more is promised.
    shaky: range = range(0)
    # While it is set, the clients do not rest.
    hurry: threading.Event = field(default_factory=threading.Event)

    def body(self, number: int) -> str:
        label = f"{number} {self.name} "
        return label + hashlib.shake_128(label.encode()).hexdigest(self.size // 2)

    def number_of(self, body: object) -> int:
        text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
        label = text[:20].partition(" ")[0]
        if not label.isdecimal() or text != self.body(int(label)):
            raise RunError(f"{self.name}: this was never committed, or was altered: {text[:60]!r}")
        return int(label)

    def is_held_back(self) -> bool:
        return any(self.offered - it.released() >= self.lead * self.batch for it in self.accounts)

    def disturb(self) -> None:
        oldest = min((it.floor for it in self.accounts), default=0)
        self.shaky = range(
            oldest - SHAKY_BEFORE * self.batch, self.offered + SHAKY_AFTER * self.batch
        )


class Account(ABC):
    """Something that must keep moving, and must add up in the end."""

    def __init__(self, name: str, patience: float = 0) -> None:
        self.name = name
        # How much longer than others it may stand still.
        self.patience = patience
        self.longest_stall = 0.0
        self._progress = 0
        self._moved_at: float | None = None

    @abstractmethod
    def progress(self) -> int: ...

    @abstractmethod
    def shortfall(self) -> Iterator[str]:
        """What is still missing."""

    def stalls(self, now: float, limit: float) -> Iterator[str]:
        progress = self.progress()
        if self._moved_at is None or progress != self._progress:
            self._progress, self._moved_at = progress, now
        self.longest_stall = max(self.longest_stall, stall := now - self._moved_at)
        if stall > limit + self.patience:
            yield "; ".join([f"{self.name}: no progress for {stall:.0f} s", *self.shortfall()])


class Rounds(Account):
    """How often a chore was done, or a worker took its turn."""

    done = 0

    def progress(self) -> int:
        return self.done

    def shortfall(self) -> Iterator[str]:
        if not self.done:
            yield f"{self.name}: it was never done"


class Tally(Account):
    """Messages that a rule removes, as the queue manager counts them."""

    def __init__(self, name: str, flow: Flow) -> None:
        super().__init__(name)
        self.flow = flow
        self.floor = 0
        flow.accounts.append(self)

    def observe(self, count: int) -> None:
        if count > self.flow.offered:
            raise RunError(f"{self.name}: {count} are counted, of {self.flow.offered} put")
        self.floor = count

    def released(self) -> int:
        return self.floor

    def progress(self) -> int:
        return self.floor

    def shortfall(self) -> Iterator[str]:
        if self.floor != self.flow.offered or not self.floor:
            yield f"{self.name}: {self.floor} are counted, of {self.flow.offered} put"


class Ledger(Account):
    """The messages that one queue or subscription must deliver."""

    def __init__(
        self,
        name: str,
        flow: Flow,
        order: Order = IN_ORDER,
        wants: Callable[[int], bool] = lambda _: True,
        *,
        backlog: int = 0,
        may_repeat: bool = False,
        may_lose: bool = False,
    ) -> None:
        """Its consumer lets `backlog` messages gather. The last two hold only around a fault."""
        super().__init__(name)
        self.flow, self.order, self.wants, self.backlog = flow, order, wants, backlog
        self.may_repeat, self.may_lose = may_repeat, may_lose
        self.consumed = self.redelivered = self.repeated = self.lost = 0
        # Every number below it is accounted for, and so are these above it.
        self.floor = 0
        self._ahead: set[int] = set()
        self._in_hand: set[int] = set()
        self._lock = threading.Lock()
        self._raise_floor()
        flow.accounts.append(self)

    def deliver(self, number: int, delivery_count: int) -> None:
        """A consumer has it, and may yet back it out."""
        with self._lock:
            if number in self._in_hand:
                self.redelivered += 1
                # A put that was lost and made again is a new message.
                if not delivery_count and not self._excuses(self.may_repeat, number):
                    raise RunError(f"{self.name}: {number} came again, and did not say so")
            self._in_hand.add(number)

    def consume(self, number: int) -> None:
        with self._lock:
            self._in_hand.discard(number)
            if number >= self.flow.offered or not self.wants(number):
                raise RunError(f"{self.name}: {number} was never put there")
            if self._has(number):
                if not self._excuses(self.may_repeat, number):
                    raise RunError(f"{self.name}: {number} was consumed twice")
                self.repeated += 1
                return
            if self._excuses(self.may_lose, self.floor):
                self.lost += number - self.floor
                self.floor = number
            if passed := [it for it in self.order(number) if not self._has(it)]:
                raise RunError(f"{self.name}: {number} came before {passed[0]}")
            self.consumed += 1
            self._ahead.add(number)
            self._raise_floor()

    def released(self) -> int:
        """How far the producer may take its messages to have gone."""
        return self.flow.offered if self.may_lose else self.floor + self.backlog

    def progress(self) -> int:
        return self.consumed + (self.flow.confirmed if self.backlog else 0)

    def shortfall(self) -> Iterator[str]:
        with self._lock:
            under_way = range(self.floor, self.flow.offered)
            missing = [it for it in under_way if self.wants(it) and not self._has(it)]
        if not self._excuses(self.may_lose, self.floor):
            yield from some(f"{self.name}: missing", missing)
        if not self.consumed:
            yield f"{self.name}: nothing was consumed"

    def _has(self, number: int) -> bool:
        return number < self.floor or number in self._ahead

    def _excuses(self, is_allowed: bool, number: int) -> bool:
        return is_allowed and number in self.flow.shaky

    def _raise_floor(self) -> None:
        while self.floor in self._ahead or not self.wants(self.floor):
            self._ahead.discard(self.floor)
            self.floor += 1


class Fences:
    """`BATON_FENCE` must rise with the messages of a strict queue."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._number = self._fence = -1

    def observe(self, number: int, fence: int) -> None:
        if number > self._number:
            if fence <= self._fence:
                raise RunError(f"{self.name}: the fence did not rise at {number}")
            self._number, self._fence = number, fence
