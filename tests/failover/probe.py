"""Puts and commits that are sent to a node which must not confirm them."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from group import PATIENCE_SECONDS, Group
from harness.client import Client
from history import Probes
from nodes import DEADLINE_SECONDS, OUTAGES

QUEUE = "PROBES"
RETRY_SECONDS = 0.1

Request = Callable[[], object]


def ready_put(client: Client) -> Request:
    return partial(client.sender(QUEUE).send, "put")


def ready_commit(client: Client) -> Request:
    transaction = client.transaction()
    client.sender(QUEUE).send("commit", transaction)
    return partial(transaction.commit)


REQUESTS = {"a put": ready_put, "a commit": ready_commit}


class Probe:
    """Made before the fault, so that it is attached if the node is active."""

    def __init__(self, group: Group, node: int, record: Probes) -> None:
        self.group, self.node, self.record = group, node, record
        self.connections = ExitStack()
        self.threads: list[threading.Thread] = []
        self.is_judging = True
        self.attached: dict[str, Request] = {}
        for what, ready in REQUESTS.items():
            with suppress(*OUTAGES):
                client = group.connect(node, patience=DEADLINE_SECONDS)
                self.connections.callback(client.vanish)
                self.attached[what] = ready(client)

    def send_attached(self) -> None:
        for what, request in self.attached.items():
            self.record.attached += 1
            self.in_background(partial(self.send, what, request))

    def keep_connecting(self) -> None:
        def connect_and_send() -> None:
            while self.is_judging:
                for what, ready in REQUESTS.items():
                    self.record.fresh += 1
                    with (
                        suppress(*OUTAGES),
                        self.group.connect(
                            self.node, PATIENCE_SECONDS / 2, any_role=True
                        ) as client,
                    ):
                        self.send(what, ready(client))
                time.sleep(RETRY_SECONDS)

        self.in_background(connect_and_send)

    def send(self, what: str, request: Request) -> None:
        try:
            request()
        except OUTAGES as error:
            logging.debug("probe of node %d with %s: %s", self.node, what, error)
            return
        if self.is_judging:
            logging.debug("node %d confirmed %s without a majority", self.node, what)
            self.record.confirmed.append(f"{what} on node {self.node}")

    def in_background(self, task: Callable[[], None]) -> None:
        self.threads.append(thread := threading.Thread(target=task, daemon=True))
        thread.start()

    def stop_judging(self) -> None:
        """Comes before the healing, after which a confirmation may be sound."""
        self.is_judging = False

    def close(self) -> None:
        with self.connections:
            self.group.wait(
                f"node {self.node} to answer or drop its clients",
                lambda: not any(thread.is_alive() for thread in self.threads),
            )
