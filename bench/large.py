"""Puts, moves and gets one 512 MiB message, and prints the speed and peak memory as Markdown."""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import install
import machine
from processes import LOOPBACK, BenchError, Command, Server, free_port, output_of, progress

MIB = 1 << 20
MESSAGE_MIB = 512
BROKER_GOAL_MIB = 128
COMMAND_SECONDS = 300
SAMPLE_SECONDS = 0.005


@dataclass
class Row:
    step: str
    seconds: float
    command_mib: float
    broker_mib: float


def peak_mib(pid: int) -> float:
    """The most that a process has had resident, or 0 once it has ended."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) / 1024
    return 0


def timed(command: Command, stdin: int = subprocess.DEVNULL) -> tuple[float, float]:
    """Its seconds and peak memory. That is sampled: `wait4` would count this script's too."""
    started, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None:
            peak = max(peak, peak_mib(process.pid))
            if time.monotonic() - started > COMMAND_SECONDS:
                process.kill()
            time.sleep(SAMPLE_SECONDS)
        if process.returncode:
            raise BenchError(f"baton {command[1]} failed:\n{process.communicate()[1]}")
    return time.monotonic() - started, peak


def measure(binary: Path, body: Path, options: list[str]) -> list[Row]:
    """Runs every step on one new broker, whose peak is therefore that of all steps so far."""
    with tempfile.TemporaryDirectory(dir=body.parent) as name:
        directory, port = Path(name), free_port()
        listen = ["--listen", f"{LOOPBACK}:{port}", "--http", f"{LOOPBACK}:0"]
        serve: Command = [binary, "serve", "--dev", "--data", directory / "data", *listen]
        environment = {key: text for key, text in os.environ.items() if "BATON_" not in key}
        server = Server(serve, directory / "baton.log", environment)
        url, copy, rows = ["--url", f"amqp://{LOOPBACK}:{port}"], directory / "copy", []

        def step(label: str, *words: str | Path, stdin: int = subprocess.DEVNULL) -> None:
            progress(f"  {label}")
            seconds, peak = timed([binary, *words, *url], stdin)
            rows.append(Row(label, seconds, peak, peak_mib(server.process.pid)))

        try:
            server.wait_for_port(port)
            step("put from a file", "put", "A", "--file", body, *options)
            step("get to a file, synced", "get", "A", "--output", copy)
            if not filecmp.cmp(body, copy, shallow=False):
                raise BenchError("the message came back changed")
            copy.unlink()
            with subprocess.Popen(["cat", body], stdout=subprocess.PIPE) as cat:
                assert cat.stdout
                step("put from a pipe", "put", "A", *options, stdin=cat.stdout.fileno())
            step("move", "move", "A", "B")
            step("consume --exec", "consume", "B", "--count", "1", "--exec", "cat")
            output_of([binary, "stop", *url])
        finally:
            server.stop()
        return rows


def report(binary: Path, directory: Path) -> None:
    body = directory / "body"
    with body.open("wb") as file:
        for _ in range(MESSAGE_MIB):
            file.write(os.urandom(MIB))
        os.fsync(file.fileno())
    results = {
        "persistent": measure(binary, body, []),
        "non-persistent": measure(binary, body, ["--non-persistent"]),
    }
    print(f"{machine.describe(directory)}\n")
    print(f"| {MESSAGE_MIB} MiB message | Step | MiB/s | Command's peak, MiB | Broker's so far |")
    print("|---|---|--:|--:|--:|")
    for kind, rows in results.items():
        for row in rows:
            figures = (MESSAGE_MIB / row.seconds, row.command_mib, row.broker_mib)
            print(f"| {kind} | {row.step} |", *(f"{figure:,.0f} |" for figure in figures))
    peak = max(row.broker_mib for rows in results.values() for row in rows)
    verdict = "met" if peak < BROKER_GOAL_MIB else "missed"
    print(f"\nThe goal of a broker under {BROKER_GOAL_MIB} MiB is {verdict}: {peak:.0f} MiB.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/large", description=__doc__)
    parser.add_argument("--data", type=Path, default=install.WORK, help="a directory with 3 GiB")
    parser.add_argument("--binary", type=Path, help="a baton binary to use instead of building one")
    options = parser.parse_args()
    try:
        binary = (options.binary or install.workspace_binary("baton")).resolve()
        options.data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=options.data.resolve()) as directory:
            report(binary, Path(directory))
    except (BenchError, OSError) as error:
        progress(f"bench/large: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
