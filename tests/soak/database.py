"""A PostgreSQL that can be killed."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from harness.broker import REPOSITORY
from harness.programs import is_alive
from soak.clock import Clock
from soak.programs import Program, output_of, run

NAME = "PostgreSQL"
URL = "postgresql://baton@127.0.0.1:5432/postgres"
NOBODY = 65534
SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=16MB",
    # A kill leaves nothing behind outside its directory.
    "dynamic_shared_memory_type=mmap",
    # Each kill also resets the counts that autovacuum goes by.
    "autovacuum_naptime=5s",
    "max_wal_size=64MB",
)


class Database(Program):
    def __init__(self, clock: Clock, data: Path, logs: Path) -> None:
        self.clock, self.data = clock, data
        programs = Path(output_of(run(clock, [REPOSITORY / "scripts/postgres-bin"])).strip())
        data.mkdir(0o700)
        as_owner = []
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            os.chown(data, NOBODY, NOBODY)
            as_owner = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            as_owner += ["--pdeathsig=KILL"]
        options = ["--no-sync", "--no-locale", "--username=baton"]
        output_of(run(clock, [*as_owner, programs / "initdb", *options, data]))
        settings = [f"--{it}" for it in SETTINGS]
        super().__init__(NAME, [*as_owner, programs / "postgres", "-D", data, *settings], logs)

    def is_ready(self) -> bool:
        with suppress(FileNotFoundError):
            words = (self.data / "postmaster.pid").read_text().split()
            return words[:1] + words[-1:] == [str(self.pid), "ready"]
        return False

    def kill(self) -> None:
        """With its server processes, which would otherwise finish what they were doing."""
        process, children = self.process, []
        if process and process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            children = children_of(process.pid)
            for child in children:
                os.kill(child, signal.SIGKILL)
        super().kill()
        self.clock.wait(f"{NAME} to end", lambda: not any(map(is_alive, children)))


def children_of(parent: int) -> list[int]:
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_text().rpartition(") ")[2].split()[1]) == parent:
                children.append(int(path.parent.name))
    return children
