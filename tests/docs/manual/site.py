"""A network that has no way out, on which the pages' host names and ports are real."""

import subprocess
from pathlib import Path

from harness.daemons import run
from manual.host import Host


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hosts: list[Host] = []
        self._names = folder / "hosts"
        self._names.write_text("127.0.0.1 localhost\n")
        bridge = "ip link add hub up type bridge && echo && exec cat"
        self._hub = subprocess.Popen(
            ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", bridge],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": Host.PATH},
        )
        assert self._hub.stdout
        assert self._hub.stdout.readline(), "this test needs `ip`, and to run `unshare -rmn`"
        self._enter = ["nsenter", f"--target={self._hub.pid}", "--user", "--net"]
        self._enter.append("--preserve-credentials")

    def host(self, *names: str) -> Host:
        number = len(self.hosts) + 1
        address = f"192.0.2.{number}"
        with self._names.open("a") as file:
            print(address, *names, file=file)
        host = Host(names[0], self.folder / names[0], self._enter, self._names)
        self.hosts.append(host)
        cable = f"link add port{number} up master hub type veth peer name eth0 netns {host.pid}"
        run(*self._enter, "ip", *cable.split(), env={"PATH": Host.PATH})
        host.plug_in(address)
        return host

    def close(self) -> None:
        for host in self.hosts:
            host.close()
        self._hub.communicate()
