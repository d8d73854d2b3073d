"""Child processes: running tools, and freezing, accounting for and stopping servers."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_SECONDS = 180

Command = Sequence[str | Path]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def output_of(command: Command, *, cwd: Path | None = None, timeout: float = 1800) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    except FileNotFoundError:
        raise BenchError(f"{command[0]} is needed and is not installed") from None
    except subprocess.TimeoutExpired:
        raise BenchError(f"{command[0]} did not end within {timeout:g} s") from None
    if done.returncode:
        raise BenchError(f"{command[0]} failed:\n{last_lines(done.stdout + done.stderr)}")
    return done.stdout.strip()


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-20:])


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port() -> int:
    return free_ports(1)[0]


def status_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def cpu_seconds(pids: Sequence[int]) -> float:
    """User and system time of all their threads, and of the children that they have reaped."""
    ticks = sum(int(field) for pid in pids for field in status_fields(pid)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def exact_cpu_seconds(pid: int) -> float:
    """One process's own, to the nanosecond. The clock is that of `clock_getcpuclockid`."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_bytes(pids: Sequence[int], field: str = "VmRSS") -> int:
    """Their resident memory, or with `VmHWM` the sum of its peaks."""
    total = 0
    for pid in pids:
        with suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text()
            total += sum(map(int, re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)))
    return total * 1024


class Server:
    """A process and its descendants, with their output in a log."""

    def __init__(self, command: Command, log: Path, environment: Mapping[str, str]) -> None:
        self.log = log
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command,
                cwd=log.parent,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_for_port(self, port: int) -> None:
        began = time.monotonic()
        while self.process.poll() is None and (waited := time.monotonic() - began) < START_SECONDS:
            with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
                return
            # Often enough to time a quick start, and seldom enough not to slow a long one.
            time.sleep(min(0.0005 + waited / 50, 0.1))
        raise BenchError(f"{self.log.stem} did not start:\n{last_lines(self.log.read_text())}")

    def pids(self) -> list[int]:
        if self.process.poll() is not None:
            return []
        children = defaultdict(list)
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            if fields := status_fields(pid):
                children[int(fields[1])].append(pid)
        tree = [self.process.pid]
        for pid in tree:
            tree.extend(children[pid])
        return tree

    def send(self, number: signal.Signals) -> None:
        for pid in self.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self) -> float:
        """Kills it, which works on a frozen process too, and returns the time of that."""
        pids = self.pids()
        killed_at = time.monotonic()
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        return killed_at
