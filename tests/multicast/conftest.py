"""One network for the run, and a queue manager and daemons for each test."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from hosts import Hosts, Site
from network import Network


@pytest.fixture(scope="session")
def network() -> Iterator[Network]:
    """It refuses to be made outside a fresh namespace, so no test can reach a real network."""
    with closing(Network()) as made:
        yield made


@pytest.fixture
def hosts(network: Network, tmp_path: Path) -> Iterator[Hosts]:
    with closing(Hosts(network, tmp_path)) as made:
        yield made
    network.heal()
    assert not [log for log in tmp_path.glob("*.log") if "panicked" in log.read_text()]


@pytest.fixture
def site(hosts: Hosts) -> Site:
    return Site(hosts)
