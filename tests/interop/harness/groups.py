"""A replicated group of three on loopback."""

from pathlib import Path

from harness.broker import Broker
from harness.daemons import free_ports
from harness.errors import RefusedError
from harness.sites import Sites, at_once
from harness.waiting import wait_until


def start_group(sites: Sites, name: str, *options: str | Path) -> list[Broker]:
    ports = free_ports(3)
    replicas = ",".join(f"{node}=127.0.0.1:{port}" for node, port in enumerate(ports, 1))
    nodes = [sites.define(name, "--node", node, "--replicas", replicas, *options) for node in "123"]
    at_once(Broker.start, nodes)
    return nodes


def active(nodes: list[Broker]) -> Broker:
    def serves(node: Broker) -> bool:
        try:
            return node.admin("status")["role"] == "active"
        except RefusedError:
            return False

    return wait_until(lambda: next(filter(serves, nodes), None), "an active node")
