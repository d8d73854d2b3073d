"""Users and grants on a broker that is not under --dev, and what it says of its refusals."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

from harness.broker import BINARY
from harness.errors import refused
from harness.waiting import DEADLINE_SECONDS, wait_until

PASSWORD = "correct-horse-battery"


def as_grant(text, to):
    """From text such as "send queue Q", or just "view" for the queue manager."""
    rights, *on = text.split()
    return {"to": to, "on": {on[0]: on[1]} if on else "manager", "rights": rights.split(",")}


def grant(broker, user, *texts):
    for text in texts:
        broker.admin("grant", grant=as_grant(text, {"user": user}))


def revoke(broker, user, text):
    broker.admin("revoke", grant=as_grant(text, {"user": user}))


def add_user(broker, name, *texts):
    """One who may connect, and has those grants too."""
    broker.admin("user_create", name=name, attributes={"password": PASSWORD})
    grant(broker, name, "connect", *texts)


def log_in(broker, user, **options):
    return broker.connect(user=user, password=PASSWORD, **options)


def explanation(broker, error):
    """The log's one line under the refusal's reference."""
    [reference] = re.findall(r"\(reference (\w+)\)", error.description)
    [line] = wait_until(lambda: re.findall(f".*reference {reference}.*", broker.log), "the log")
    return line


@contextmanager
def denied(broker, *words):
    """Expects 2035, and these words in the log under its reference."""
    with refused(2035, "amqp:unauthorized-access") as caught:
        yield
    line = explanation(broker, caught.value)
    assert all(word in line for word in words), line


def audit_records(broker):
    return [json.loads(line) for line in (broker.data / "audit.log").read_text().splitlines()]


def run_as_owner(broker, line, **options):
    """Runs a shell's command line, in which `baton` knows only the data directory."""
    settings = {key: value for key, value in os.environ.items() if not key.startswith("BATON_")}
    settings |= {"DATA": str(broker.data), "BINARY": str(BINARY)}
    return subprocess.run(
        ["sh", "-c", f'baton() {{ "$BINARY" --data "$DATA" "$@"; }}; {line}'],
        env=settings,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        **options,
    )
