"""Cases that other brokers have got wrong. Others are with the tests of their subject."""

import time

import pytest
from proton import Message

from harness.broker import DEAD_LETTER_QUEUE, Broker
from harness.errors import refused
from harness.links import bodies, counted


def reasons(dead_letters):
    return [each.message.properties["BATON_DLQ_REASON"] for each in dead_letters]


def test_p01_batches_that_keep_rolling_back_stay_in_order(broker, client):
    broker.create("Q", backout_threshold=3)
    broker.put("Q", range(1, 1001))
    receiver = client.receiver("Q")

    for first in (1, 201):
        for attempt in range(3):
            transaction = client.transaction()
            batch = receiver.take(200)
            assert counted(batch) == [(number, attempt) for number in range(first, first + 200)]
            for each in batch:
                each.accept(transaction)
            transaction.rollback()
        assert bodies(broker.browse(DEAD_LETTER_QUEUE)) == list(range(1, first + 200))

    assert counted(receiver.drain()) == [(number, 0) for number in range(401, 1001)]


def test_p02_rollback_and_release_restore_the_order(broker, client):
    broker.put("Q", range(10))
    receiver = client.receiver("Q")
    prefetched = receiver.take(10)
    transaction = client.transaction()
    for each in prefetched[:2]:
        each.accept(transaction)
    transaction.rollback()
    for each in prefetched[2:]:
        each.release()

    assert counted(receiver.drain()) == [(0, 1), (1, 1)] + [(n, 0) for n in range(2, 10)]


def test_p03_a_refused_put_fails_the_commit(broker, client):
    broker.create("FULL", max_depth=1)
    broker.put("FULL", ["earlier"])
    transaction = client.transaction()
    client.sender("ROOMY").send("fits", transaction)
    with refused(2053):
        client.sender("FULL").send("does not fit", transaction)

    with refused(2003, "amqp:transaction:rollback"):
        transaction.commit()

    assert bodies(broker.browse("ROOMY")) == []
    assert bodies(broker.browse("FULL")) == ["earlier"]


def test_p04_undeliverable_here_and_rejected(broker, client):
    broker.put("Q", [1, 2, 3])
    receiver = client.receiver("Q")
    first, second = receiver.take(2)
    first.modify(failed=True, undeliverable_here=True)
    second.reject()

    assert bodies(receiver.drain()) == [3]
    assert counted(broker.consume("Q")) == [(1, 1)]
    dead_letters = broker.browse(DEAD_LETTER_QUEUE)
    assert bodies(dead_letters) == [2]
    assert reasons(dead_letters) == ["65536 REJECTED"]


@pytest.mark.parametrize("restart", [Broker.restart, Broker.crash_and_restart])
def test_p05_the_backout_count_survives_a_restart(broker, restart):
    def fail(expected_counts):
        with broker.connect() as client:
            receiver = client.receiver("Q")
            for count in expected_counts:
                received = receiver.get()
                assert received.count == count
                received.modify(failed=True)

    broker.create("Q", backout_threshold=5)
    broker.put("Q", ["poison"])
    fail([0, 1, 2])
    restart(broker)
    fail([3, 4])

    assert broker.depth("Q") == 0
    assert bodies(broker.browse(DEAD_LETTER_QUEUE)) == ["poison"]


def test_p06_a_message_that_kills_its_consumers_leaves_circulation(broker):
    broker.create("Q", backout_threshold=3)
    broker.put("Q", ["poison"])
    for count in range(3):
        consumer = broker.connect()
        assert consumer.receiver("Q").get().count == count
        consumer.vanish()

    broker.expect("Q", depth=0, dead_lettered=1)
    assert reasons(broker.browse(DEAD_LETTER_QUEUE)) == ["2362 MQRC_BACKOUT_THRESHOLD_REACHED"]


def test_p07_nothing_vanishes_when_prefetch_reaches_the_threshold(broker):
    broker.create("Q", backout_threshold=10)
    broker.put("Q", range(300))
    accepted = []
    for _ in range(20):
        consumer = broker.connect()
        receiver = consumer.receiver("Q")
        receiver.grant(100)
        first = receiver.next()
        first.accept(settle=False)
        consumer.wait(lambda delivery=first.delivery: delivery.settled, "the settlement")
        accepted.append(first.body)
        consumer.vanish()
        broker.expect("Q", held=0)

    dead_letters = broker.browse(DEAD_LETTER_QUEUE)
    assert set(reasons(dead_letters)) == {"2362 MQRC_BACKOUT_THRESHOLD_REACHED"}
    assert sorted(accepted + bodies(dead_letters) + bodies(broker.browse("Q"))) == list(range(300))


def test_p12_a_message_behind_the_head_expires_with_no_consumer(broker):
    broker.create("EXPIRED")
    broker.create("Q", expiry_queue="EXPIRED")
    with broker.connect() as client:
        sent_at = time.monotonic()
        client.sender("Q").send_all(["lasting", Message(body="brief", durable=True, ttl=1)])
        client.receiver("Q").get().accept()

    # Watching only the other queue gives the broker no reason to look at this one.
    expired = broker.connect().receiver("EXPIRED").get()

    assert 0.95 <= time.monotonic() - sent_at < 3
    assert expired.body == "brief"
    assert reasons([expired]) == ["258 EXPIRED"]
    broker.expect("Q", depth=0, expired=1)


def test_p13_lifetimes_run_on_while_the_broker_is_down(broker):
    lifetime_seconds = 2
    # One expiry queue comes before its source, by name and by creation, and one after.
    broker.create("A.EXPIRED")
    broker.create("M1", expiry_queue="A.EXPIRED")
    broker.create("M2")
    broker.create("Z.EXPIRED")
    broker.alter("M2", expiry_queue="Z.EXPIRED")
    for queue in ("M1", "M2"):
        broker.put(queue, [Message(body=n, durable=True, ttl=lifetime_seconds) for n in range(20)])
    assert broker.depth("M1") == 20

    broker.stop()
    time.sleep(lifetime_seconds)
    broker.start()

    assert broker.consume("M1") + broker.consume("M2") == []
    for queue in ("A.EXPIRED", "Z.EXPIRED"):
        broker.expect(queue, depth=20)
    broker.crash_and_restart()
    for queue in ("A.EXPIRED", "Z.EXPIRED"):
        assert sorted(bodies(broker.browse(queue))) == list(range(20))


def test_p14_a_new_urgent_message_passes_recovered_ones(broker):
    broker.put("Q", [Message(body=number, durable=True, priority=0) for number in range(50)])
    broker.restart()
    broker.put("Q", [Message(body="urgent", durable=True, priority=9)])

    assert bodies(broker.consume("Q")) == ["urgent", *range(50)]
