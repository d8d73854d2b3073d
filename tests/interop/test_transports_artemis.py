"""The AMQP transport against a real Artemis, with Proton as the client of both brokers."""

import os
import random
from collections.abc import Iterator
from contextlib import suppress

import pytest
from proton import Link, Message, symbol

import install
from harness.broker import Broker
from harness.client import Client
from harness.daemons import Daemon, free_ports
from harness.errors import RefusedError
from harness.links import bodies
from harness.transports import Transport, accept, define, first_arrivals
from harness.waiting import eventually, wait_until

SYNC_NANOS = "100000"


@pytest.fixture(scope="module")
def artemis(java: list[str], tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    folder, [port] = tmp_path_factory.mktemp("artemis"), free_ports(1)
    class_path = os.pathsep.join(map(str, install.java_project("artemis")))
    command = [*java, "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    command += ["-cp", class_path, "ArtemisLauncher", folder, str(port), "NIO", SYNC_NANOS]
    with Daemon(command, port, folder / "artemis.log") as daemon:
        yield daemon


def connect(artemis: Daemon) -> Client:
    """Artemis listens a moment before it serves."""

    def attempt() -> Client | None:
        with suppress(RefusedError, OSError):
            return Client(artemis.port)
        return None

    return wait_until(attempt, "Artemis to serve")


@pytest.fixture
def far(artemis: Daemon) -> Iterator[Client]:
    client = connect(artemis)
    yield client
    client.vanish()


@pytest.fixture
def transport(broker: Broker, artemis: Daemon, far: Client) -> Transport:
    return Transport(broker, url=f"amqp://127.0.0.1:{artemis.port}")


def as_topic(link: Link) -> None:
    terminus = link.target if link.is_sender else link.source
    terminus.capabilities.put_object(symbol("topic"))


def test_queues_cross_in_both_directions_whole_and_in_order(
    broker: Broker, client: Client, far: Client, transport: Transport
) -> None:
    define(broker, "queue", "OUT", export="T")
    define(broker, "queue", "IN", import_="T")
    fields = {"id": "m1", "correlation_id": "c1", "reply_to": "R", "subject": "s", "priority": 7}
    rich = Message({"anvils": 1}, durable=True, properties={"region": "EU"}, **fields)
    long = Message(random.Random(1).randbytes(3_000_000), durable=True, inferred=True)
    contents = [rich, *range(100), long, "last"]
    for source, target, queue in [(client, far, "OUT"), (far, client, "IN")]:
        source.sender(queue).send_all(contents)
        first, *others = accept(target.receiver(queue), len(contents))
        assert bodies(others) == [*range(100), long.body, "last"]
        message = first.message
        assert {name: getattr(message, name) for name in fields} == fields
        assert (message.body, message.durable, message.address) == (rich.body, True, queue)
        assert message.properties["region"] == "EU"
        assert message.properties.get("JMS_TIBCO_IMPORTED") == (True if queue == "IN" else None)
    broker.expect("OUT", depth=0)
    assert (transport.count("sent"), transport.count("received")) == (103, 103)
    transport.command("stop")
    far.sender("IN").send("left")
    assert bodies(accept(far.receiver("IN"), 1)) == ["left"]


def test_a_topic_that_is_imported_and_exported_reaches_each_side_once(
    broker: Broker, client: Client, far: Client, transport: Transport
) -> None:
    define(broker, "topic", "prices.>", import_="T", export="T")
    here, there = client.receiver("topic://prices.>"), far.receiver("prices.#", as_topic)
    near_publisher = client.sender("topic://prices.eu")
    far_publisher = far.sender("prices.us.east", configure=as_topic)

    def has_subscribed() -> bool:
        near_publisher.send("probe")
        assert bodies(accept(here, 1) + accept(there, 1)) == ["probe"] * 2
        return transport.count("returned") > 0

    wait_until(has_subscribed, "an export to come back")
    transport.command("stop")
    near_publisher.send("from here")
    far_publisher.send(Message("from there", durable=True, address="prices.us.east"))
    transport.command("start")
    for subscriber, order in [(here, 1), (there, -1)]:
        assert bodies(accept(subscriber, 2)) == ["from here", "from there"][::order]
    # An echo would come before these.
    near_publisher.send("near end")
    assert bodies(accept(there, 1) + accept(here, 1)) == ["near end"] * 2
    far_publisher.send(Message("far end", durable=True, address="prices.us.east"))
    assert bodies(accept(there, 1) + accept(here, 1)) == ["far end"] * 2


def test_nothing_is_lost_or_overtaken_when_either_broker_is_killed(
    broker: Broker, artemis: Daemon, far: Client, transport: Transport
) -> None:
    # Each message goes to Artemis and comes back, so every kill interrupts both directions.
    numbers = list(range(1500))
    transport.alter(window=8)
    define(broker, "queue", "ROUND.out")
    broker.put("ROUND.out", numbers)
    back = Transport(
        broker, "BACK", url=f"amqp://127.0.0.1:{artemis.port}", queue_address="{name}.out", window=8
    )
    define(broker, "queue", "ROUND", import_="BACK")

    def arrive(count: int) -> None:
        wait_until(lambda: broker.depth("ROUND") >= count, f"{count} messages to come back")

    broker.alter("ROUND.out", export="T")
    arrive(50)
    broker.crash_and_restart()
    arrive(broker.depth("ROUND") + 50)
    artemis.stop()
    assert broker.depth("ROUND.out") > 0, "the kills came too late to test anything"
    eventually(lambda: transport.command("show")["state"] == "running", False)
    artemis.start()
    for each in (transport, back):
        each.alter(window=8192)
    assert first_arrivals(broker.connect().receiver("ROUND"), numbers[-1]) == numbers
    broker.expect("ROUND.out", depth=0)
