"""Logins by Proton and by Qpid JMS, each through the interface that its users know.

Both give a context in which the connection is open, or raise `LoginError`. Without a mechanism,
the client chooses among those offered.
"""

import select
import struct
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from proton import ConnectionException, Endpoint, symbol
from proton.utils import BlockingConnection

from harness.raw_peer import RawPeer, composite, encode
from harness.waiting import DEADLINE_SECONDS

SOURCE = Path(__file__).parents[1] / "jms/Logins.java"
SASL_HEADER = b"AMQP\x03\x01\x00\x00"
SASL_FRAME, SASL_INIT, SASL_OUTCOME = 1, 0x41, 0x44


class LoginError(Exception):
    pass


@contextmanager
def proton_login(broker, user=None, password=None, mechanism=None):
    try:
        connection = BlockingConnection(
            broker.url,
            timeout=DEADLINE_SECONDS,
            user=user,
            password=password,
            allowed_mechs=mechanism,
            allow_insecure_mechs=True,
            virtual_host="localhost" if mechanism == "GSSAPI" else None,
        )
        # A refusal that comes after SASL follows the broker's open.
        session = connection.conn.session()
        session.open()
        connection.wait(lambda: session.state & Endpoint.REMOTE_ACTIVE)
    except ConnectionException as error:
        raise LoginError(error) from None
    try:
        yield
    finally:
        connection.close()


def sasl_outcome(broker, mechanism, response):
    """The code that answers this initial response, which neither client need be willing to send."""
    with closing(RawPeer(broker.port)) as peer:
        init = encode(composite(SASL_INIT, symbol(mechanism), response.encode()))
        peer.write(SASL_HEADER + struct.pack(">IBBH", 8 + len(init), 2, SASL_FRAME, 0) + init)
        assert peer.input.read(8) == SASL_HEADER
        return peer.read_until(SASL_OUTCOME).fields[0]


class QpidJms:
    """One JVM for many logins, since it is slow to start."""

    def __init__(self, java, libraries, kdc, folder):
        jaas = folder / "jaas.conf"
        jaas.write_text(
            "amqp-jms-client { com.sun.security.auth.module.Krb5LoginModule required "
            f'useTicketCache=true ticketCache="{kdc.tickets}" doNotPrompt=true; }};'
        )
        options = [f"-Djava.security.krb5.conf={kdc.config}"]
        options += [f"-Djava.security.auth.login.config={jaas}", "-cp", f"{libraries}/*"]
        self.process = subprocess.Popen(
            [*java, *options, SOURCE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def close(self):
        self.process.kill()
        self.process.communicate()

    @contextmanager
    def login(self, broker, user=None, password=None, mechanism=None):
        url = f"{broker.url}?sasl.options.serverName=localhost"
        url += f"&amqp.saslMechanisms={mechanism}" if mechanism else ""
        if (answer := self._ask(f"{url}\t{user or ''}\t{password or ''}")) != "open":
            raise LoginError(answer)
        try:
            yield
        finally:
            assert self._ask("close") == "closed"

    def _ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], DEADLINE_SECONDS)[0], "no answer"
        return self.process.stdout.readline().strip()
