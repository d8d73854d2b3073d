"""How a channel dials, retries and notices silence, and who may connect to it."""

from harness.channel_pair import (
    SEQUENCE_MISMATCH,
    Pair,
)
from harness.gateways import Gateway
from harness.links import bodies
from harness.relay import BACK, OUTWARD
from harness.sites import arrivals
from harness.waiting import wait_until


def test_retries_run_out_while_no_message_gets_through(sites):
    pair = Pair(sites, message_retry="1h", short_retries=3, long_retries=0)
    pair.b.alter("Q", put="disabled")
    pair.a.put("Q", ["kept"])
    pair.sender.expect(state="stopped", code=2051, backlog=1)


def test_a_client_with_the_senders_name_does_not_keep_it_out(pair):
    pair.sender.ask("stop")
    pair.receiver.expect(state="inactive")
    with pair.b.connect(name="A", capabilities=["sole-connection-for-container"]):
        pair.sender.ask("start")
        pair.carry(["through"])


def test_retries_are_short_then_long_and_then_it_stops(pair):
    pair.sender.ask("stop")
    pair.wire.cut()
    pair.sender.alter(short_retries=3, long_retries=2, long_interval="200ms")
    calls, started = pair.wire.calls, pair.sender.ask("start")["since"]
    pair.a.put("Q", ["kept"])
    stopped = pair.sender.expect(state="stopped", backlog=1)
    assert pair.wire.calls - calls == 1 + 3 + 2
    assert stopped["since"] - started >= 3 * 20 + 2 * 200
    assert stopped["problem"]["cause"]

    pair.wire.mend()
    pair.sender.ask("start")
    assert bodies(arrivals(pair.b, "Q", 1)) == ["kept"]


def test_a_start_ends_the_pause_before_a_retry(sites):
    pair = Pair(sites, short_interval="1h")
    pair.sender.expect(state="running")
    pair.wire.mend()
    pair.sender.expect(state="retrying")
    pair.sender.ask("start")
    pair.sender.expect(state="running", code=None)


def test_a_stopped_receiver_stays_so_through_a_restart_and_its_sender_keeps_trying(pair):
    pair.receiver.ask("stop")
    pair.a.put("Q", ["waits"])
    pair.b.crash_and_restart()
    pair.receiver.expect(state="stopped")
    pair.sender.expect(state="retrying", code=2537, backlog=1)
    pair.receiver.ask("start")
    assert bodies(arrivals(pair.b, "Q", 1)) == ["waits"]


def test_heartbeats_keep_an_idle_channel_up_and_both_ends_notice_silence(sites):
    pair = Pair(sites, heartbeat="500ms", short_interval="1h")
    pair.carry(["before"])
    for direction in (OUTWARD, BACK):
        for _ in range(2):
            before = pair.wire.carried[direction]
            wait_until(lambda: pair.wire.carried[direction] > before, "a heartbeat")  # noqa: B023
    pair.sender.expect(state="running")

    pair.wire.lose(OUTWARD, BACK)
    # Well before a client's 30 seconds are up.
    wait_until(lambda: pair.receiver.status()["state"] == "inactive", "the receiver", seconds=10)
    pair.sender.expect(state="retrying")
    assert pair.wire.calls == 1


def test_a_sender_dials_on_demand_and_hangs_up_when_idle(sites):
    pair = Pair(sites, disconnect_interval="150ms")
    pair.sender.expect(state="inactive")
    assert pair.wire.calls == 0
    for number in (1, 2):
        pair.carry([number])
        pair.sender.expect(state="inactive", code=None)
        pair.receiver.expect(state="inactive")
        assert pair.wire.calls == number

    pair.wire.cut()
    pair.a.put("Q", [3])
    pair.a.crash_and_restart()
    pair.wire.mend()
    assert bodies(arrivals(pair.b, "Q", 3)) == [1, 2, 3]


def test_a_ping_asks_the_far_end_and_disturbs_nothing(pair):
    since = pair.receiver.expect(state="running")["since"]
    answer = pair.sender.ask("ping")
    assert (answer["manager"], answer["round_trip_us"] > 0) == ("B", True)
    pair.receiver.expect(state="running", since=since, sequence=0)
    assert pair.receiver.refusal("ping") == 2046

    pair.sender.ask("stop")
    assert pair.sender.ask("ping")["manager"] == "B"
    pair.receiver.ask("stop")
    assert pair.sender.refusal("ping") == 2537
    pair.receiver.ask("delete")
    assert pair.sender.refusal("ping") == 2540
    pair.wire.cut()
    assert pair.sender.refusal("ping") in (2009, 2059, 2538)


def test_a_sender_says_what_is_missing_and_goes_on_once_that_is_there(sites):
    a, b = sites.start("AB")
    sender = Gateway(a, "channel", "LATE")
    sender.create(type="sender", url=b.url, xmit_queue="B", short_interval="20ms")
    sender.alter(short_retries=100_000)
    sender.expect(state="retrying", code=2196)
    a.create("B")
    sender.expect(state="retrying", code=2092)
    a.alter("B", usage="xmit")
    a.put("queue://B/Q", ["waits"])
    sender.expect(state="retrying", code=2540)
    Gateway(b, "channel", "LATE").create(type="receiver")
    assert bodies(arrivals(b, "Q", 1)) == ["waits"]


def test_a_second_sender_cannot_take_over_a_receiver(sites, pair):
    pair.carry(["from A"])
    [other] = sites.start("C")
    other.create("B", usage="xmit")
    other.put("queue://B/Q", ["from C"])
    intruder = Gateway(other, "channel", "A.B")
    intruder.create(type="sender", url=pair.b.url, xmit_queue="B")
    intruder.expect(state="stopped", code=SEQUENCE_MISMATCH, backlog=1)
    pair.carry(["again from A"])
    assert bodies(pair.b.consume("Q")) == ["from A", "again from A"]
