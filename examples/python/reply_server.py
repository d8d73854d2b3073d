"""Answers each request on a queue with its text in capitals. Run as many as you like."""

import argparse
import contextlib

from proton import Event, Message
from proton.handlers import MessagingHandler, Reject
from proton.reactor import Container


class ReplyServer(MessagingHandler):
    def __init__(self, url: str, queue: str) -> None:
        super().__init__()
        self.url = url
        self.queue = queue

    def on_start(self, event: Event) -> None:
        connection = event.container.connect(self.url)
        event.container.create_receiver(connection, self.queue)
        # A sender without an address routes each message by its own, so one serves every client.
        self.replies = event.container.create_sender(connection, None)

    def on_message(self, event: Event) -> None:
        request = event.message
        if not request.reply_to or not isinstance(request.body, str):
            raise Reject  # It goes to the dead-letter queue.
        reply = Message(
            address=request.reply_to,
            correlation_id=request.correlation_id or request.id,
            body=request.body.upper(),
        )
        self.replies.send(reply)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("url", "queue"):
        parser.add_argument(name)
    options = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        Container(ReplyServer(options.url, options.queue)).run()


if __name__ == "__main__":
    main()
