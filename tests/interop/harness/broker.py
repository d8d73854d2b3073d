"""A broker process on loopback, and shortcuts for setting up and inspecting its queues."""

import os
import re
import select
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.client import Client
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("BATON", REPOSITORY / "target/debug/baton")).resolve()
DEAD_LETTER_QUEUE = "SYSTEM.DEAD.LETTER.QUEUE"
TOKEN = "BATON-TOKEN\n"


class Broker:
    def __init__(self, data, log_path, options=(), dev=True, launcher=(), name="QM1"):
        self.name = name
        self.data = data
        self.log_path = log_path
        self.dev = dev
        self.logged_before_start = 0
        self.command = [*launcher, BINARY, "serve", "--data", data, "--http", "127.0.0.1:0"]
        self.command += ["--name", name, *(["--dev"] if dev else []), *options]
        self.port = 0
        self.process = None
        self.clients = []

    @property
    def url(self):
        return f"amqp://127.0.0.1:{self.port}"

    @property
    def log(self):
        """Once its writer is idle, which lets a test say what is absent. Else see `await_log`."""
        deadline = time.monotonic() + 5
        while {("log", "R"), ("log", "D")} & self._threads() and time.monotonic() < deadline:
            time.sleep(0.001)
        return self.log_path.read_text()

    @property
    def secret(self):
        return (self.data / "admin.secret").read_text().strip()

    def start(self):
        """Starts on a free port the first time, and on that same port afterwards."""
        settings = {key: value for key, value in os.environ.items() if not key.startswith("BATON_")}
        with self.log_path.open("a") as log:
            self.logged_before_start = len(self.log_path.read_text())
            self.process = subprocess.Popen(
                [*self.command, "--listen", f"127.0.0.1:{self.port}"],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=settings,
            )
        spoke = select.select([self.process.stdout], [], [], DEADLINE_SECONDS)[0]
        line = self.process.stdout.readline() if spoke else ""
        ready = re.fullmatch(rf"{self.name} is ready at amqps?://127\.0\.0\.1:(\d+)\n", line)
        assert ready, f"the broker did not start: {line!r}\n{self.log}"
        self.port = int(ready[1])

    def await_log(self, text, times=1):
        """A line may be written after the answer that it explains, or never after a kill."""
        wait_until(lambda: self.log.count(text) >= times, f"the log to say {text!r}")

    def quiesce(self):
        self.process.send_signal(signal.SIGTERM)

    def wait_for_exit(self):
        status = self.process.wait(DEADLINE_SECONDS)
        self.process.stdout.close()
        return status

    def stop(self):
        self.quiesce()
        assert self.wait_for_exit() == 0

    def kill(self):
        self.process.kill()
        assert self.wait_for_exit() == -signal.SIGKILL

    def restart(self):
        self.stop()
        self.start()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def discard(self):
        for client in self.clients:
            client.vanish()
        if self.process:
            self.process.kill()
            self.wait_for_exit()

    def is_asleep(self):
        """Whether every thread is waiting, which one that spins never is."""
        return all(state == "S" for _, state in self._threads())

    def _threads(self):
        """The name and state of each."""
        found = set()
        if self.process and self.process.returncode is None:
            for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
                # It may end meanwhile.
                with suppress(OSError):
                    name, _, rest = (thread / "stat").read_text().rpartition(") ")
                    found.add((name.partition("(")[2], rest[:1]))
        return found

    def connect(self, **options):
        """A client that is the administrator unless the options say otherwise."""
        credentials = {} if self.dev else {"user": "admin", "password": self.secret}
        client = Client(self.port, **(credentials | options))
        self.clients.append(client)
        return client

    def admin(self, command, **arguments):
        """Runs one command on a connection of its own, and returns what its reply holds."""
        with self.connect() as client:
            reply = client.admin(command, **arguments)
        self.clients.remove(client)
        if reply == "done":
            return None
        [(kind, content)] = reply.items()
        assert kind != "refused", content
        return content

    def create(self, name, **attributes):
        self.admin("queue_create", name=name, attributes=as_text(attributes))

    def alter(self, name, **attributes):
        self.admin("queue_alter", name=name, attributes=as_text(attributes))

    def show(self, name):
        return self.admin("queue_show", name=name)

    def depth(self, name):
        return self.show(name)["depth"]

    def expect(self, name, **expected):
        """Asserts that the queue's status comes to have these values."""

        def read():
            status = self.show(name)
            return {key: status[key] for key in expected}

        eventually(read, expected)

    def subscriptions(self, *fields):
        """These fields of each subscription, in order of topic and then name."""
        listed = self.admin("subscription_list")
        return [tuple(each[field] for field in fields) for each in listed]

    def put(self, address, contents):
        with self.connect() as client:
            client.sender(address).send_all(contents)

    def browse(self, address):
        with self.connect() as client:
            return client.browser(address).drain()

    def consume(self, address):
        """Takes everything that is available, for good."""
        with self.connect() as client:
            deliveries = client.receiver(address).drain()
            for each in deliveries:
                each.accept()
        return deliveries


def as_text(attributes):
    return {name: str(value) for name, value in attributes.items()}


@contextmanager
def shared_broker(folder, *options, **settings):
    """One for all the tests of a module."""
    broker = Broker(folder / "data", folder / "broker.log", options, **settings)
    broker.start()
    yield broker
    broker.discard()
    assert "panicked" not in broker.log
