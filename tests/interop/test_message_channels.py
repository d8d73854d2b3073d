"""What sender and receiver channels carry, and what they do with what they cannot deliver."""

import pytest
from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.channel_pair import UNDELIVERABLE, Pair
from harness.errors import refused
from harness.gateways import Gateway, channel, refusal, remote_queue
from harness.links import bodies, counted
from harness.relay import OUTWARD
from harness.reports import asking
from harness.sites import accept, arrivals, dead_letters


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


def test_no_put_can_block_a_channel(pair):
    pair.a.put("Q", [asking("COA", reply_to="R?x")])
    pair.a.admin("manager_alter", attributes={"default_xmit_queue": "B"})
    for address in (f"queue://B/{'$' * 1100}Q", f"queue://{'M' * 1100}/Q"):
        with refused(2152):
            pair.a.put(address, ["too long"])
    pair.carry(["next"])
    assert bodies(pair.b.consume("Q")) == ["body", "next"]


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
