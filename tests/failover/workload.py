"""Proton clients that move numbered messages, by the token pattern and by `order=strict`."""

import itertools
import logging
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator

from proton import Message

from checks import TOKEN
from group import Group
from harness.client import Client
from harness.errors import RefusedError
from harness.links import Received, Sender, Transaction
from history import Line, Outcome, Result, RunError, Unit
from network import NODES
from nodes import OUTAGES, POLL_SECONDS

TOKEN_QUEUE = "TOKEN"
WORKERS = 3
TURN = 5
BATCH = 10
# How far a producer runs ahead of its workers.
BACKLOG = 40
# So that the journal rolls and is cut during a run.
PADDING = bytes(8192)


class Flow:
    """A line, and how it is getting on."""

    def __init__(self, name: str) -> None:
        self.line = Line(name)
        self.highest_committed = 0
        # When the newest confirmed unit of work began.
        self.served_at = 0.0


class Actor(threading.Thread, ABC):
    """A client that goes round the nodes until one serves it."""

    def __init__(self, name: str, group: Group, flow: Flow) -> None:
        super().__init__(name=f"{flow.line.name}-{name}", daemon=True)
        self.group = group
        self.flow = flow
        self.line = flow.line
        self.is_stopping = False
        self.crash: str | None = None

    @abstractmethod
    def work(self, client: Client) -> None:
        """Returns once it has stopped."""

    def is_done(self) -> bool:
        return self.is_stopping

    def run(self) -> None:
        for node in itertools.cycle(NODES):
            if self.is_done():
                return
            try:
                with self.group.connect(node) as client:
                    self.work(client)
            except OUTAGES as error:
                logging.debug("%s on node %d: %s", self.name, node, error)
                time.sleep(POLL_SECONDS)
            except Exception:
                self.crash = traceback.format_exc()
                return


class Producer(Actor):
    """Repeats only a batch that was not confirmed. Every second one is a unit of work."""

    is_in_doubt = False

    def is_done(self) -> bool:
        return self.is_stopping and not self.is_in_doubt

    def work(self, client: Client) -> None:
        sender = client.sender(self.line.input)
        while not self.is_done():
            first = self.line.confirmed_puts
            if first > self.flow.highest_committed + BACKLOG and not self.is_in_doubt:
                time.sleep(POLL_SECONDS)
                continue
            self.is_in_doubt = True
            transaction = client.transaction() if first // BATCH % 2 else None
            sender.send_all(map(self.message, range(first, first + BATCH)), transaction)
            if transaction:
                transaction.commit()
            self.line.confirmed_puts += BATCH
            self.is_in_doubt = False

    @staticmethod
    def message(number: int) -> Message:
        properties = {"number": number, "BATON_DEDUP_ID": str(number)}
        return Message(body=PADDING, durable=True, properties=properties)


class Worker(Actor):
    units_begun = 0

    def begin(self) -> Unit:
        self.units_begun += 1
        self.began = time.monotonic()
        self.line.units.append(unit := Unit(f"{self.name}/{self.units_begun}"))
        return unit

    def finish(
        self, unit: Unit, transaction: Transaction, taken: list[Received], results: Sender
    ) -> None:
        for each in taken:
            properties = each.message.properties
            if each.body != PADDING or not properties:
                raise RunError(f"a message was altered: {properties}")
            unit.numbers.append(properties["number"])
            unit.fences.append(properties.get("BATON_FENCE", 0))
            each.accept(transaction)
        results.send_all((f"{number} {unit.id}" for number in unit.numbers), transaction)
        unit.outcome = Outcome.IN_DOUBT
        try:
            transaction.commit()
        except RefusedError as error:
            if error.condition == "amqp:transaction:rollback":
                unit.outcome = Outcome.BACKED_OUT
            raise
        unit.outcome = Outcome.COMMITTED
        self.flow.highest_committed = max(self.flow.highest_committed, *unit.numbers)
        self.flow.served_at = max(self.flow.served_at, self.began)


class TokenWorker(Worker):
    def work(self, client: Client) -> None:
        token_in, token_out = client.receiver(TOKEN_QUEUE), client.sender(TOKEN_QUEUE)
        messages, results = client.receiver(self.line.input), client.sender(self.line.output)
        while not self.is_stopping:
            unit, transaction = self.begin(), client.transaction()
            turns = int(token_in.get(transaction).body.removeprefix(TOKEN))
            token_out.send(f"{TOKEN}{turns + 1}", transaction)
            self.finish(unit, transaction, messages.take(1), results)


class StrictWorker(Worker):
    def work(self, client: Client) -> None:
        messages, results = client.receiver(self.line.input), client.sender(self.line.output)
        while not self.is_stopping:
            unit, transaction = self.begin(), client.transaction()
            self.finish(unit, transaction, messages.take(1) + messages.drain(TURN - 1), results)


class Workload:
    def __init__(self, group: Group) -> None:
        self.group = group
        self.token, self.strict = self.flows = Flow("PATTERN"), Flow("STRICT")
        self.producers = [Producer("producer", group, flow) for flow in self.flows]
        self.workers = [
            kind(f"worker{seat}", group, flow)
            for kind, flow in ((TokenWorker, self.token), (StrictWorker, self.strict))
            for seat in range(1, WORKERS + 1)
        ]

    def start(self) -> None:
        strict = self.strict.line
        self.group.command("token", "init", TOKEN_QUEUE, "--data", "0")
        self.group.command("queue", "create", strict.input, "order=strict", f"turn={TURN}")
        for queue in (self.token.line.input, self.token.line.output, strict.output):
            self.group.command("queue", "create", queue)
        for actor in (*self.producers, *self.workers):
            actor.start()

    def check_actors(self) -> None:
        for actor in (*self.producers, *self.workers):
            if actor.crash:
                raise RunError(f"{actor.name} failed:\n{actor.crash}")

    def await_commits(self) -> None:
        """Waits until both lines have committed a unit that began after this call."""
        since = time.monotonic()

        def have_committed() -> bool:
            self.check_actors()
            return all(flow.served_at > since for flow in self.flows)

        self.group.wait("a commit on each line", have_committed)

    def finish(self) -> None:
        """Stops the producers, and the workers once they have emptied their queues."""

        def is_empty() -> bool:
            self.check_actors()
            try:
                with self.group.connect(self.group.active()) as client:
                    return not any(depth(client, flow.line.input) for flow in self.flows)
            except OUTAGES:
                return False

        self.stop(*self.producers)
        self.group.wait("the input queues to empty", is_empty)
        self.stop(*self.workers)

    def stop(self, *actors: Actor) -> None:
        for actor in actors:
            actor.is_stopping = True
        self.group.wait("the clients to stop", lambda: not any(a.is_alive() for a in actors))
        self.check_actors()


def depth(client: Client, queue: str) -> int:
    [status] = client.admin("queue_show", name=queue).values()
    return int(status["depth"])


def browse(client: Client, queue: str) -> Iterator[str]:
    browser = client.browser(queue)
    while page := browser.drain(1000):
        for each in page:
            each.accept()
            yield each.body


def results_of(client: Client, line: Line) -> list[Result]:
    return [Result(int(n), unit) for n, unit in map(str.split, browse(client, line.output))]
