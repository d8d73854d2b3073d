"""Every outcome and settle mode."""

import pytest
from proton import Condition, Link

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.links import bodies, counted


@pytest.fixture
def receiver(broker, client):
    broker.put("Q", ["first", "second"])
    return client.receiver("Q")


def test_accepted_consumes(broker, receiver):
    receiver.get().accept()
    broker.expect("Q", depth=1, held=0, dequeued=1)
    assert counted(receiver.drain()) == [("second", 0)]


def test_released_returns_the_message_unchanged(receiver):
    receiver.get().release()
    assert counted(receiver.drain()) == [("first", 0), ("second", 0)]


@pytest.mark.parametrize(("failed", "count"), [(False, 0), (True, 1)])
def test_modified_counts_only_a_failed_delivery(receiver, failed, count):
    receiver.get().modify(failed=failed)
    assert counted(receiver.drain()) == [("first", count), ("second", 0)]


def test_undeliverable_here_leaves_the_message_for_other_links(client, receiver):
    receiver.get().modify(undeliverable_here=True)
    assert bodies(receiver.drain()) == ["second"]
    assert counted(client.receiver("Q").drain()) == [("first", 0)]


def test_rejected_dead_letters_with_the_consumers_words(broker, receiver):
    receiver.get().reject(Condition("app:invalid", "no such customer"))

    dead_letter = broker.connect().receiver(DEAD_LETTER_QUEUE).get()

    assert (dead_letter.body, dead_letter.count) == ("first", 0)
    properties = dead_letter.message.properties
    assert properties["BATON_DLQ_REASON"] == "65536 REJECTED"
    assert properties["BATON_DLQ_SOURCE"] == "Q"
    assert "no such customer" in properties["BATON_DLQ_DETAIL"]


def test_a_backout_queue_takes_the_place_of_the_dead_letter_queue(broker, receiver):
    broker.create("BACKOUT")
    broker.alter("Q", backout_threshold=1, backout_queue="BACKOUT")
    receiver.get().modify(failed=True)
    receiver.get().reject()

    broker.expect("Q", depth=0, dead_lettered=2)
    assert counted(broker.browse("BACKOUT")) == [("first", 0), ("second", 0)]
    assert broker.depth(DEAD_LETTER_QUEUE) == 0


def test_a_lost_connection_counts_as_a_backout(broker, client, receiver):
    broker.alter("Q", backout_threshold=1)
    receiver.get()
    client.vanish()
    broker.expect("Q", depth=1, dead_lettered=1)


@pytest.mark.parametrize("closed", ["receiver", "client"])
def test_an_orderly_close_flags_the_message_but_is_no_backout(request, broker, receiver, closed):
    broker.alter("Q", backout_threshold=1)
    receiver.get()
    request.getfixturevalue(closed).close()

    broker.expect("Q", held=0)
    assert counted(broker.consume("Q")) == [("first", 1), ("second", 0)]


def test_the_broker_settles_second_once_the_outcome_is_durable(broker, client):
    def settle_second(link):
        link.rcv_settle_mode = Link.RCV_SECOND

    broker.put("Q", ["first", "second"])
    receiver = client.receiver("Q", settle_second)
    assert receiver.link.remote_rcv_settle_mode == Link.RCV_SECOND
    received = receiver.get()
    assert not received.delivery.settled

    received.accept(settle=False)
    client.wait(lambda: received.delivery.settled, "the settlement")
    broker.crash_and_restart()

    assert bodies(broker.browse("Q")) == ["second"]


def test_the_answer_to_a_detach_follows_durable_outcomes(broker, receiver):
    receiver.get().accept()
    receiver.close()
    broker.crash_and_restart()
    assert bodies(broker.browse("Q")) == ["second"]


def test_a_presettled_consumer_consumes_by_receiving(broker, client):
    def at_most_once(link):
        link.snd_settle_mode = Link.SND_SETTLED

    broker.put("Q", ["first", "second"])
    receiver = client.receiver("Q", at_most_once)
    assert receiver.link.remote_snd_settle_mode == Link.SND_SETTLED
    assert receiver.get().delivery.settled
    client.vanish()

    broker.expect("Q", input_handles=0, depth=1)
    assert bodies(broker.browse("Q")) == ["second"]


@pytest.mark.parametrize(
    ("mode", "settled"),
    [
        (Link.SND_UNSETTLED, [False, False, False]),
        (Link.SND_SETTLED, [True, True, True]),
        (Link.SND_MIXED, [True, False, True]),
    ],
    ids=["unsettled", "settled", "mixed"],
)
def test_producers_may_use_any_settle_mode(broker, client, mode, settled):
    sender = client.sender("Q", settle_mode=mode)
    assert sender.link.remote_snd_settle_mode == mode
    for number, presettle in enumerate(settled):
        if presettle:
            sender.start(number, settled=True)
        else:
            sender.send(number)

    assert bodies(broker.connect().receiver("Q").take(3)) == [0, 1, 2]


def test_refusing_a_settled_transfer_closes_its_link(broker, client):
    broker.create("Q", max_depth=1)
    sender = client.sender("Q", settle_mode=Link.SND_SETTLED)
    sender.start("fits", settled=True)
    sender.start("does not fit", settled=True)

    with refused(2053, "amqp:resource-limit-exceeded", about="Q"):
        sender.wait_for_detach()
    assert bodies(client.receiver("Q").drain()) == ["fits"]
