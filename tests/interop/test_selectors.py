"""Selectors on consumers, browsers and subscriptions."""

import uuid

import pytest
from proton import Described, Message, byte, float32, int32, short, ubyte, uint, ulong, ushort

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.links import bodies, counted
from harness.raw_peer import encode
from harness.sources import consumed, select, subscribe

UUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
WITHOUT_PROPERTIES = encode(Described(ulong(0x77), "bare"))


def having(body, **properties):
    return Message(body=body, durable=True, properties=properties)


def numbered(count):
    return [having(number, n=number) for number in range(count)]


def expect_selections(client, messages, expected):
    """Asserts that each selector picks these bodies, both in a browser and in a subscription."""
    subscribers = {text: subscribe(client, "T", selector=text) for text in expected}
    for address in ("queue://Q", "topic://T"):
        client.sender(address).send_all(messages)

    browsers = {text: select(client, "Q", text, browse=True) for text in expected}
    assert {text: bodies(each.drain()) for text, each in browsers.items()} == expected
    assert {text: consumed(each) for text, each in subscribers.items()} == expected


def test_p11_ids_and_groups_are_what_a_jms_consumer_would_read(client):
    messages = [
        Message(body="text", correlation_id="order-1", group_id="A", user_id=b"ada"),
        Message(body="uuid", correlation_id=UUID, id=UUID, group_id="B", group_sequence=2),
        Message(body="ulong", correlation_id=ulong(7), id="plain"),
        Message(body="binary", correlation_id=b"\x0a\xff", id="ID:AMQP_ULONG:7"),
        WITHOUT_PROPERTIES,
    ]
    expected = {
        "JMSCorrelationID = 'order-1'": ["text"],
        f"JMSCorrelationID = 'ID:AMQP_UUID:{UUID}'": ["uuid"],
        f"JMSCorrelationID = '{UUID}'": [],
        "JMSCorrelationID = 'ID:AMQP_ULONG:7'": ["ulong"],
        "JMSCorrelationID = 'ID:AMQP_BINARY:0AFF'": ["binary"],
        "JMSCorrelationID IS NULL": ["bare"],
        "JMSMessageID = 'ID:AMQP_NO_PREFIX:plain'": ["ulong"],
        "JMSMessageID = 'ID:AMQP_STRING:ID:AMQP_ULONG:7'": ["binary"],
        "JMSXGroupID = 'A'": ["text"],
        "JMSXGroupID <> 'A'": ["uuid"],
        "JMSXGroupID IS NULL": ["ulong", "binary", "bare"],
        "JMSXGroupSeq = 2": ["uuid"],
        "JMSXUserID = 'ada'": ["text"],
        "JMSXUserID IS NULL": ["uuid", "ulong", "binary", "bare"],
    }
    expect_selections(client, messages, expected)


def test_conditions_on_application_properties(client):
    messages = [
        having(1, region="EU", amount=100, rush=True),
        having(2, region="UK", amount=499.5, rush=False),
        having(3, region="U_S", amount="100"),
        having(4, **{"trace-id": "it's"}),
    ]
    expected = {
        "region IN ('EU', 'UK') AND amount BETWEEN 100 AND 500": [1, 2],
        "region NOT IN ('EU')": [2, 3],
        "region LIKE 'U%'": [2, 3],
        "region LIKE 'U!_%' ESCAPE '!'": [3],
        "amount = 100": [1],
        "amount * 2 - 1 > 900": [2],
        "amount / 0 = 1 OR amount IS NULL": [4],
        "not rush": [2],
        "\"trace-id\" = 'it''s'": [4],
        " ": [1, 2, 3, 4],
    }
    expect_selections(client, messages, expected)


def test_numbers_of_every_type_compare_by_value(client):
    kinds = [byte, short, int32, int, ubyte, ushort, uint, ulong, float32, float]
    messages = [having(kind.__name__, n=kind(7)) for kind in kinds]
    messages += [having("huge", n=ulong(2**64 - 1)), having("negative", n=byte(-1))]
    expected = {
        "n = 7": [kind.__name__ for kind in kinds],
        "n > 9223372036854775807": ["huge"],
        "n = -1": ["negative"],
    }
    expect_selections(client, messages, expected)


def test_a_consumer_takes_its_matches_and_leaves_the_rest_in_order(broker, client):
    waiting = select(broker.connect(), "Q", "n = 99")
    waiting.grant(1)
    broker.put("Q", numbered(6))

    assert consumed(select(client, "Q", "n = 1 OR n = 4")) == [1, 4]
    assert counted(client.receiver("Q").drain()) == [(0, 0), (2, 0), (3, 0), (5, 0)]
    broker.put("Q", [having("awaited", n=99)])
    assert waiting.next().body == "awaited"


def test_a_message_that_comes_back_is_looked_at_again(broker, client):
    broker.put("Q", numbered(3))
    retries = select(client, "Q", "JMSRedelivered AND JMSXDeliveryCount = 2")
    assert retries.drain() == []

    first, second = client.receiver("Q").take(2)
    first.release()
    second.modify(failed=True)

    assert counted(retries.drain()) == [(1, 1)]


def test_a_drain_finds_matches_deep_in_a_queue_on_disk(broker):
    broker.put("Q", [*numbered(2000), having("long" * 200_000, n=2000)])
    broker.restart()

    with broker.connect() as client:
        found = consumed(select(client, "Q", "n = 700 OR n >= 1999"))
    assert (found[:2], [len(body) for body in found[2:]]) == ([700, 1999], [800_000])
    broker.crash_and_restart()
    assert bodies(broker.browse("Q")) == [number for number in range(1999) if number != 700]


def test_dead_letters_are_selected_by_their_source(broker, client):
    for queue in ("A", "B"):
        broker.put(queue, [queue])
        client.receiver(queue).get().reject()

    assert consumed(select(client, DEAD_LETTER_QUEUE, "BATON_DLQ_SOURCE = 'B'")) == ["B"]


@pytest.mark.parametrize(
    "open_with",
    [
        lambda client, text: select(client, "Q", text),
        lambda client, text: select(client, "Q", text, browse=True),
        lambda client, text: subscribe(client, "Q", selector=text),
    ],
    ids=["consumer", "browser", "subscription"],
)
def test_a_bad_selector_is_refused_with_its_position(client, open_with):
    too_deep = "(" * 65 + "a" + ")" * 65
    for text, position in [("a != 1", 3), ("é = 'open", 5), ("a = 1 AND", 10), (too_deep, 66)]:
        with refused(2459, "amqp:invalid-field", about="Q") as caught:
            open_with(client, text)
        assert f"position {position}:" in caught.value.description


def test_a_bad_selector_does_not_replace_a_durable_subscription(broker, client):
    subscribe(client, "news", "kept", durable=True).detach()
    broker.put("topic://news", ["safe"])
    with refused(2459):
        subscribe(client, "news", "kept", durable=True, selector="a ==")
    client.links[-1].close()

    assert consumed(subscribe(client, "news", "kept", durable=True)) == ["safe"]
