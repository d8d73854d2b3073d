"""A host with scripts of the test's own, and the baton.toml that allows them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from harness.broker import BINARY, Broker
from harness.waiting import DEADLINE_SECONDS, wait_until

# It and a child of its own stay until they are told to go.
DAEMON = 'sleep 600 & echo "$$ $!"; wait'


class Host:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.logs = folder / "logs"
        self.config = folder / "baton.toml"
        self.logs.mkdir()
        (folder / "bin").mkdir()
        self.config.write_text('[programs]\noutput = ["logs"]\nstop_timeout = "1s"\n')

    def script(self, name: str, text: str) -> Path:
        """What it prints goes to the log of its name."""
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\nexec >> '{self.logs / name}'\n{text}\n")
        path.chmod(0o700)
        return path

    def allow(self, table: str, path: Path, **settings: object) -> str:
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        with self.config.open("a") as file:
            print(f"[[programs.{table}]]", f"path = '{path}'", *lines, sep="\n", file=file)
        return str(path)

    def lines(self, name: str) -> list[str]:
        path = self.logs / name
        return path.read_text().splitlines() if path.exists() else []

    def await_lines(self, name: str, count: int) -> list[str]:
        wait_until(lambda: len(self.lines(name)) >= count, f"{count} lines from {name}")
        return self.lines(name)


def is_alive(pid: int | str) -> bool:
    """An orphan may stay a zombie in a container."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def await_end(line: str) -> None:
    wait_until(lambda: not any(map(is_alive, line.split())), f"the end of {line}")


def command_line(broker: Broker, *words: object) -> list[str]:
    target = ["--url", broker.url] if broker.dev else ["--data", broker.data]
    return [str(word) for word in (BINARY, *target, *words)]


def clean_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not key.startswith("BATON_")}


def run_baton(broker: Broker, *words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command_line(broker, *words),
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )


def baton(broker: Broker, *words: object) -> Any:
    finished = run_baton(broker, *words, "--json")
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def define(broker: Broker, kind: str, name: str, **attributes: object) -> None:
    settings = {key: str(value) for key, value in attributes.items()}
    broker.admin("entry_put", entry={"kind": kind, "name": name, "attributes": settings})


def state(broker: Broker, kind: str, name: str) -> dict[str, Any]:
    """Empty until it has been started."""
    return next((it for it in broker.admin("entry_states", kind=kind) if it["name"] == name), {})


def refusal_to(broker: Broker, verb: str, kind: str, name: str) -> tuple[int, str]:
    with broker.connect() as client:
        refusal = client.admin(f"entry_{verb}", kind=kind, name=name)["refused"]
    return refusal["code"], refusal["cause"]
