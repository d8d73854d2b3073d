"""What the workloads, the faults and the watch of one run share."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

from history import RunError
from soak.accounts import Account, Flow
from soak.clock import Clock
from soak.estate import Estate
from soak.programs import Program
from soak.sites import Site

T = TypeVar("T")
A = TypeVar("A", bound=Account)


class Phase(IntEnum):
    SOAKING = 0
    # Producers stop, and consumers empty the queues.
    DRAINING = 1
    OVER = 2


class CutShortError(RunError):
    """Another thread has found something."""


class Stage:
    def __init__(self, estate: Estate, seed: int, pace: float) -> None:
        self.estate, self.seed, self.pace = estate, seed, pace
        self.clock: Clock = estate.clock
        self.phase = Phase.SOAKING
        self.findings: list[str] = []
        self.flows: list[Flow] = []
        self.accounts: list[Account] = []
        self.actors: list[threading.Thread] = []
        self.workers: list[Program] = []
        # Faults that a workload offers for what it owns.
        self.mishaps: dict[str, Callable[[], None]] = {}
        # The depth that each of these queues must have in the end, where others are empty.
        self.residues: dict[tuple[str, str], int] = {}
        # What shows that the faults met work in progress.
        self.witnessed: Counter[str] = Counter()
        self.clock.on_waking = self.disturb_all

    def flow(
        self, name: str, *exposed_to: Site | str, batch: int = 10, size: int = 200, lead: int = 30
    ) -> Flow:
        """Its name starts with that of the first site, which is where it is put."""
        names = [it if isinstance(it, str) else it.name for it in exposed_to]
        flow = Flow(f"{names[0]} {name}", frozenset(names), batch, size, lead)
        self.flows.append(flow)
        return flow

    def account(self, account: A) -> A:
        self.accounts.append(account)
        return account

    def hire(self, worker: Program) -> None:
        self.workers.append(worker)
        self.estate.adopt(worker)

    def disturb_all(self) -> None:
        for flow in self.flows:
            flow.disturb()

    def find(self, finding: str) -> None:
        if finding not in self.findings:
            logging.debug("found: %s", finding)
            self.findings.append(finding)

    def wait(self, what: str, condition: Callable[[], T | None], seconds: float = 60) -> T:
        def unless_found() -> T | None:
            if self.findings:
                raise CutShortError
            return condition()

        return self.clock.wait(what, unless_found, seconds)

    def idle(self, seconds: float) -> None:
        end = self.clock.now() + seconds
        self.wait("time to pass", lambda: self.clock.now() >= end, seconds + 1)
