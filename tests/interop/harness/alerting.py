"""Brokers with alert settings, and receivers on loopback for what they send."""

import json
import queue
import socket
import ssl
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from harness.waiting import DEADLINE_SECONDS, POLL_SECONDS

# The rules on the machine's own disk and memory are off, since a test does not choose those.
QUICK = """
[alerts]
interval = "50ms"
group_interval = "0s"
rules.disk_low.enabled = false
rules.disk_filling.enabled = false
rules.memory.enabled = false
rules.slow_disk.enabled = false
"""


def configured(folder, settings, **secrets):
    """The options for a broker with these settings. Each secret is a file beside them."""
    for name, secret in secrets.items():
        (folder / name).write_text(f"{secret}\n")
    (folder / "baton.toml").write_text(QUICK + settings)
    return "--config", folder / "baton.toml"


def fill(broker, name):
    broker.create(name, max_depth=2)
    broker.put(name, ["one", "two"])


def receivers(broker):
    return {each["name"]: each for each in broker.admin("alert_list")["receivers"]}


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Inbox(queue.Queue):
    def next(self):
        return self.get(timeout=DEADLINE_SECONDS)


def server_context(tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certificate, tls.key)
    return context


@contextmanager
def webhook(tls=None, statuses=()):
    """Yields its URL and the notices that it took. It first answers with each of `statuses`."""
    inbox, statuses = Inbox(), list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = statuses.pop(0) if statuses else 204
            if status == 204:
                inbox.put(notice | {"path": self.path, "headers": self.headers})
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = server_context(tls).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", inbox
        finally:
            server.shutdown()


@contextmanager
def mail_server(password=None, **options):
    """Yields its address, and each mail with its recipients. With a password, it needs a login."""
    inbox = Inbox()

    class Handler:
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            mail = message_from_bytes(envelope.content, policy=policy.default)
            inbox.put((envelope.rcpt_tos, mail))
            return "250 OK"

    def authenticate(_server, _session, _envelope, _mechanism, given):
        is_right = (given.login, given.password) == (b"baton", password.encode())
        return AuthResult(success=is_right, handled=False)

    if password:
        options |= {"authenticator": authenticate, "auth_required": True}
    server = Controller(Handler(), "127.0.0.1", free_port(), server_hostname="localhost", **options)
    server.start()
    try:
        yield f"127.0.0.1:{server.port}", inbox
    finally:
        server.stop()
