import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness.broker import BINARY, REPOSITORY, Broker  # noqa: E402
from harness.raw_peer import RawPeer  # noqa: E402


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
def client(broker):
    return broker.connect()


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
    project = REPOSITORY / "examples/java"
    subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", project, "package"], check=True)
    return project / "target"
