"""The AMQP transport between two queue managers, which can be told what to refuse."""

import random
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from proton import Message, int32

from harness.access import PASSWORD, add_user, grant, log_in, run_as_owner
from harness.broker import DEAD_LETTER_QUEUE, Broker
from harness.errors import refused
from harness.links import bodies
from harness.scripted_broker import ScriptedBroker
from harness.transports import Transport, accept, define
from harness.waiting import eventually, wait_until

Start = Callable[..., Broker]
REPORT_ON_ARRIVAL = {"JMS_IBM_Report_COA": int32(7 << 8)}


@pytest.fixture
def far(start_broker: Start, tmp_path: Path) -> Broker:
    """It has the same name as the near one."""
    return start_broker(data=tmp_path / "far")


@pytest.fixture
def transport(broker: Broker, far: Broker) -> Transport:
    return Transport(broker, url=far.url)


def data(length: int) -> Message:
    return Message(random.Random(length).randbytes(length), durable=True, inferred=True)


def take(broker: Broker, queue: str, count: int) -> list[object]:
    broker.expect(queue, depth=count)
    return bodies(broker.consume(queue))


def dead_letters(broker: Broker, count: int) -> list[Message]:
    broker.expect(DEAD_LETTER_QUEUE, depth=count)
    return [each.message for each in broker.consume(DEAD_LETTER_QUEUE)]


def test_a_rejected_export_is_dead_lettered_with_the_far_brokers_words(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    far.create("Q", max_length=10)
    define(broker, "queue", "Q", export="T")
    broker.put("Q", ["first", "x" * 11, data(600_000), "last"])
    assert take(far, "Q", 2) == ["first", "last"]
    for letter, length in zip(dead_letters(broker, 2), (11, 600_000), strict=True):
        assert len(letter.body) == length
        assert f"has {length} bytes, and max_length is 10" in letter.properties["BATON_DLQ_DETAIL"]
    assert (transport.count("sent"), transport.count("dead_lettered")) == (2, 2)


@pytest.mark.parametrize("order", ["priority", "strict"])
def test_an_export_that_no_dead_letter_queue_takes_stays_and_is_shown(
    broker: Broker, far: Broker, transport: Transport, order: str
) -> None:
    far.create("Q", max_length=3)
    broker.alter(DEAD_LETTER_QUEUE, put="false")
    define(broker, "queue", "Q", export="T", order=order)
    broker.put("Q", ["too long"])
    transport.expect_problem("neither exported nor dead-lettered")
    assert (broker.depth("Q"), transport.count("dead_lettered")) == (1, 0)
    broker.alter(DEAD_LETTER_QUEUE, put="true")
    transport.command("stop")
    transport.command("start")
    assert [letter.body for letter in dead_letters(broker, 1)] == ["too long"]
    assert transport.count("dead_lettered") == 1
    transport.expect_well()


def test_a_request_for_reports_does_not_cross(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    define(broker, "queue", "IN", import_="T")
    define(broker, "queue", "OUT", export="T")
    for source, target, queue in ((far, broker, "IN"), (broker, far, "OUT")):
        for each in (source, target):
            each.create(f"{queue}.REPORTS")
        asking = Message("asks", reply_to=f"{queue}.REPORTS", properties=REPORT_ON_ARRIVAL)
        source.put(queue, [asking])
        [crossed] = accept(target.connect().receiver(queue), 1)
        assert "JMS_IBM_Report_COA" not in crossed.message.properties
        assert [each.depth(f"{queue}.REPORTS") for each in (source, target)] == [1, 0]


def test_a_local_user_needs_no_grant_to_export_topics(start_broker: Start, far: Broker) -> None:
    near = start_broker(dev=False)
    add_user(near, "porter")
    transport = Transport(near, url=far.url, local_user="porter")
    define(near, "topic", "news", export="T")
    subscriber = far.connect().receiver("topic://news")
    near.put("topic://news", ["out"])
    assert bodies(accept(subscriber, 1)) == ["out"]
    transport.expect_well()
    with refused(2035):
        log_in(near, "porter").receiver("$export.T")


def test_an_import_that_is_bridged_to_an_exported_topic_goes_out(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    define(broker, "queue", "IN", import_="T")
    define(broker, "topic", "audit", export="T")
    broker.admin("bridge_create", source="queue:IN", target="topic:audit")
    subscriber = far.connect().receiver("topic://audit")
    far.put("IN", ["imported"])
    assert bodies(accept(subscriber, 1)) == ["imported"]


@pytest.mark.parametrize(
    ("product", "offers", "counts"), [("RabbitMQ", 1, (0, 1)), ("Other", 2, (1, 0))]
)
def test_only_rabbitmq_means_no_subscriber_by_released(
    broker: Broker, product: str, offers: int, counts: tuple[int, int]
) -> None:
    with closing(ScriptedBroker(["release"], product)) as far:
        transport = Transport(broker, url=far.url)
        define(broker, "topic", "news", export="T")
        broker.put("topic://news", ["one"])
        broker.expect("$export.T", depth=0)
        eventually(lambda: (transport.count("sent"), transport.count("unrouted")), counts)
        assert far.offers == [("one", 0)] * offers


def test_a_publication_in_doubt_goes_again_as_redelivered(broker: Broker) -> None:
    with closing(ScriptedBroker(["hang up"])) as far:
        transport = Transport(broker, url=far.url)
        define(broker, "topic", "news", export="T")
        broker.put("topic://news", ["one"])
        eventually(lambda: transport.count("sent"), 1)
        assert far.offers == [("one", 0), ("one", 1)]


def test_exports_wait_for_a_full_queue_and_others_go_on(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    far.create("FULL", max_depth=2)
    for queue in ("FULL", "FREE"):
        define(broker, "queue", queue, export="T")
    broker.put("FULL", range(20))
    transport.expect_problem("2053", "exporting queue FULL", "max_depth of 2")
    broker.put("FREE", ["passes"])
    assert take(far, "FREE", 1) == ["passes"]
    far.alter("FULL", max_depth=0)
    assert take(far, "FULL", 20) == list(range(20))
    transport.expect_well()


def test_a_refused_topic_keeps_its_publications_and_holds_up_no_other(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    define(far, "topic", "news.shut", put="false")
    define(broker, "topic", "news.*", export="T")
    subscriber, publisher = far.connect().receiver("topic://news.*"), broker.connect()
    shut, free = publisher.sender("topic://news.shut"), publisher.sender("topic://news.free")
    for number in range(3):
        shut.send(f"shut {number}")
        free.send(f"free {number}")
    assert bodies(accept(subscriber, 3)) == ["free 0", "free 1", "free 2"]
    transport.expect_problem("2051 news.shut")
    far.admin("topic_alter", name="news.shut", attributes={"put": "true"})
    assert bodies(accept(subscriber, 3)) == ["shut 0", "shut 1", "shut 2"]
    transport.expect_well()


def test_an_import_waits_for_room_without_being_overtaken_or_blamed(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    far.create("Q", backout_threshold=1)
    contents = ["a", "b" * 2000, "c", data(700_000), "d"]
    far.put("Q", contents)
    define(broker, "queue", "Q", import_="T", max_bytes=1000)
    transport.expect_problem("2053", "importing queue Q", "max_bytes of 1000")
    transport.command("stop")
    transport.command("start")
    # The long message is then refused only part of the way through.
    broker.alter("Q", max_bytes=600_000)
    transport.expect_problem("max_bytes of 600000")
    assert bodies(broker.browse("Q")) == contents[:3]
    broker.alter("Q", max_bytes=0)
    assert take(broker, "Q", 5) == [*contents[:3], contents[3].body, "d"]
    far.expect("Q", depth=0)
    transport.expect_well()


def test_an_import_that_can_never_be_put_is_dead_lettered_or_stays(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    section = data(400_000).encode()[-400_008:]
    # Its length shows only with its last section.
    in_sections = Message(durable=True).encode() + section * 3
    far.put("Q", ["first", data(1_100_000), in_sections, "last"])
    broker.alter(DEAD_LETTER_QUEUE, put="false")
    define(broker, "queue", "Q", import_="T", max_length=1_000_000)
    transport.expect_problem("2030", "cannot be dead-lettered: puts are disabled")
    far.expect("Q", depth=3)
    broker.alter(DEAD_LETTER_QUEUE, put="true")
    assert take(broker, "Q", 2) == ["first", "last"]
    far.expect("Q", depth=0)
    whole, sections = broker.consume(DEAD_LETTER_QUEUE)
    assert whole.body == data(1_100_000).body
    assert sections.encoded.endswith(section * 3)
    for letter in (whole, sections):
        assert letter.message.properties["BATON_DLQ_REASON"].startswith("2030 ")
        assert letter.message.properties["BATON_DLQ_SOURCE"] == "Q"


@pytest.mark.parametrize("order", ["priority", "strict"])
def test_a_queues_message_that_comes_back_is_not_exported_again(
    broker: Broker, far: Broker, transport: Transport, order: str
) -> None:
    # First, or the far transport's link would make it.
    define(broker, "queue", "Q", export="T", order=order)
    eventually(lambda: [queue["name"] for queue in far.admin("queue_list", pattern="Q")], ["Q"])
    Transport(far, url=broker.url)
    far.alter("Q", export="T")
    broker.put("Q", ["one", "two"])
    eventually(lambda: transport.count("sent"), 2)
    far.expect("Q", enqueued=2, depth=0)
    assert take(broker, "Q" if order == "priority" else DEAD_LETTER_QUEUE, 2) == ["one", "two"]
    assert transport.count("sent") == 2


def test_a_publication_goes_once_round_a_ring(
    start_broker: Start, tmp_path: Path, broker: Broker, far: Broker, transport: Transport
) -> None:
    third = start_broker(data=tmp_path / "third")
    Transport(far, url=third.url)
    back = Transport(broker, "BACK", url=third.url)
    define(broker, "topic", "news", export="T", import_="BACK")
    define(far, "topic", "news", export="T")
    wait_until(lambda: third.subscriptions("topic"), "the durable subscription")
    subscribers = [each.connect().receiver("topic://news") for each in (broker, far, third)]
    for count, body in enumerate(["one", "two"], 1):
        broker.put("topic://news", [body])
        eventually(lambda: back.count("returned"), count)
    for subscriber in subscribers:
        assert bodies(subscriber.drain()) == ["one", "two"]


def test_attributes_choose_addresses_and_what_crosses(
    broker: Broker, far: Broker, transport: Transport
) -> None:
    transport.alter(queue_address="old.{name}", queue_import_dm="TIBEMS_PERSISTENT")
    define(broker, "queue", "OUT", export="T")
    define(broker, "queue", "IN", import_="T")
    far.put("old.IN", [Message("in", durable=False, reply_to="old.R")])
    [imported] = accept(broker.connect().receiver("IN"), 1)
    assert (imported.message.durable, imported.message.reply_to) == (True, "R")

    receiver = far.connect().receiver("old.OUT")
    for headers, properties in [("true", "false"), ("false", "true")]:
        transport.alter(export_headers=headers, export_properties=properties)
        broker.put("OUT", [Message("out", durable=True, reply_to="R", properties={"n": 1})])
        [exported] = accept(receiver, 1)
        assert exported.message.reply_to == ("old.R" if headers == "true" else None)
        assert ("n" in exported.message.properties) == (properties == "true")
        assert exported.message.properties["BATON_VIA"].startswith("QM1/T#")
        broker.expect("OUT", depth=0)


def test_tls_logins_and_the_grants_of_both_ends(start_broker: Start, tmp_path: Path) -> None:
    near, tls = start_broker(dev=False), tmp_path / "tls"

    def as_owner(broker: Broker, line: str) -> str:
        return run_as_owner(broker, f"set -e; {line}", check=True).stdout

    as_owner(near, f'"$BINARY" cert init --dir {tls}')
    far = start_broker("--tls", tls, dev=False, data=tmp_path / "far")
    as_owner(far, "baton queue create OUT; baton queue create IN; baton put IN inward")
    as_owner(far, f"baton user create mover password={PASSWORD}; baton grant connect --user mover")
    add_user(near, "porter", "receive queue OUT")

    url = f"amqps://localhost:{far.port}"
    transport = Transport(near, url=url, user="mover", password="wrong", local_user="porter")
    define(near, "queue", "OUT", export="T")
    define(near, "queue", "IN", import_="T")
    near.put("OUT", ["outward"])
    transport.expect_problem("2393")
    transport.alter(url=f"{url}?ca={tls}/ca.pem")
    transport.expect_problem("2035")
    transport.alter(password=PASSWORD)
    transport.expect_problem("2035 OUT", "at the far broker", "importing queue IN (2035")
    shown = as_owner(near, "baton transport show T")
    assert "exporting queue OUT" in shown
    assert PASSWORD not in shown + near.log

    as_owner(far, "baton grant send --queue OUT --user mover")
    as_owner(far, "baton grant receive --queue IN --user mover")
    near.expect("OUT", depth=0)
    assert as_owner(far, "baton get OUT").strip() == "outward"
    transport.expect_problem("2035 IN: importing queue IN")
    grant(near, "porter", "send queue IN")
    assert take(near, "IN", 1) == ["inward"]
    transport.expect_well()
