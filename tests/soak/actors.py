"""Threads that do one thing over and over, and carry on after a fault."""

import logging
import random
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from http.client import HTTPException

from harness.client import Client
from history import RunError
from nodes import OUTAGES
from soak.accounts import Flow, Rounds
from soak.programs import SetbackError
from soak.sites import Site
from soak.stage import Phase, Stage

SETBACKS = (SetbackError, HTTPException, *OUTAGES)
ROUND_SECONDS = 3.0
HURRIED_SECONDS = 0.01
RETRY_SECONDS = 0.5
# For so long after the test itself was stopped, any connection may turn out to have timed out.
WAKING_SECONDS = 40


class Actor(threading.Thread, ABC):
    seconds = ROUND_SECONDS
    ends_at = Phase.OVER

    def __init__(self, stage: Stage, name: str, site: Site, flow: Flow | None = None) -> None:
        """Given a flow, it hurries when that is about to meet a fault."""
        super().__init__(name=f"{name} {len(stage.actors)}", daemon=True)
        self.stage, self.site = stage, site
        self.hurry = flow.hurry if flow else threading.Event()
        self.chance = random.Random(f"{stage.seed} {self.name}")
        self.expects_setbacks = site is not stage.estate.hub
        stage.actors.append(self)

    @abstractmethod
    def step(self) -> bool:
        """Says whether there is more to do at once."""

    def is_done(self) -> bool:
        return self.stage.phase >= self.ends_at

    def serve(self) -> None:
        while not self.is_done():
            if not self.step():
                self.rest()

    def rest(self) -> None:
        if self.hurry.wait(self.seconds * self.chance.uniform(0.5, 1.5) / self.stage.pace):
            time.sleep(HURRIED_SECONDS)

    def run(self) -> None:
        clock = self.stage.clock
        while not self.is_done():
            try:
                self.serve()
            except SETBACKS as error:
                logging.debug("%s: %s", self.name, error)
                is_waking = clock.now() - clock.woke_at < WAKING_SECONDS
                if not (self.expects_setbacks or is_waking or self.stage.phase is Phase.OVER):
                    return self.stage.find(f"{self.name} failed without a fault: {error}")
                time.sleep(self.chance.uniform(0, 2 * RETRY_SECONDS))
            except RunError as error:
                return self.stage.find(str(error))
            except Exception:
                return self.stage.find(f"{self.name} failed:\n{traceback.format_exc()}")


class Connected(Actor):
    """It keeps a Proton connection."""

    client: Client
    client_id: str | None = None

    @abstractmethod
    def attach(self) -> None:
        """Opens its links, and settles what the last connection left in doubt."""

    def connect(self) -> Client:
        return self.site.connect(name=self.client_id or self.name)

    def serve(self) -> None:
        self.client = self.connect()
        try:
            self.attach()
            super().serve()
        finally:
            self.client.vanish()

    def rest(self) -> None:
        super().rest()
        self.client.transport.tick(time.monotonic())
        self.client.flush()


class Helper(Actor):
    """It calls a function until the end. Some flow's account shows whether that works."""

    def __init__(self, stage: Stage, name: str, site: Site, task: Callable[[], object]) -> None:
        super().__init__(stage, name, site)
        self.task = task

    def step(self) -> bool:
        self.task()
        return False


class Chore(Actor):
    """Work that checks itself. Its function is given the number of the round."""

    ends_at = Phase.DRAINING

    def __init__(
        self, stage: Stage, name: str, site: Site, seconds: float, task: Callable[[int], None]
    ) -> None:
        super().__init__(stage, f"{site.name} {name}", site)
        self.seconds, self.task = seconds, task
        self.rounds = stage.account(Rounds(f"{site.name} {name}", 1.5 * seconds / stage.pace))

    def step(self) -> bool:
        self.task(self.rounds.done)
        self.rounds.done += 1
        return False


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise RunError(f"{what} should be {expected!r}, and is {found!r}")


def expect_in(what: str, text: str, part: str) -> None:
    if part not in text:
        raise RunError(f"{what} lacks {part!r}: {text[:600]}")
