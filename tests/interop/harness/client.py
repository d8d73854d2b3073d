"""A blocking client on Proton's protocol engine.

It owns its socket and does I/O only when asked. So a test decides each credit and outcome,
and can fall silent or vanish, which Proton's reactor does not allow.
"""

import json
import select
import socket
import time
import uuid
from functools import cached_property

from proton import Connection, Endpoint, Message, Terminus, Transport, symbol

from harness.errors import RefusedError
from harness.links import Receiver, Sender, Transaction
from harness.waiting import DEADLINE_SECONDS

TICK_SECONDS = 0.1


class Client:
    def __init__(
        self,
        port,
        user=None,
        password=None,
        sasl=True,
        properties=None,
        heartbeat=0,
        name=None,
        host="127.0.0.1",
        patience=DEADLINE_SECONDS,
        channel=None,
        capabilities=(),
    ):
        self.name = name or str(uuid.uuid4())
        self.patience = patience
        self.links = []
        self.connection = Connection()
        self.connection.container = self.name
        self.connection.properties = properties
        if capabilities:
            self.connection.desired_capabilities = list(capabilities)
        if channel:
            self.connection.hostname = channel
        self.transport = Transport()
        self.transport.idle_timeout = heartbeat
        if user:
            self.connection.user = user
            self.connection.password = password
        if sasl:
            self.transport.sasl().allow_insecure_mechs = True
            self.transport.sasl().allowed_mechs("PLAIN" if user else "ANONYMOUS")
        self.transport.bind(self.connection)
        self.socket = socket.create_connection((host, port), patience)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection.open()
        try:
            self.session = self.new_session()
        except (RefusedError, OSError):
            self.vanish()
            raise

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type:
            self.vanish()
        else:
            self.close()

    def close(self):
        self.connection.close()
        with self.socket:
            self.wait(lambda: self.connection.state & Endpoint.REMOTE_CLOSED, "the close's answer")

    def vanish(self):
        """Drops the socket without a word, as a killed process does."""
        self.socket.close()

    def flush(self):
        while (pending := self.transport.pending()) > 0:
            try:
                self.socket.sendall(self.transport.peek(pending))
            except ConnectionError:
                # The broker's last words may still be waiting to be read.
                return
            self.transport.pop(pending)

    def wait(self, condition, what):
        """Does I/O until the condition holds. Raises if the connection ends first."""
        deadline = time.monotonic() + self.patience
        while not condition():
            if self.connection.state & Endpoint.REMOTE_CLOSED or self.transport.capacity() < 0:
                raise RefusedError.of(self.connection.remote_condition or self.transport.condition)
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {self.patience} s for {what}")
            self.transport.tick(time.monotonic())
            self.flush()
            # `select` takes no descriptor past 1,023.
            readable = select.poll()
            readable.register(self.socket, select.POLLIN)
            if readable.poll(TICK_SECONDS * 1000):
                self._read()

    def wait_for_close(self):
        """Always raises: the error that ended the connection."""
        self.wait(lambda: False, "a close")

    def _read(self):
        if (capacity := self.transport.capacity()) <= 0:
            return
        try:
            received = self.socket.recv(capacity)
        except ConnectionError:
            received = b""
        if received:
            self.transport.push(received)
        else:
            self.transport.close_tail()

    def new_session(self):
        session = self.connection.session()
        session.open()
        self.wait(lambda: not session.state & Endpoint.REMOTE_UNINIT, "a begin")
        return session

    def sender(self, address, settle_mode=None, session=None, configure=None):
        link = (session or self.session).sender(self._link_name())
        link.target.address = address
        if configure:
            configure(link)
        if settle_mode is not None:
            link.snd_settle_mode = settle_mode
        return self._attach(Sender(self, link), link.remote_target)

    def receiver(self, address, configure=None, session=None, name=None):
        link = (session or self.session).receiver(name or self._link_name())
        link.source.address = address
        if configure:
            configure(link)
        return self._attach(Receiver(self, link), link.remote_source)

    def browser(self, address):
        def copy(link):
            link.source.distribution_mode = Terminus.DIST_MODE_COPY

        return self.receiver(address, copy)

    def temporary_queue(self):
        def dynamic(link):
            link.source.dynamic = True

        return self.receiver(None, dynamic)

    def _link_name(self):
        return f"link-{len(self.links)}"

    def _attach(self, opened, remote_terminus):
        self.links.append(opened)
        opened.link.open()
        self.wait(lambda: not opened.link.state & Endpoint.REMOTE_UNINIT, "an attach")
        if remote_terminus.type == Terminus.UNSPECIFIED:
            opened.wait_for_detach()
        return opened

    @cached_property
    def coordinator(self):
        link = self.session.sender(self._link_name())
        link.target.type = Terminus.COORDINATOR
        link.target.capabilities.put_object(symbol("amqp:local-transactions"))
        return self._attach(Sender(self, link), link.remote_target)

    def transaction(self):
        return Transaction(self.coordinator)

    @cached_property
    def _admin_links(self):
        return self.sender("$admin"), self.temporary_queue()

    def admin(self, command, **arguments):
        requests, replies = self._admin_links
        request_id = str(uuid.uuid4())
        body = json.dumps({"command": command, **arguments})
        replies.grant(1)
        requests.send(Message(id=request_id, reply_to=replies.address, body=body))
        reply = replies.next()
        reply.accept()
        assert reply.message.correlation_id == request_id
        return json.loads(reply.body)
