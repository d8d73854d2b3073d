"""Other people's servers, run on loopback for the length of some tests."""

import os
import shutil
import socket
import subprocess

from harness.waiting import DEADLINE_SECONDS, wait_until


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    assert path, f"{name} is missing: run scripts/setup"
    return path


def run(name, *arguments, **options):
    subprocess.run(
        [program(name), *arguments], check=True, text=True, timeout=DEADLINE_SECONDS, **options
    )


def free_ports(count):
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.close()
    return ports


class Daemon:
    def __init__(self, command, port, log_path, env=None):
        self.command = [program(command[0]), *command[1:]]
        self.port = port
        self.log_path = log_path
        self.env = env

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.env)
        try:
            wait_until(self._is_listening, f"{self.command[0]} to listen")
        except AssertionError:
            self.stop()
            raise

    def stop(self):
        self.process.kill()
        self.process.wait(DEADLINE_SECONDS)

    def _is_listening(self):
        assert self.process.poll() is None, self.log_path.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
