"""MQ's arrival, delivery, expiry and exception reports."""

import pytest

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.reports import FULL_DATA, NO_DATA, SOME_DATA, asking, feedback
from harness.sources import select


def test_arrival_and_delivery_are_reported_when_they_commit(broker, client):
    unit = client.transaction()
    client.sender("Q").send(asking("COA", "COD"), unit)
    assert broker.depth("REPORTS") == 0
    unit.commit()
    receiver = client.receiver("Q")
    for ending, reported in (("rollback", 1), ("commit", 2)):
        unit = client.transaction()
        receiver.get(unit)
        getattr(unit, ending)()
        assert broker.depth("REPORTS") == reported
    broker.crash_and_restart()

    reports = select(broker.connect(), "REPORTS", "JMSCorrelationID = 'ID:1'").drain()
    assert feedback(reports) == [259, 260]
    assert {(it.body, it.message.properties["JMS_IBM_MsgType"]) for it in reports} == {(None, 4)}
    assert len({it.message.id for it in reports} | {"ID:1"}) == 3


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("length", [300, 700_000], ids=["short", "chunked"])
def test_a_report_has_as_much_data_as_asked_even_on_a_temporary_queue(
    broker, client, durable, length
):
    replies, text = client.temporary_queue(), "abcdefg" * (length // 7)
    amounts = (NO_DATA, SOME_DATA, FULL_DATA)
    fields = {"body": text, "durable": durable, "reply_to": replies.address, "flags": 0xC0}
    broker.put("Q", [asking("COD", data=data, **fields) for data in amounts])
    broker.consume("Q")

    reports = replies.take(3)
    assert [it.body for it in reports] == [None, text[:100].encode(), text]
    assert [it.message.properties.get("own") for it in reports] == [None, None, 1]
    assert {(it.message.id, it.message.correlation_id) for it in reports} == {("ID:1", "theirs")}
    # What a temporary queue had must not turn up on a later queue.
    broker.crash_and_restart()
    for number in range(8):
        broker.create(f"NEW.{number}")
    broker.restart()
    assert broker.admin("status")["messages"] == 0


def test_expiry_and_exceptions_are_reported(broker, client):
    discard = 0x8000000
    broker.put("Q", [asking("Expiration", ttl=0.01)])
    broker.expect("Q", expired=1)
    broker.put("Q", [asking("Exception", "COD"), asking("Exception", flags=discard)])
    for each in client.receiver("Q").take(2):
        each.reject()
    broker.expect("Q", dead_lettered=1, discarded=1)

    assert len(broker.consume(DEAD_LETTER_QUEUE)) == 1
    assert feedback(broker.consume("REPORTS")) == [258, 65536, 65536]


def test_a_report_needs_a_queue_and_is_dead_lettered_if_that_refuses(broker, client):
    for reply_to in (None, "topic://news"):
        with refused(2027):
            client.sender("Q").send(asking("COA", reply_to=reply_to))
    broker.create("REPORTS", put="disabled")
    broker.put("Q", [asking("COA")])

    [dead] = broker.consume(DEAD_LETTER_QUEUE)
    assert feedback([dead]) == [259]
    assert dead.message.properties["BATON_DLQ_REASON"].startswith("2051")
