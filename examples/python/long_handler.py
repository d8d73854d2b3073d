"""Handles one message in a unit of work that outlasts the broker's idle timeout.

Proton sends heartbeats only while its event loop runs. A handler that blocks the loop looks
like a dead client, and the broker backs its work out. So the handler gets a thread of its own.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from proton import Event, Message
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import ApplicationEvent, Container, EventInjector


def process(message: Message, seconds: float) -> Message:
    """Your slow work goes here. It must not touch the connection: Proton is not thread-safe."""
    time.sleep(seconds)
    return Message(body=message.body, durable=True)


class LongHandler(MessagingHandler, TransactionHandler):
    def __init__(self, options: argparse.Namespace, threads: ThreadPoolExecutor) -> None:
        super().__init__(prefetch=0, auto_accept=False)
        self.options = options
        self.threads = threads
        self.injector = EventInjector()
        self.committed = False

    def on_start(self, event: Event) -> None:
        container = event.container
        container.selectable(self.injector)
        self.connection = container.connect(self.options.url, reconnect=False)
        self.messages = container.create_receiver(self.connection, self.options.input_queue)
        self.results = container.create_sender(self.connection, self.options.output_queue)
        self.transaction = container.declare_transaction(self.connection, handler=self)

    def on_transaction_declared(self, event: Event) -> None:
        self.messages.flow(1)

    def on_message(self, event: Event) -> None:
        assert event.delivery
        self.transaction.accept(event.delivery)
        # Proton's binary values are views into the message, so it must outlive the result.
        self.request = event.message
        self.work = self.threads.submit(process, self.request, self.options.seconds)
        # The injector is the one safe way into the loop from another thread.
        self.work.add_done_callback(lambda _: self.injector.trigger(ApplicationEvent("processed")))

    def on_processed(self, event: ApplicationEvent) -> None:
        # If the handler raised, so does this, and the lost connection backs the message out.
        self.transaction.send(self.results, self.work.result())

    def on_settled(self, event: Event) -> None:
        if event.link == self.results:
            self.transaction.commit()

    def on_transaction_committed(self, event: Event) -> None:
        self.committed = True
        self.connection.close()

    def on_transaction_commit_failed(self, event: Event) -> None:
        self.connection.close()

    def on_transport_closed(self, event: Event) -> None:
        self.injector.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("url", "input_queue", "output_queue"):
        parser.add_argument(name)
    parser.add_argument("--seconds", type=float, default=45, help="how long the handler takes")
    with ThreadPoolExecutor(max_workers=1) as threads:
        handler = LongHandler(parser.parse_args(), threads)
        Container(handler).run()
    if not handler.committed:
        sys.exit("the commit was not confirmed")
    print("committed")


if __name__ == "__main__":
    main()
