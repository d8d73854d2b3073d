"""Senders, receivers and transactions on a `Client`."""

from dataclasses import dataclass

from proton import Collector, Delivery, Described, Endpoint, Event, Message, symbol, ulong

from harness.errors import RefusedError

ACCEPTED = ulong(0x24)
REJECTED = ulong(0x25)
TRANSACTIONAL_STATE = 0x34


def encoded(content):
    """Bytes are an encoded message already; any other plain value becomes a durable body."""
    if isinstance(content, bytes):
        return content
    if not isinstance(content, Message):
        content = Message(body=content, durable=True)
    return content.encode()


def owned(value):
    """Proton decodes a binary as a view of memory that it frees with the message or delivery."""
    return bytes(value) if isinstance(value, memoryview) else value


def bodies(deliveries):
    return [each.body for each in deliveries]


def counted(deliveries):
    return [(each.body, each.count) for each in deliveries]


class OpenLink:
    def __init__(self, client, link):
        self.client = client
        self.link = link

    def wait(self, condition, what):
        """Like `Client.wait`, but also raises if the broker detaches this link."""
        self.client.wait(lambda: condition() or self.link.state & Endpoint.REMOTE_CLOSED, what)
        if not condition():
            raise RefusedError.of(self.link.remote_condition)

    def wait_for_detach(self):
        """Always raises: the error that ended this link or its connection."""
        self.wait(lambda: False, "a detach")

    def close(self):
        self.link.close()
        self.client.wait(lambda: self.link.state & Endpoint.REMOTE_CLOSED, "the detach's answer")

    def detach(self):
        """Leaves without closing. Proton tells of the answer only by an event."""
        events = Collector()
        self.client.connection.collect(events)

        def answered():
            while (event := events.peek()) and event.type != Event.LINK_REMOTE_DETACH:
                events.pop()
            return event is not None

        self.link.detach()
        self.client.wait(answered, "the detach's answer")
        events.release()


class Sender(OpenLink):
    def start(self, content, transaction=None, settled=False):
        """Sends without waiting for the outcome."""
        self.wait(lambda: self.link.credit > 0, "credit")
        delivery = self.link.delivery(self.link.delivery_tag())
        if transaction:
            delivery.local.data = [transaction.id]
            delivery.update(TRANSACTIONAL_STATE)
        self.link.stream(encoded(content))
        self.link.advance()
        if settled:
            delivery.settle()
            self.client.flush()
        return delivery

    def confirm(self, delivery):
        """Returns the outcome's fields, or raises its error."""
        self.wait(lambda: delivery.settled, "an outcome")
        state = delivery.remote_state
        fields = [owned(field) for field in delivery.remote.data or []]
        condition = delivery.remote.condition
        delivery.settle()
        if state == Delivery.REJECTED:
            raise RefusedError.of(condition)
        if state == TRANSACTIONAL_STATE:
            outcome = fields[1]
            if outcome.descriptor == REJECTED:
                raise RefusedError(*outcome.value[0].value)
            assert outcome.descriptor == ACCEPTED, outcome
        else:
            assert state not in (0, Delivery.RELEASED, Delivery.MODIFIED), state
        return fields

    def send(self, content, transaction=None):
        return self.confirm(self.start(content, transaction))

    def send_all(self, contents, transaction=None):
        for delivery in [self.start(content, transaction) for content in contents]:
            self.confirm(delivery)


@dataclass
class Received:
    client: object
    delivery: Delivery
    encoded: bytes

    def __post_init__(self):
        self.message = Message()
        self.message.decode(self.encoded)

    @property
    def body(self):
        return owned(self.message.body)

    @property
    def count(self):
        return self.message.delivery_count

    def answer(self, outcome, settle=True):
        self.delivery.update(outcome)
        if settle:
            self.delivery.settle()
        # Proton writes flows before dispositions, so a later flow could otherwise overtake.
        self.client.flush()

    def accept(self, transaction=None, settle=True):
        if transaction:
            self.delivery.local.data = [transaction.id, Described(ACCEPTED, [])]
        self.answer(TRANSACTIONAL_STATE if transaction else Delivery.ACCEPTED, settle)

    def release(self):
        self.answer(Delivery.RELEASED)

    def modify(self, failed=False, undeliverable_here=False):
        self.delivery.local.failed = failed
        self.delivery.local.undeliverable = undeliverable_here
        self.answer(Delivery.MODIFIED)

    def reject(self, condition=None):
        self.delivery.local.condition = condition
        self.answer(Delivery.REJECTED)


class Receiver(OpenLink):
    """Has no credit until a test grants it."""

    @property
    def address(self):
        return self.link.remote_source.address

    def grant(self, credit):
        self.link.flow(credit)
        self.client.flush()

    def has_message(self):
        return self.link.queued > 0 and not self.link.current.partial

    def next(self):
        """Waits for a message on credit that was granted earlier."""
        self.wait(self.has_message, "a message")
        delivery = self.link.current
        content = self.link.recv(delivery.pending)
        self.link.advance()
        return Received(self.client, delivery, bytes(content))

    def take(self, count):
        self.grant(count)
        return [self.next() for _ in range(count)]

    def get(self, transaction=None):
        """Waits for one message, and accepts it if given a transaction."""
        [received] = self.take(1)
        if transaction:
            received.accept(transaction)
        return received

    def drain(self, credit=100_000):
        """Whatever is available now, left unanswered."""
        self.link.drain(credit)
        self.wait(lambda: not self.link.draining(), "the drain's answer")
        return [self.next() for _ in range(self.link.queued)]


class Transaction:
    def __init__(self, coordinator):
        self.coordinator = coordinator
        [self.id] = self._control("amqp:declare:list", [None])

    def commit(self):
        self._control("amqp:discharge:list", [self.id, False])

    def rollback(self):
        self._control("amqp:discharge:list", [self.id, True])

    def _control(self, descriptor, fields):
        return self.coordinator.send(Message(body=Described(symbol(descriptor), fields)))
