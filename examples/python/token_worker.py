"""One of several workers that take turns on a queue, so that its order holds.

Each turn is one transaction: get the token, put it back, get the next message, put the
result, commit. The token that was put back appears only at the commit, so nobody overtakes.
If a worker or the broker dies, the token and the message return to their places together.
"""

import argparse
import logging
import os
import time

from proton import Event, Message
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import Container

RECONNECT_DELAY_SECONDS = 0.2


def process(message: Message) -> Message:
    """Your work goes here. If it can take more than a few seconds, see long_handler.py."""
    return Message(body=message.body, durable=True, properties={"worker": os.getpid()})


class TokenWorker(MessagingHandler, TransactionHandler):
    """Takes turns until its connection ends."""

    def __init__(self, options: argparse.Namespace) -> None:
        # With any prefetch, a worker would hold messages outside its turn.
        super().__init__(prefetch=0, auto_accept=False)
        self.options = options

    def on_start(self, event: Event) -> None:
        container = event.container
        # Proton's own reconnection would carry on with a transaction that no longer exists.
        self.connection = container.connect(self.options.url, reconnect=False)
        self.token_in = container.create_receiver(self.connection, self.options.token_queue)
        self.token_out = container.create_sender(self.connection, self.options.token_queue)
        self.messages = container.create_receiver(self.connection, self.options.input_queue)
        self.results = container.create_sender(self.connection, self.options.output_queue)
        self.begin(container)

    def begin(self, container: Container) -> None:
        self.transaction = container.declare_transaction(
            self.connection, handler=self, settle_before_discharge=True
        )

    def on_transaction_declared(self, event: Event) -> None:
        self.token_in.flow(1)

    def on_message(self, event: Event) -> None:
        assert event.delivery
        # A delivery belongs to the transaction only once it is accepted in it.
        self.transaction.accept(event.delivery)
        if event.receiver == self.token_in:
            self.transaction.send(self.token_out, Message(body=event.message.body, durable=True))
        else:
            self.transaction.send(self.results, process(event.message))

    def on_settled(self, event: Event) -> None:
        # Each step waits for the put before it: Proton holds back a put that has no credit
        # yet, and would let the commit pass it.
        if event.link == self.token_out:
            self.messages.flow(1)
        elif event.link == self.results:
            self.transaction.commit()

    def on_transaction_committed(self, event: Event) -> None:
        self.begin(event.container)

    def on_transaction_commit_failed(self, event: Event) -> None:
        assert event.delivery
        logging.warning("backed out: %s", event.delivery.remote.condition)
        self.connection.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("url", "token_queue", "input_queue", "output_queue"):
        parser.add_argument(name)
    options = parser.parse_args()
    while True:
        # Whether or not the last commit happened, the queues say what comes next.
        Container(TokenWorker(options)).run()
        time.sleep(RECONNECT_DELAY_SECONDS)


if __name__ == "__main__":
    main()
