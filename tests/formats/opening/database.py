"""A PostgreSQL server on loopback, in a temporary directory."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.broker import REPOSITORY
from harness.daemons import free_ports
from harness.waiting import DEADLINE_SECONDS, wait_until

# PostgreSQL refuses to run as root.
NOBODY = 65534
# What pg_dump writes for psql alone, with a random key that older versions would not take.
PSQL_GUARDS = ("\\restrict", "\\unrestrict")


class Postgres:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.programs = Path(_output_of(REPOSITORY / "scripts/postgres-bin").strip())
        [self.port] = free_ports(1)
        self.databases = 0
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--username=baton"]
        assert self._spawn("initdb", *options, "data").wait() == 0, self._log()

    def start(self) -> None:
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "shared_buffers=16MB"]
        self.process = self._spawn("postgres", "-D", "data", *options)
        wait_until(self._is_ready, "PostgreSQL to be ready")

    def stop(self) -> None:
        """Its clients are cut off, and the next start recovers."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(DEADLINE_SECONDS)

    def new_database(self, dump: Path | None = None) -> str:
        """Returns its URL."""
        self.databases += 1
        server = f"postgresql://baton@127.0.0.1:{self.port}"
        name = f"fixture{self.databases}"
        psql: list[str | Path] = [self.programs / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
        _output_of(*psql, f"{server}/postgres", "--command", f"CREATE DATABASE {name}")
        if dump:
            _output_of(*psql, f"{server}/{name}", "--single-transaction", "--file", dump)
        return f"{server}/{name}"

    def dump(self, url: str) -> str:
        text = _output_of(self.programs / "pg_dump", "--no-owner", "--no-privileges", url)
        return "".join(it for it in text.splitlines(True) if not it.startswith(PSQL_GUARDS))

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        user = NOBODY if os.geteuid() == 0 else None
        with (self.home / "log").open("a") as log:
            command = [str(self.programs / program), *arguments]
            return subprocess.Popen(
                command, cwd=self.home, user=user, group=user, stdout=log, stderr=log
            )

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, self._log()
        status = self.home / "data/postmaster.pid"
        words = status.read_text().split() if status.exists() else []
        return words[:1] == [str(self.process.pid)] and words[-1] == "ready"

    def _log(self) -> str:
        return (self.home / "log").read_text()


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    with TemporaryDirectory() as home:
        postgres = Postgres(Path(home))
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
