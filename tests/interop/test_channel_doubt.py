"""A channel's messages in doubt, and ends that were replaced or restored."""

import pytest

from harness.channel_pair import IN_DOUBT, SEQUENCE_MISMATCH, Pair, save
from harness.links import bodies
from harness.relay import BACK, OUTWARD
from harness.sites import arrivals


@pytest.mark.parametrize("lost", [OUTWARD, BACK], ids=["messages lost", "confirmations lost"])
def test_doubt_settles_itself_even_after_both_ends_crash(pair, lost):
    pair.carry([0, 1])
    pair.put_in_doubt([2, 3, 4], lost)
    pair.receiver.expect(sequence=5 if lost == BACK else 2)
    pair.wire.cut()
    pair.a.crash_and_restart()
    pair.b.crash_and_restart()
    pair.sender.expect(in_doubt=3, sequence=2, backlog=3)
    assert pair.sender.refusal("delete") == IN_DOUBT
    assert pair.sender.refusal("reset") == IN_DOUBT

    pair.wire.mend()
    pair.carry([5])
    pair.sender.expect(in_doubt=0, sequence=6)
    assert bodies(pair.b.consume("Q")) == list(range(6))


def test_no_more_than_the_window_is_in_doubt(sites):
    pair = Pair(sites, window=3)
    pair.put_in_doubt([0, 1, 2], BACK)
    pair.a.put("Q", range(3, 10))
    pair.sender.expect(backlog=10, in_doubt=3)
    pair.receiver.expect(sequence=3)
    pair.wire.mend()
    assert bodies(arrivals(pair.b, "Q", 10)) == list(range(10))


@pytest.mark.parametrize(("lost", "action"), [(BACK, "commit"), (OUTWARD, "backout")])
def test_an_operator_resolves_doubt_when_the_receiver_is_gone(pair, lost, action):
    pair.carry([0])
    pair.put_in_doubt([1, 2], lost)
    pair.receiver.expect(sequence=3 if lost == BACK else 1)
    assert pair.sender.refusal("resolve", action=action) == 2042
    pair.wire.cut()
    pair.a.put("Q", [3])
    pair.replace_receiver()
    pair.wire.mend()
    pair.sender.expect(state="stopped", code=IN_DOUBT, in_doubt=2, backlog=3)

    pair.sender.ask("resolve", action=action)
    pair.a.crash_and_restart()
    pair.sender.expect(state="stopped", in_doubt=0, backlog=1 if action == "commit" else 3)
    pair.sender.ask("reset")
    pair.sender.ask("start")
    assert bodies(arrivals(pair.b, "Q", 4)) == [0, 1, 2, 3]


def test_a_mistaken_backout_repeats_nothing_at_the_same_receiver(pair):
    pair.put_in_doubt([0, 1], BACK)
    pair.receiver.expect(sequence=2)
    pair.sender.ask("stop")
    pair.sender.ask("resolve", action="backout")
    pair.wire.mend()
    pair.sender.ask("start")
    pair.carry([2])
    assert bodies(pair.b.consume("Q")) == [0, 1, 2]


def test_a_replaced_receiver_stops_the_sender_until_it_is_reset(pair):
    pair.carry([0, 1])
    pair.replace_receiver()
    pair.sender.expect(state="stopped", code=SEQUENCE_MISMATCH)
    pair.a.put("Q", [2])
    pair.sender.ask("start")
    pair.sender.expect(state="stopped", code=SEQUENCE_MISMATCH, backlog=1)

    pair.sender.ask("reset", sequence=100)
    pair.sender.ask("start")
    assert bodies(arrivals(pair.b, "Q", 3)) == [0, 1, 2]
    for end in (pair.sender, pair.receiver):
        end.expect(state="running", sequence=100, code=None)


def test_a_sender_that_was_put_back_from_a_copy_loses_and_repeats_nothing(pair):
    pair.sender.ask("stop")
    pair.a.put("Q", ["saved"])
    restore = save(pair.a, "copy")
    pair.sender.ask("start")
    pair.carry(["since"])
    restore()
    pair.a.put("Q", ["after"])
    pair.sender.ask("start")
    assert bodies(arrivals(pair.b, "Q", 3)) == ["saved", "since", "after"]


def test_a_reset_at_the_receiver_does_not_stop_a_healthy_sender(pair):
    pair.carry([0, 1])
    pair.receiver.ask("reset")
    pair.carry([2])
    pair.sender.expect(state="running", sequence=3)


@pytest.mark.parametrize(("end", "way"), [("a", "backup"), ("b", "backup"), ("b", "copy")])
def test_a_restored_end_stops_the_sender_until_it_is_reset(pair, end, way):
    pair.carry(["saved"])
    restore = save(getattr(pair, end), way)
    getattr(pair, end).restart()
    pair.carry(["since"])
    pair.wire.cut()
    restore()
    pair.a.put("Q", ["after"])
    pair.wire.mend()
    pair.sender.expect(state="stopped", code=SEQUENCE_MISMATCH, backlog=1)

    pair.sender.ask("reset")
    pair.sender.ask("start")
    pair.sender.expect(state="running", backlog=0)
    kept = ["saved", "since"] if end == "a" else ["saved"]
    assert bodies(pair.b.consume("Q")) == [*kept, "after"]
