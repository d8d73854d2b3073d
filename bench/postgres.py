"""Baton with its queue in a PostgreSQL store, on the same machine and disk."""

import os
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

from brokers import Broker
from processes import LOOPBACK, START_SECONDS, BenchError, Command, free_port, output_of
from results import ON_POSTGRES, Limits

NOBODY = 65534
FIND_PROGRAMS = Path(__file__).resolve().parent.parent / "scripts/postgres-bin"


class BatonOnPostgres(Broker):
    name = ON_POSTGRES
    home: tempfile.TemporaryDirectory[str] | None = None

    def install(self) -> None:
        self.programs = Path(output_of([FIND_PROGRAMS]))
        self.version = output_of([self.programs / "postgres", "--version"]).split()[2]

    def why_unsupported(self, scenario: str) -> str | None:
        return None if scenario == "B" else "it has a goal only in B"

    def program(self, name: str, *arguments: str) -> Command:
        # PostgreSQL refuses to run as root.
        demote = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return [*(demote if os.geteuid() == 0 else []), self.programs / name, *arguments]

    def launch_database(self) -> str:
        """Starts it with its default settings, and returns its URL."""
        # The other brokers' directories are closed to other users.
        self.home = tempfile.TemporaryDirectory(dir=self.options.data.resolve())
        home, port = self.home.name, free_port()
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        output_of(self.program("initdb", "--no-locale", "--username=baton", home), cwd=Path(home))
        options = ("-D", home, "-h", LOOPBACK, "-p", str(port), "-k", "")
        self.spawn("postgres", self.program("postgres", *options), port)
        deadline = time.monotonic() + START_SECONDS
        while not (Path(home) / "postmaster.pid").read_text().rstrip().endswith("ready"):
            if time.monotonic() > deadline:
                raise BenchError("PostgreSQL did not become ready")
            time.sleep(0.05)
        return f"postgresql://baton@{LOOPBACK}:{port}/postgres"

    def launch(self, limits: Limits) -> None:
        database, binary = self.launch_database(), self.options.binary
        listeners = ["--listen", f"{LOOPBACK}:{self.port}", "--http", f"{LOOPBACK}:0"]
        self.spawn("baton", [binary, "serve", "--dev", "--data", "data", *listeners], self.port)
        for words in (
            ["store", "create", "pg", "type=dbstore", f"url={database}"],
            ["queue", "create", self.address("B").format(">"), "store=pg"],
        ):
            output_of([binary, *words, "--url", self.url()])

    def stop(self) -> float:
        if self.servers:
            # Killed, it would leave its shared memory behind.
            database = self.servers[0]
            database.send(signal.SIGCONT)
            database.process.send_signal(signal.SIGQUIT)
            with suppress(TimeoutExpired):
                database.process.wait(START_SECONDS)
        stopped_at = super().stop()
        if self.home:
            self.home.cleanup()
        return stopped_at
