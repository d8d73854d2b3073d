import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.broker import BINARY, Broker  # noqa: E402
from harness.channel_pair import Pair  # noqa: E402
from harness.examples import built  # noqa: E402
from harness.operations import furnish  # noqa: E402
from harness.raw_peer import RawPeer  # noqa: E402
from harness.shell import Shell  # noqa: E402
from harness.sites import Sites  # noqa: E402
from harness.waiting import DEADLINE_SECONDS  # noqa: E402


@pytest.fixture
def start_broker(tmp_path):
    """Starts the test's broker with these `baton serve` options."""
    assert BINARY.exists(), f"{BINARY} is missing: run `cargo build -p baton`, or set BATON"
    started = []

    def start(*options, data=tmp_path / "data", **settings):
        broker = Broker(data, tmp_path / f"broker-{len(started)}.log", options, **settings)
        started.append(broker)
        broker.start()
        return broker

    yield start
    for broker in started:
        broker.discard()
    for broker in started:
        # Shown only when the test fails.
        print(broker.log[-4000:])
        assert "panicked" not in broker.log


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def secured(start_broker):
    broker = start_broker(dev=False)
    furnish(broker)
    return broker


@pytest.fixture
def client(broker):
    return broker.connect()


@pytest.fixture
def sites(tmp_path):
    with Sites(tmp_path) as started:
        yield started


@pytest.fixture
def pair(sites):
    return Pair(sites)


@pytest.fixture
def shell(tmp_path):
    started = Shell(tmp_path)
    yield started
    started.kill_managers()


@pytest.fixture
def peer(broker):
    raw_peer = RawPeer(broker.port)
    yield raw_peer
    raw_peer.close()


@pytest.fixture(scope="session")
def java():
    """The command for a JVM that lives a few seconds, and so should start cheaply."""
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx128m"]


@pytest.fixture(scope="session")
def java_example():
    """The Java example's build directory, which also has Qpid JMS under lib/."""
    return built("java").parent


@pytest.fixture(scope="session")
def run_check(java, java_example, tmp_path_factory):
    """Runs one check in jms/ by its name."""
    classes = tmp_path_factory.mktemp("jms-classes")
    class_path = f"{classes}{os.pathsep}{java_example}/lib/*"
    sources = (Path(__file__).parent / "jms").glob("*.java")
    subprocess.run(["javac", "-cp", class_path, "-d", classes, *sources], check=True)

    def run(broker, check):
        finished = subprocess.run(
            [*java, "-cp", class_path, "Checks", check, broker.url],
            input="" if broker.dev else broker.secret,
            stdout=subprocess.PIPE,
            text=True,
            timeout=2 * DEADLINE_SECONDS,
        )
        assert (finished.returncode, finished.stdout) == (0, f"{check} passed\n")

    return run
