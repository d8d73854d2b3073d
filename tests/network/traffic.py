"""Numbered messages, which are put at a steady rate and counted where they arrive."""

import logging
import subprocess
import time
from contextlib import suppress
from threading import Event, Thread

from harness.broker import BINARY
from history import RunError
from managers import A
from nodes import MORTAL
from scenarios import Scenario

TICK_SECONDS = 0.01
# After an outage the producer does not make up for more than this.
MOST_ARREARS_SECONDS = 2
# Nor does it get further ahead than this, or a slow machine would never catch up.
MOST_LEAD_SECONDS = 4


class Traffic:
    """`baton put` asks what became of a lost confirmation, so it neither loses nor repeats."""

    def __init__(self, scenario: Scenario, messages: int, rate: int) -> None:
        self.scenario, self.managers = scenario, scenario.managers
        self.messages, self.rate = messages, rate
        # Those given to the producer.
        self.sent = 0
        self.known_arrived = 0
        # Until it is set, the numbers go on past `messages`.
        self.may_end = Event()
        self.is_closed = Event()
        self.log = self.managers.directory / "producer.log"
        with self.log.open("w") as log:
            self.producer = subprocess.Popen(
                [*MORTAL, BINARY, *scenario.putting.split(), "--lines"],
                env=self.managers.environment | {"BATON_URL": self.managers.url(A)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
            )
        self.threads = [Thread(target=self.feed), Thread(target=self.take)]
        for thread in self.threads:
            thread.start()

    def feed(self) -> None:
        assert self.producer.stdin
        last = time.monotonic()
        with suppress(BrokenPipeError), self.producer.stdin as pipe:
            while not (self.is_closed.wait(TICK_SECONDS) or self.has_sent_all()):
                seconds, last = time.monotonic() - last, time.monotonic()
                if self.sent - self.known_arrived > self.rate * MOST_LEAD_SECONDS:
                    continue
                end = self.sent + max(1, round(self.rate * min(seconds, MOST_ARREARS_SECONDS)))
                end = min(end, self.messages) if self.sent < self.messages else end
                pipe.write("".join(f"{number}\n" for number in range(self.sent, end)))
                pipe.flush()
                self.sent = end

    def take(self) -> None:
        while self.scenario.taking and not self.is_closed.wait(TICK_SECONDS):
            try:
                self.managers.baton(A, self.scenario.taking)
            except (RunError, subprocess.TimeoutExpired) as error:
                logging.debug("%s", error)

    def arrived(self) -> int:
        self.known_arrived = self.scenario.arrived()
        return self.known_arrived

    def has_sent_all(self) -> bool:
        return self.sent >= self.messages and self.may_end.is_set()

    def has_ended(self) -> bool:
        """Everything was put, and nothing is on its way. Some may have been lost."""
        if self.producer.poll():
            raise RunError(f"the producer gave up: {self.log.read_text().strip()}")
        # The queue managers are asked in turn, so a message on its way back could slip past once.
        return self.producer.poll() == 0 and not any(self.scenario.on_the_way() for _ in range(2))

    def await_arrivals(self) -> bool:
        """Waits until more messages arrive. Says whether they did, or there are no more."""
        before = self.arrived()
        self.managers.wait(
            f"more than {before:,} messages to arrive",
            lambda: self.arrived() > before or self.has_ended(),
        )
        return self.arrived() > before

    def finish(self) -> None:
        self.may_end.set()
        while self.await_arrivals():
            pass

    def close(self) -> None:
        self.is_closed.set()
        self.producer.kill()
        self.producer.wait()
        for thread in self.threads:
            thread.join()
