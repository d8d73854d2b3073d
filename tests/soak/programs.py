"""The processes of a run. They stay in its process group, and none outlives it."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.programs import clean_environment
from history import RunError
from nodes import MORTAL
from soak.clock import DEADLINE_SECONDS, Clock

Words = Sequence[str | Path]


class SetbackError(Exception):
    """Something failed in a way that a fault could explain."""


def run(
    clock: Clock, command: Words, stdin: str = "", variables: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[str]:
    pipe, deadline = subprocess.PIPE, clock.now() + DEADLINE_SECONDS
    environment = clean_environment() | dict(variables)
    # A pipe would be left half written by a timeout of `communicate`.
    with open(os.memfd_create("stdin"), "w+") as source:
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(
            [*MORTAL, *command], stdin=source, stdout=pipe, stderr=pipe, text=True, env=environment
        )
    with process:
        while clock.now() < deadline:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=1)
                return subprocess.CompletedProcess(command, process.returncode, output, errors)
        process.kill()
    raise RunError(f"`{spelt(command)}` did not end in {DEADLINE_SECONDS} s")


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode:
        said = done.stderr.strip() or done.stdout.strip()
        raise SetbackError(f"`{spelt(done.args)}` ended with {done.returncode}: {said[-600:]}")
    return done.stdout


def spelt(command: Words) -> str:
    return " ".join([Path(command[0]).name, *map(str, command[1:])])


class Program:
    """Start it only from the main thread: it is killed when the thread that started it ends."""

    def __init__(
        self, name: str, command: Words, logs: Path, variables: Mapping[str, str] = {}
    ) -> None:
        self.name = name
        self.command = [*MORTAL, *command]
        self.log = logs / f"{name.replace(' ', '-')}.log"
        self.environment = clean_environment() | dict(variables)
        # Absent while it is meant to be down.
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        process = self.process
        return process.pid if process else None

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                cwd="/",
            )

    def kill(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            process.wait()

    def stop(self, clock: Clock) -> None:
        process, self.process = self.process, None
        assert process
        process.send_signal(signal.SIGTERM)
        try:
            clock.wait(f"{self.name} to stop", lambda: process.poll() is not None)
        finally:
            process.kill()
        if process.returncode:
            raise RunError(f"{self.name} stopped with status {process.returncode}")

    def unasked_exit(self) -> int | None:
        process = self.process
        status = process.poll() if process else None
        return status if process is self.process else None
