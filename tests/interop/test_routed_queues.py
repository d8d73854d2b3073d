"""Queues that one server owns, and others put to and get from over routes."""

import pytest
from proton import Message

from harness.access import PASSWORD, add_user, grant
from harness.errors import refused
from harness.gateways import Gateway, await_path, refusal, route
from harness.links import bodies, counted
from harness.relay import BACK
from harness.reports import asking, feedback
from harness.sites import Sites, accept, arrivals, dead_letters
from harness.sources import consumed, select
from harness.waiting import wait_until


def share(name, owner, *others, **attributes):
    owner.create(name, **{"global": True} | attributes)
    for server in others:
        server.create(f"{name}@{owner.name}")


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """The owner O, its neighbour N, and F behind that."""
    with Sites(tmp_path_factory.mktemp("line")) as sites:
        owner, near, far = sites.start("ONF")
        route(near, owner)
        route(near, far)
        await_path(far, near, owner)
        await_path(owner, near, far)
        # These go back only after ten seconds, which the other tests may as well use.
        share("LEFT", owner, far)
        owner.put("LEFT", ["taken", "seen"])
        with far.connect() as client:
            client.receiver("LEFT").take(2)[0].accept()
        yield owner, near, far


def test_puts_go_to_the_owner_by_any_form_of_the_name(line):
    owner, near, far = line
    share("PUT", owner, far)
    far.put("PUT", [0])
    far.put("PUT@O", [1])
    far.put("queue://O/PUT", [2])
    assert bodies(arrivals(owner, "PUT", 3)) == [0, 1, 2]
    owner.put("PUT@O", ["at home"])
    near.put("PUT@O", ["without a definition"])
    assert bodies(arrivals(owner, "PUT", 2)) == ["at home", "without a definition"]
    far.expect("PUT", type="remote", depth=0)


def test_a_get_takes_only_what_it_asks_for(line):
    owner, _, far = line
    share("GET", owner, far)
    owner.put("GET", [0, 1, 2, Message(body="urgent", priority=9, durable=True)])
    with far.connect() as client:
        receiver = client.receiver("GET@O")
        assert counted(accept(receiver, 1) + accept(receiver, 1)) == [("urgent", 0), (0, 0)]
    assert counted(owner.consume("GET")) == [(1, 0), (2, 0)]
    assert far.depth("GET") == 0


def test_a_get_that_does_not_wait_has_the_owners_answer(line):
    owner, _, far = line
    share("NOW", owner, far)
    with far.connect() as client:
        receiver = client.receiver("NOW")
        assert receiver.drain(1) == []
        owner.put("NOW", range(3))
        [first] = receiver.drain(1)
        first.accept()
        assert [first.body, *consumed(receiver)] == [0, 1, 2]
        assert consumed(receiver) == []


def test_a_waiting_get_is_served_and_one_that_has_left_is_not(line):
    owner, near, far = line
    share("WAIT", owner, near, far)
    with far.connect() as client:
        receiver = client.receiver("WAIT")
        receiver.grant(5)
        owner.expect("WAIT", input_handles=1)
        near.put("WAIT", ["awaited"])
        received = receiver.next()
        received.accept()
        assert received.body == "awaited"
    owner.expect("WAIT", input_handles=0)
    owner.put("WAIT", ["stays"])
    assert bodies(owner.consume("WAIT")) == ["stays"]


def test_a_stream_of_short_and_long_messages_keeps_its_order(line):
    owner, _, far = line
    share("MANY", owner, far)
    sent = [*range(600), "x" * 700_000, Message(body="non-persistent"), *range(600)]
    owner.put("MANY", sent)
    sent[601] = "non-persistent"
    intact = bodies(arrivals(far, "MANY", len(sent))) == sent
    assert intact
    assert owner.depth("MANY") == 0


def test_consumers_on_all_servers_share_the_messages(line):
    owner, near, far = line
    share("SHARED", owner, near, far)
    receivers = [server.connect().receiver("SHARED") for server in line]
    for each in receivers:
        each.grant(10)
    owner.expect("SHARED", input_handles=3)
    owner.put("SHARED", range(30))
    shares = [[each.next().body for _ in range(10)] for each in receivers]
    assert all(it == sorted(it) for it in shares)
    assert sorted(number for it in shares for number in it) == list(range(30))


def test_a_get_and_a_put_commit_or_back_out_together(line):
    owner, _, far = line
    share("IN", owner, far)
    share("OUT", owner, far)
    owner.put("IN", ["first", "second"])
    with far.connect() as client:
        receiver, sender, seen = client.receiver("IN"), client.sender("OUT"), []
        for ending in ("rollback", "commit", "commit"):
            unit = client.transaction()
            seen.append(receiver.get(unit))
            sender.send(f"{seen[-1].body}, {ending}", unit)
            getattr(unit, ending)()
    assert counted(seen) == [("first", 0), ("first", 1), ("second", 0)]
    assert bodies(arrivals(owner, "OUT", 2)) == ["first, commit", "second, commit"]
    assert (owner.depth("IN"), far.depth("IN")) == (0, 0)


def test_a_message_that_was_delivered_at_the_owner_comes_flagged(line):
    owner, _, far = line
    share("AGAIN", owner, far)
    owner.put("AGAIN", ["seen", "fresh"])
    with owner.connect() as client:
        client.receiver("AGAIN").get().modify(failed=True)
    assert counted(arrivals(far, "AGAIN", 2)) == [("seen", 1), ("fresh", 0)]


def test_poison_is_dead_lettered_where_it_is_consumed(line):
    owner, _, far = line
    share("POISON", owner, far)
    far.alter("POISON", backout_threshold=2)
    owner.put("POISON", ["poison", "sound"])
    with far.connect() as client:
        receiver = client.receiver("POISON")
        for _ in range(2):
            receiver.get().modify(failed=True)
        assert bodies(accept(receiver, 1)) == ["sound"]
    assert dead_letters(far, 1) == [("poison", 2362, "POISON")]


def test_arrival_is_reported_by_the_owner_and_delivery_by_the_consumers_server(line):
    owner, near, far = line
    share("WATCHED", owner, near, far)
    with near.connect() as client:
        reports = client.temporary_queue()
        client.sender("WATCHED").send(asking("COA", "COD", reply_to=reports.address))
        assert feedback(reports.take(1)) == [259]
        arrivals(far, "WATCHED", 1)
        far.put(f"queue://N/{reports.address}", ["last"])
        delivered, last = reports.take(2)
    assert (feedback([delivered]), last.body) == ([260], "last")


def test_a_consumer_elsewhere_can_reply_to_a_requester_at_the_owner(line):
    owner, _, far = line
    share("SERVICE", owner, far)
    with owner.connect() as client:
        replies = client.temporary_queue()
        client.sender("SERVICE").send(Message(body="ping", reply_to=replies.address))
        [request] = arrivals(far, "SERVICE", 1)
        far.put(request.message.reply_to, ["pong"])
        assert replies.get().body == "pong"


def test_a_queue_that_is_not_global_takes_no_put_from_a_route(line):
    owner, _, far = line
    owner.create("PRIVATE")
    far.put("PRIVATE@O", ["unwanted"])
    assert dead_letters(owner, 1) == [("unwanted", 2085, "PRIVATE")]


@pytest.mark.parametrize(
    ("attributes", "code"),
    [
        ({"global": False}, 2085),
        ({"get": "disabled"}, 2016),
        ({"order": "strict"}, 2045),
        ({"exclusive": True}, 2045),
    ],
)
def test_the_owners_refusal_reaches_the_consumer(line, attributes, code):
    owner, _, far = line
    name = "REFUSED.{}".format(*attributes)
    share(name, owner, far, **attributes)
    owner.put(name, ["stays"])
    with refused(code, about=name):
        far.connect().receiver(name).get()
    assert owner.depth(name) == 1


def test_a_routed_queue_cannot_be_browsed_selected_from_or_held_exclusively(line):
    owner, _, far = line
    share("PLAIN", owner, far)
    with far.connect() as client:
        with refused(2045):
            client.browser("PLAIN")
        with refused(2045):
            select(client, "PLAIN", "price > 1")
        with refused(2045):
            client.receiver("queue:///PLAIN?exclusive=true")
        with refused(2045):
            client.receiver("UNDEFINED@O")
    assert refusal(far, "queue_create", name="PLAIN@N") == 2100


def test_gets_and_puts_go_on_through_lost_confirmations_and_crashes(sites):
    owner, near = sites.start("ON")
    wire = sites.relay(owner)
    route(near, owner, wire.url)
    share("Q", owner, near)
    owner.put("Q", range(10))
    receiver = near.connect().receiver("Q")
    assert bodies(accept(receiver, 3)) == [0, 1, 2]

    # The owner sends these, and they never come.
    wire.lose(BACK)
    receiver.grant(3)
    owner.expect("Q", depth=4)
    near.put("Q", [10, 11])
    owner.expect("Q", depth=6)
    wire.cut()
    owner.crash_and_restart()
    assert consumed(receiver) == []
    receiver.client.close()
    near.crash_and_restart()
    near.put("Q", [12])
    wire.mend()
    assert bodies(arrivals(near, "Q", 10)) == list(range(3, 13))
    Gateway(owner, "route", "N").expect(backlog=0)
    assert (owner.depth("Q"), near.depth("Q")) == (0, 0)


def test_a_waiting_get_outlasts_the_owners_crash(sites):
    owner, near = sites.start("ON")
    route(near, owner)
    share("Q", owner, near)
    receiver = near.connect().receiver("Q")
    receiver.grant(1)
    owner.expect("Q", input_handles=1)
    owner.crash_and_restart()
    owner.put("Q", ["at last"])
    assert receiver.next().body == "at last"


def test_what_no_consumer_is_left_to_take_goes_back_flagged(line):
    owner, _, far = line
    wait_until(lambda: owner.depth("LEFT"), "the leftover")
    assert counted(owner.consume("LEFT")) == [("seen", 1)]
    assert far.depth("LEFT") == 0


def test_a_message_group_stays_with_one_server(line):
    owner, near, _ = line
    share("GROUPS", owner, near)
    with owner.connect() as here, near.connect() as there:
        remote = there.receiver("GROUPS")
        remote.grant(10)
        owner.expect("GROUPS", input_handles=1)
        local = here.receiver("GROUPS")
        local.grant(10)
        here.admin("status")
        owner.put("GROUPS", [Message(body=n, group_id="g", durable=True) for n in range(6)])
        owner.expect("GROUPS", depth=0)
        near.expect("GROUPS", depth=6)


def test_a_server_on_the_way_that_lacks_a_grant_refuses_the_consumer(sites):
    far, between, owner = sites.start("FBO", dev=False)
    for near, other in ((far, between), (between, owner)):
        add_user(other, near.name)
        route(near, other, password=PASSWORD)
    await_path(far, between, owner)
    await_path(owner, between, far)
    share("Q", owner, far)
    owner.put("Q", ["kept"])
    grant(owner, "B", "receive queue Q")
    grant(far, "B", "send queue Q")
    for user, right in (("F", "receive"), ("O", "send")):
        with refused(2035):
            far.connect().receiver("Q").get()
        assert owner.depth("Q") == 1
        grant(between, user, f"{right} queue Q")
    assert bodies(accept(far.connect().receiver("Q"), 1)) == ["kept"]
