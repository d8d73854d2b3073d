"""A shell with a network, processes and files of its own, which all go when it does."""

import json
import os
import re
import select
import subprocess
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from harness.broker import BINARY, REPOSITORY
from harness.examples import program
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until
from manual.markdown import Step
from manual.output import assert_shows

HOME = "/run/home"
# The pages write in these. Each is replaced by a directory in memory, with links to what it had.
REPLACED = ["/etc", "/mnt", "/opt", "/usr/local/bin", "/var/lib", "/var/log"]
# What is not linked, so that a Baton that is installed on this machine is neither seen nor harmed.
HIDDEN = re.compile(r"baton.*|fast|hosts|shared|shop|tibco")
SERVES = re.compile(r"\bbaton serve\b")

Command = Step | str


class Job:
    """A command in the background."""

    def __init__(self, host: "Host", pid: str, log: Path) -> None:
        self.host, self.pid, self.log = host, pid, log

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def await_output(self, text: str) -> None:
        def has_come() -> bool:
            is_running = self.host.path(f"/proc/{self.pid}").exists()
            found = text in self.output
            assert found or is_running, f"it ended without saying {text!r}:\n{self.output}"
            return found

        wait_until(has_come, f"{text!r} in {self.log}")

    def wait(self, status: int = 0) -> str:
        ended = int(self.host.ask(f"wait {self.pid}; echo $?"))
        assert ended == status, self.output
        return self.output

    def stop(self, status: int = 0) -> str:
        self.host.run(f"kill {self.pid}")
        return self.wait(status)


class Host:
    PATH = os.pathsep.join(
        [
            f"{HOME}/.local/bin",
            str(Path(sys.executable).parent),
            "/run/bin",
            f"{os.environ['PATH']}:/usr/sbin:/sbin",
        ]
    )

    def __init__(self, name: str, logs: Path, enter_site: list[str], names: Path) -> None:
        self.name, self.logs = name, logs
        self.server: Job | None = None
        self._commands = 0
        logs.mkdir()
        own = ["--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        tests = REPOSITORY / "tests"
        self._shell = subprocess.Popen(
            [*enter_site, "unshare", *own, "bash", "--norc", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"PATH": self.PATH, "HOME": HOME, "PYTHONPATH": f"{tests}/interop:{tests}/docs"},
        )
        self.pid = self._shell.pid
        self._replace_directories(names)

    def _replace_directories(self, names: Path) -> None:
        assert self.ask("mount -n -t tmpfs none /run; echo $?") == "0"
        mounts = ""
        for directory in REPLACED:
            real, own = f"/run/real{directory}", f"/run/own{directory}"
            for made in (real, own):
                self.path(made).mkdir(parents=True)
            for entry in os.scandir(directory):
                if not HIDDEN.fullmatch(entry.name):
                    target = os.readlink(entry) if entry.is_symlink() else f"{real}/{entry.name}"
                    self.path(f"{own}/{entry.name}").symlink_to(target)
            mounts += f"{directory} {real} none rbind\n{own} {directory} none bind\n"
        self.write("/run/fstab", mounts)
        assert self.ask("mount -n --all --fstab /run/fstab; echo $?") == "0"
        # Otherwise a page would write on this machine.
        assert all(self.path(it).samefile(self.path(f"/run/own{it}")) for it in REPLACED)
        self.link("/etc/hosts", names)
        self.link("/usr/local/bin/baton", BINARY)
        self.link("/run/bin/baton", BINARY)
        self.link("/run/bin/node", program("node"))
        self.path(HOME).mkdir()
        self.ask("cd; echo")

    def plug_in(self, address: str) -> None:
        self.write(
            "/run/network",
            "link set lo up\nlink set eth0 up\n"
            f"address add {address}/24 dev eth0\nroute add 224.0.0.0/4 dev eth0\n",
        )
        assert self.ask("ip -batch /run/network; echo $?") == "0"

    def close(self) -> None:
        self._shell.kill()
        self._shell.communicate()

    def path(self, name: str) -> Path:
        """One of its files, as the test reaches it. A relative name is in its home."""
        return Path(f"/proc/{self.pid}/root{Path(HOME, name)}")

    def write(self, name: str, content: Step | str) -> None:
        """Only its owner may use the file, as a secret or as a program."""
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_text(content))
        path.chmod(0o700)

    def link(self, name: str, target: Path | str) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).symlink_to(target)

    def ask(self, line: str) -> str:
        """The one line that the shell answers with."""
        assert self._shell.stdin
        assert self._shell.stdout
        print(line, file=self._shell.stdin, flush=True)
        assert select.select([self._shell.stdout], [], [], DEADLINE_SECONDS)[0], f"hung: {line}"
        return self._shell.stdout.readline().strip()

    def _log_for(self, command: Command) -> Path:
        self._commands += 1
        log = self.logs / f"{self._commands}.log"
        print(f"{self.name} ({log.name})$ {_text(command)}")
        return log

    def run(self, command: Command, status: int = 0, varying: Collection[str] = ()) -> str:
        """Returns both of its outputs, which must have whatever the page shows."""
        log = self._log_for(command)
        ended = int(self.ask(f"{{ {_text(command)}\n}} </dev/null &>'{log}'; echo $?"))
        output = log.read_text(errors="replace")
        assert ended == status, f"{command}\nexited with {ended}:\n{output}"
        if isinstance(command, Step) and command.output is not None:
            assert_shows(command.output, output, varying)
        return output

    def start(self, command: Command) -> Job:
        """For one that goes on running, which a reader gives `&` or a terminal of its own."""
        log = self._log_for(command)
        text = _text(command).removesuffix("&")
        return Job(self, self.ask(f"{text} </dev/null &>'{log}' & echo $!"), log)

    def serve(self, command: Command = "baton serve --dev") -> Job:
        """Starts a queue manager, in place of any that runs here."""
        self.stop_serving()
        self.server = self.start(command)
        self.server.await_output(" is ready at ")
        return self.server

    def stop_serving(self) -> None:
        if self.server:
            self.server.stop()
            self.server = None

    def kill_server(self) -> None:
        assert self.server
        self.run(f"kill -9 {self.server.pid}")
        self.server.wait(128 + 9)
        self.server = None

    def follow(self, steps: Iterable[Step]) -> str:
        """Runs each to its end, but a queue manager only until it is ready."""
        outputs = [
            self.serve(step).output if SERVES.search(step.text) else self.run(step)
            for step in steps
        ]
        assert outputs, "there was no command to follow"
        return "".join(outputs)

    def json(self, command: str) -> Any:
        return json.loads(self.run(f"{command} --json"))

    def expect(self, command: str, **fields: object) -> None:
        """Asserts that what it prints as JSON comes to have these."""

        def read() -> dict[str, object]:
            shown = self.json(command)
            return {name: shown.get(name) for name in fields}

        eventually(read, fields)

    def take(self, queue: str, count: int = 1) -> list[str]:
        """The bodies of the next messages, once they have come."""
        return self.run(f"baton get '{queue}' --count {count} --wait 20s").splitlines()


def _text(command: Command) -> str:
    return command.text if isinstance(command, Step) else command
