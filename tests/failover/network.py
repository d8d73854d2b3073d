"""A bridge in this process's network namespace, and a further namespace for each node."""

import json
import re
import subprocess
from collections.abc import Iterable

from history import RunError

NODES = (1, 2, 3)
CLIENTS = 254
CLIENT_PORT = 5672
REPLICA_PORT = 5680


def host(number: int) -> str:
    return f"192.0.2.{number}"


def run(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)
    except FileNotFoundError:
        raise RunError(f"{command[0]} is missing: run scripts/setup") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def packets(source: int, target: int) -> str:
    return f"ip saddr {host(source)} ip daddr {host(target)}"


def both_ways(one: int, other: int) -> list[str]:
    return [packets(one, other), packets(other, one)]


def calls(caller: int, called: int) -> list[str]:
    """The connections that one node makes to another, but not those that it takes."""
    return [
        f"{packets(caller, called)} tcp dport {REPLICA_PORT}",
        f"{packets(called, caller)} tcp sport {REPLICA_PORT}",
    ]


class Network:
    """It has no way out, and goes when its processes do."""

    def __init__(self) -> None:
        if any(link.get("addr_info") for link in json.loads(run("ip", "-json", "address"))):
            raise RunError("this network namespace is in use: start the test with its `run` script")
        self.holders: dict[int, subprocess.Popen[bytes]] = {}
        bridge = f"link add hub up type bridge\naddress add {host(CLIENTS)}/24 dev hub\n"
        run("ip", "-batch", "-", script=f"link set lo up\n{bridge}")
        for node in NODES:
            self.plug_in(node)
        self.heal()

    def plug_in(self, node: int) -> None:
        holder = self.holders[node] = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not (holder.stdout and holder.stdout.readline()):
            raise RunError("cannot make a network namespace")
        cable = f"link add node{node} up master hub type veth peer name eth0 netns {holder.pid}\n"
        run("ip", "-batch", "-", script=cable)
        inside = f"link set lo up\nlink set eth0 up\naddress add {host(node)}/24 dev eth0\n"
        run(*self.launcher(node), "ip", "-batch", "-", script=inside)

    def launcher(self, node: int) -> list[str]:
        return ["nsenter", "--target", str(self.holders[node].pid), "--net"]

    def drop(self, matches: Iterable[str]) -> None:
        """From now on the bridge silently drops these packets, and no others."""
        rules = "".join(f"{match} counter drop\n" for match in matches)
        chains = "".join(
            f"chain {hook} {{\ntype filter hook {hook} priority 0\n{rules}}}\n"
            for hook in ("input", "forward", "output")
        )
        table = "table bridge faults"
        run("nft", "--file", "-", script=f"add {table}\ndelete {table}\n{table} {{\n{chains}}}\n")

    def dropped(self) -> int:
        """The packets that were dropped since the last call of `drop`."""
        listing = run("nft", "list", "table", "bridge", "faults")
        return sum(map(int, re.findall(r"counter packets (\d+)", listing)))

    def heal(self) -> None:
        self.drop([])

    def close(self) -> None:
        for holder in self.holders.values():
            holder.communicate()
