"""A far broker on Proton that answers as it is told, and then accepts everything."""

import socket
import threading

from proton import Event, symbol
from proton.handlers import MessagingHandler
from proton.reactor import ApplicationEvent, Container, EventInjector


class ScriptedBroker(MessagingHandler):
    def __init__(self, answers: list[str], product: str = "Scripted") -> None:
        """Each answer is "release" or "hang up"."""
        super().__init__(auto_accept=False)
        self.answers, self.product = iter(answers), product
        # The body and delivery count of each transfer.
        self.offers: list[tuple[object, int]] = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.url = f"amqp://127.0.0.1:{probe.getsockname()[1]}"
        self.container, self.bell = Container(self), EventInjector()
        self.acceptor = self.container.listen(self.url)
        self.container.selectable(self.bell)
        self.thread = threading.Thread(target=self.container.run, daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.bell.trigger(ApplicationEvent("finish"))
        self.thread.join()

    def on_finish(self, _: Event) -> None:
        self.acceptor.close()
        self.container.stop()

    def on_connection_opening(self, event: Event) -> None:
        event.connection.properties = {symbol("product"): self.product}

    def on_link_opening(self, event: Event) -> None:
        event.link.target.address = event.link.remote_target.address

    def on_message(self, event: Event) -> None:
        self.offers.append((event.message.body, event.message.delivery_count))
        match next(self.answers, None):
            case "release":
                self.release(event.delivery, delivered=False)
            case "hang up":
                event.connection.close()
            case _:
                self.accept(event.delivery)
