"""A broker that is not under --dev: its command line, and whom it admits."""

import json
import subprocess

import pytest

from harness.broker import BINARY
from harness.logins import LoginError
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until


class Secured:
    def __init__(self, broker):
        self.broker = broker

    def baton(self, *arguments):
        url = self.broker.url.replace("//", f"//admin:{self.broker.secret}@")
        command = [BINARY, *arguments, "--url", url, "--json"]
        return subprocess.check_output(command, text=True, timeout=DEADLINE_SECONDS)

    def add_user(self, name, *attributes):
        self.baton("user", "create", name, *attributes)
        self.baton("grant", "connect", "--user", name)

    def users(self):
        connections = json.loads(self.baton("connection", "list"))
        return [each["user"] for each in connections if each["user"] != "admin"]

    def admits(self, login, *credentials, named):
        with login(self.broker, *credentials):
            eventually(self.users, [named])

    def refuses(self, login, *credentials, because):
        """Returns what the client was told."""
        logged = len(self.broker.log)
        with pytest.raises(LoginError) as caught, login(self.broker, *credentials):
            pass
        wait_until(lambda: because in self.broker.log[logged:], f"the log to say {because!r}")
        return str(caught.value)
