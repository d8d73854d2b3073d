"""Topics, selectors, delays and client ids through Apache Qpid JMS."""

import uuid

from proton import Described, Message, ulong

from harness.links import bodies
from harness.raw_peer import encode


def test_plain_subscribers_wildcards_and_the_anonymous_relay(broker, run_check):
    run_check(broker, "wildcards")
    assert broker.subscriptions("topic") == []


def test_no_local(broker, run_check):
    run_check(broker, "noLocal")
    assert broker.subscriptions("name", "no_local", "depth") == [("kept", True, 0)]


def test_a_transacted_publication_and_its_rollback(broker, run_check):
    run_check(broker, "transactedPublish")
    assert broker.subscriptions("name", "depth") == [("kept", 0)]


def test_a_large_publication(broker, run_check):
    run_check(broker, "largePublication")
    assert broker.subscriptions("name", "depth") == [("kept", 0)]


def test_p20_a_deleted_temporary_topic_is_gone(broker, run_check):
    run_check(broker, "temporaryTopic")
    assert (broker.subscriptions("topic"), broker.admin("topic_list")) == ([], [])


def test_without_dev_only_created_topics_are_usable(start_broker, run_check):
    broker = start_broker(dev=False)
    broker.admin("topic_create", name="prices.>")
    run_check(broker, "createdTopics")
    assert [topic["name"] for topic in broker.admin("topic_list")] == ["prices.>"]


def test_a_duplicate_client_id_is_invalid(broker, run_check):
    run_check(broker, "duplicateClientId")
    broker.expect("Q", depth=2)


def test_shared_subscriptions_with_and_without_a_client_id(broker, run_check):
    run_check(broker, "sharedSubscriptions")
    assert set(broker.subscriptions("client_id", "name", "durable", "shared", "depth")) == {
        ("app", "team", True, True, 0),
        (None, "team", True, True, 0),
    }


def test_durable_subscriptions_and_their_messages_survive_a_crash(broker, run_check):
    run_check(broker, "leaveDurables")
    broker.crash_and_restart()
    broker.put("topic://news", ["after"])
    run_check(broker, "resumeDurables")
    assert broker.subscriptions("depth") == [(0,)] * 3


def test_unsubscribe(broker, run_check):
    run_check(broker, "unsubscribe")
    assert broker.subscriptions("name") == []


def test_a_changed_durable_subscription_is_replaced(broker, run_check):
    run_check(broker, "replaceDurable")
    assert broker.subscriptions("topic", "selector", "no_local") == [("sport", "TRUE", True)]


def test_p19_a_replacement_is_still_shared_and_durable(broker, run_check):
    run_check(broker, "replaceSharedDurable")
    assert broker.subscriptions("selector", "shared", "durable") == [("JMSType = 'b'", True, True)]


def test_selectors_on_consumers_browsers_and_subscriptions(broker, run_check):
    run_check(broker, "selectors")
    assert bodies(broker.browse("Q")) == ["0", "1", "4"]


def test_p11_selectors_see_what_the_getters_return(broker, run_check):
    ids = ["plain", "ID:jms", "ID:AMQP_UUID:text", uuid.UUID(int=0xABC), ulong(7), b"\x0a\xff"]
    messages = [Message(body=f"id {n}", id=each, correlation_id=each) for n, each in enumerate(ids)]
    messages += [
        Message(body="group", group_id="A", group_sequence=3, user_id="zoë".encode()),
        Message(body="late in its group", group_id="B", group_sequence=2**32 - 1),
        Message(body="headers", subject="order", priority=200, durable=True, creation_time=1000),
        encode(Described(ulong(0x77), "no sections")),
    ]
    broker.put("Q", messages)
    run_check(broker, "selectByHeaders")
    broker.expect("Q", depth=len(messages) + 2, dequeued=0)


def test_a_bad_selector_is_refused_with_its_position(broker, run_check):
    run_check(broker, "badSelector")
    assert broker.subscriptions("name") == []


def test_delivery_delay(broker, run_check):
    run_check(broker, "deliveryDelay")
    assert (broker.depth("Q"), broker.browse("Q")) == (1, [])
