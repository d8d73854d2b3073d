"""Sender and receiver channels through failures, and what their operators do about those."""

import shutil
import time

import pytest
from proton import Message

from harness.access import run_as_owner
from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.gateways import Gateway, channel, refusal, remote_queue
from harness.links import bodies, counted
from harness.relay import BACK, OUTWARD
from harness.sites import accept, arrivals, dead_letters
from harness.waiting import wait_until
from test_reports import asking

SEQUENCE_MISMATCH, IN_DOUBT, UNDELIVERABLE = 65540, 65541, 65542
START_OF_2025 = 1_735_689_600


class Pair:
    """A channel from A to B by way of a relay, and A's remote queue Q."""

    def __init__(self, sites, **attributes):
        self.a, self.b = sites.start("AB")
        self.wire = sites.relay(self.b)
        self.b.create("Q")
        self.sender, self.receiver = channel(self.a, self.b, url=self.wire.url, **attributes)
        remote_queue(self.a, "Q", "B")

    def carry(self, contents):
        self.a.put("Q", contents)
        self.sender.expect(backlog=0)

    def put_in_doubt(self, contents, lost):
        self.sender.expect(state="running")
        self.wire.lose(lost)
        self.a.put("Q", contents)
        self.sender.expect(in_doubt=len(contents))

    def replace_receiver(self):
        self.receiver.ask("delete")
        self.receiver.create(type="receiver")


@pytest.fixture
def pair(sites):
    return Pair(sites)


def test_both_ends_count_what_was_carried_and_keep_the_number_through_a_crash(pair):
    pair.carry(range(300))
    pair.sender.expect(state="running", partner="B", sequence=300, sent=300, in_doubt=0, code=None)
    status = pair.receiver.expect(state="running", partner="A", sequence=300, received=300)
    assert 1 <= status["batches"] <= 300

    pair.a.kill()
    pair.receiver.expect(state="inactive", partner=None)
    pair.b.crash_and_restart()
    pair.a.start()
    pair.carry([300])
    for end in (pair.sender, pair.receiver):
        end.expect(state="running", sequence=301)
    assert bodies(pair.b.consume("Q")) == list(range(301))


def test_compression_shrinks_the_wire(pair):
    orders = [f"<order number='{n}'>{'<item>anvil</item>' * 50}</order>" for n in range(100)]
    orders.append("".join(orders) * 4)

    def bytes_on_the_wire():
        before = pair.wire.carried[OUTWARD]
        pair.carry(orders)
        intact = bodies(pair.b.consume("Q")) == orders
        assert intact
        return pair.wire.carried[OUTWARD] - before

    plain = bytes_on_the_wire()
    pair.sender.alter(compression=True)
    assert plain > sum(map(len, orders)) > 10 * bytes_on_the_wire()


def test_a_backlog_shows_where_it_is_going_and_leaves_by_priority(pair):
    pair.sender.ask("stop")
    pair.a.put("Q", ["usual", Message(body="urgent", priority=9), Message(body="stale", ttl=0.01)])
    pair.a.expect("B", depth=2, expired=1)
    waiting = [(it.body, it.message.properties["BATON_XMIT_TO"]) for it in pair.a.browse("B")]
    assert waiting == [("urgent", "queue://B/Q"), ("usual", "queue://B/Q")]

    receiver = pair.b.connect().receiver("Q")
    receiver.grant(2)
    pair.sender.ask("start")
    received = [receiver.next(), receiver.next()]
    assert counted(received) == [("urgent", 0), ("usual", 0)]
    assert not any(it.message.properties for it in received)


def test_time_on_the_transmission_queue_counts_against_expiry(pair):
    pair.sender.ask("stop")
    pair.a.put("Q", [Message(body="waits", ttl=600), Message(body="clock", ttl=0.2)])
    pair.a.expect("B", expired=1)
    pair.sender.ask("start")
    [received] = arrivals(pair.b, "Q", 1)
    assert 500 < received.message.ttl <= 599.8


def test_a_full_transmission_queue_refuses_the_producer(pair):
    pair.sender.ask("stop")
    pair.a.alter("B", max_depth=1)
    with refused(2053, about="B"):
        pair.a.put("Q", ["fits", "does not"])


def test_a_prepared_put_is_sent_at_its_commit_after_a_crash(pair):
    def xa(client, operation, xid, unit=None):
        client.sender("$xa").send(Message(properties={"operation": operation, "xid": xid}), unit)

    long = "x" * 600_000
    with pair.a.connect() as client:
        for xid, contents in (("1:01:01", ["prepared", long]), ("1:02:01", ["rolled back"])):
            unit = client.transaction()
            xa(client, "start", xid, unit)
            client.sender("Q").send_all(contents, unit)
            unit.commit()
            xa(client, "prepare", xid)
        client.sender("Q").send("uncommitted", client.transaction())
        pair.carry(["before"])
    pair.a.crash_and_restart()
    pair.carry(["meanwhile"])
    with pair.a.connect() as client:
        xa(client, "rollback", "1:02:01")
        xa(client, "commit", "1:01:01")
    intact = bodies(arrivals(pair.b, "Q", 4)) == ["before", "meanwhile", "prepared", long]
    assert intact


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


def save(broker, way):
    """Returns what takes the broker back to this moment."""
    saved = broker.data.with_suffix(".saved")
    if way == "backup":
        run_as_owner(broker, f'"$BINARY" backup {saved} --url {broker.url}', check=True)
    else:
        broker.stop()
        shutil.copytree(broker.data, saved)
        broker.start()

    def restore():
        epoch = broker.admin("status")["epoch"]
        broker.kill()
        # The tests start brokers more often than once a second.
        wait_until(lambda: time.time() - START_OF_2025 > epoch + 1, "the clock to pass the epoch")
        shutil.rmtree(broker.data)
        if way == "backup":
            run_as_owner(broker, f'"$BINARY" restore {saved} --data "$DATA"', check=True)
        else:
            saved.rename(broker.data)
        broker.start()

    return restore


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


def test_no_put_can_block_a_channel(pair):
    pair.a.put("Q", [asking("COA", reply_to="R?x")])
    pair.a.admin("manager_alter", attributes={"default_xmit_queue": "B"})
    for address in (f"queue://B/{'$' * 1100}Q", f"queue://{'M' * 1100}/Q"):
        with refused(2152):
            pair.a.put(address, ["too long"])
    pair.carry(["next"])
    assert bodies(pair.b.consume("Q")) == ["body", "next"]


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


def test_bridges_to_each_others_queues_make_no_loop(pair):
    pair.a.create("HOME")
    channel(pair.b, pair.a)
    remote_queue(pair.b, "HOME", "A")
    pair.a.admin("bridge_create", source="queue:HOME", target="queue:Q")
    pair.b.admin("bridge_create", source="queue:Q", target="queue:HOME")
    pair.a.put("HOME", ["once"])
    assert bodies(arrivals(pair.b, "Q", 1)) == ["once"]
    pair.b.put("HOME", ["last"])
    assert bodies(arrivals(pair.a, "HOME", 2)) == ["once", "last"]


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


def test_a_full_queue_is_waited_for_and_keeps_its_order(sites):
    pair = Pair(sites, message_retry="1h")
    pair.b.alter("Q", max_depth=2)
    pair.a.put("Q", range(5))
    pair.sender.expect(code=2053, backlog=3)
    receiver = pair.b.connect().receiver("Q")
    assert [accept(receiver, 1)[0].body for _ in range(5)] == list(range(5))
    assert pair.b.depth(DEAD_LETTER_QUEUE) == 0


def test_what_cannot_be_delivered_is_dead_lettered_and_the_rest_goes_on(pair):
    pair.b.create("FULL", max_depth=1)
    pair.b.create("SHUT", put="disabled")
    pair.b.create("SHORT", max_length=300_000)
    long = "x" * 900_000
    pair.a.put("queue://B/FULL", ["fits", "over", "also over"])
    pair.a.put("queue://B/SHUT", ["shut out"])
    pair.a.put("queue://B/SHORT", [long])
    pair.carry(["goes on"])

    pair.receiver.expect(dead_lettered=4, sequence=6)
    pair.b.crash_and_restart()
    assert "from A" in pair.b.browse(DEAD_LETTER_QUEUE)[0].message.properties["BATON_DLQ_DETAIL"]
    *short, (body, *why) = dead_letters(pair.b, 4)
    assert short == [
        ("over", 2053, "FULL"),
        ("also over", 2053, "FULL"),
        ("shut out", 2051, "SHUT"),
    ]
    assert (body == long, why) == (True, [2030, "SHORT"])
    assert bodies(pair.b.consume("FULL") + pair.b.consume("Q")) == ["fits", "goes on"]


def test_a_queue_that_fills_again_later_is_waited_for_again(sites):
    pair = Pair(sites, message_retry="400ms")
    pair.b.alter("Q", max_depth=1)
    pair.carry(["fits", "over"])
    assert dead_letters(pair.b, 1) == [("over", 2053, "Q")]
    pair.b.consume("Q")
    calls = pair.wire.calls
    pair.carry(["fits", "over again"])
    assert pair.wire.calls > calls + 1


@pytest.mark.parametrize("hindrance", ["dead_letters is off", DEAD_LETTER_QUEUE])
def test_without_a_dead_letter_queue_the_channel_stops_and_says_why(pair, hindrance):
    if hindrance == DEAD_LETTER_QUEUE:
        pair.b.alter(DEAD_LETTER_QUEUE, put="disabled")
    else:
        pair.receiver.alter(dead_letters=False)
    pair.b.alter("Q", max_length=100)
    sent = ["first", "x" * 200, "behind it"]
    pair.a.put("Q", sent)
    pair.sender.expect(state="stopped")
    pair.a.await_log("channel A.B has stopped")
    pair.a.crash_and_restart()

    problem = pair.sender.expect(state="stopped", code=UNDELIVERABLE, backlog=2)["problem"]
    assert problem["object"] == "queue://B/Q"
    assert "2030" in problem["cause"]
    assert hindrance in problem["cause"]
    pair.b.alter("Q", max_length=1000)
    pair.sender.ask("start")
    assert bodies(arrivals(pair.b, "Q", 3)) == sent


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


def test_mistakes_in_definitions_are_refused(pair):
    def creating(name, **attributes):
        return Gateway(pair.a, "channel", name).refusal("create", attributes=attributes)

    url = pair.wire.url
    assert creating("A.B", type="receiver") == 2100
    assert creating("DEFAULT", type="receiver") == 2100
    assert creating("TWIN", type="sender", url=url, xmit_queue="B") == 2042
    assert creating("NEW", type="sender", url=url) == 2046
    assert creating("NEW", type="receiver", url=url) == 2046
    assert creating("N@W", type="receiver") == 2152
    assert pair.sender.refusal("alter", attributes={"url": "amqp://127.0.0.1:port"}) == 2046
    assert pair.sender.refusal("alter", attributes={"type": "receiver"}) == 2046
    assert pair.sender.refusal("reset", sequence=0) == 2046
    pair.sender.expect(state="running")
    assert refusal(pair.a, "queue_delete", name="B") == 2042
    with refused(2042):
        pair.a.connect().receiver("B")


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


def test_load_is_spread_over_those_that_are_up_but_a_group_stays_together(sites):
    a, b, c = sites.start("ABC")
    to_b, to_c = channel(a, b)[0], channel(a, c)[0]
    remote_queue(a, "WORK", "B,C")

    def spread(contents):
        a.put("WORK", contents)
        for sender in (to_b, to_c):
            sender.expect(backlog=0)
        return [bodies(it.consume("WORK")) for it in (b, c)]

    for sender in (to_b, to_c):
        sender.expect(state="running")
    assert sorted(spread(range(10))) == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
    groups = [f"group {n}" for n in range(16)]
    shares = spread(Message(body=it, group_id=it) for it in groups for _ in range(3))
    assert all(shares)
    assert {share.count(it) for share in shares for it in groups} == {0, 3}

    c.kill()
    to_c.expect(state="retrying")
    a.put("WORK", [*range(6), Message(body="stays", group_id=shares[1][0], durable=True)])
    assert bodies(arrivals(b, "WORK", 6)) == list(range(6))
    c.start()
    assert bodies(arrivals(c, "WORK", 1)) == ["stays"]
