"""Global topics over routes."""

from functools import partial

import pytest
from proton import Message

from harness.channel_pair import save
from harness.errors import refused
from harness.gateways import Gateway, await_interest, await_path, interests, route
from harness.links import bodies, counted
from harness.relay import BACK, OUTWARD
from harness.sites import Sites, accept, arrivals
from harness.sources import consumed, subscribe
from harness.waiting import eventually, wait_until


def start_global(sites, names):
    """Servers on which the topics under `g` are global."""
    servers = sites.start(names)
    for server in servers:
        server.admin("topic_create", name="g.>", attributes={"global": "true"})
    return servers


def listen(server, topic, *publishers, **options):
    """A subscriber that those servers know of."""
    receiver = subscribe(server.connect(name=options.get("name")), topic, **options)
    for publisher in publishers:
        await_interest(publisher, server, topic)
    return receiver


def listen_durably(server, topic, *publishers):
    return listen(server, topic, *publishers, name="kept", durable=True)


def heard(receiver, count):
    """The bodies of so many messages, and of any more that are there."""
    return bodies(accept(receiver, count)) + consumed(receiver)


def priced(*prices):
    return [Message(body=it, durable=True, properties={"price": it}) for it in prices]


def sent(server, neighbour):
    return Gateway(server, "route", neighbour.name).expect(backlog=0)["sent"]


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    """A - B, and behind B both C and D."""
    with Sites(tmp_path_factory.mktemp("fork")) as sites:
        a, b, c, d = start_global(sites, "ABCD")
        route(a, b, compression=True)
        route(b, c)
        route(d, b)
        for one, other in ((a, c), (a, d), (c, a), (c, d), (d, a), (d, c)):
            await_path(one, b, other)
        yield a, b, c, d


def test_a_publication_travels_only_while_and_where_there_is_interest(fork):
    a, b, c, d = fork

    def traffic():
        return [sent(a, b), sent(b, c), sent(b, d)]

    def publish(topic, count):
        before = traffic()
        a.put(f"topic://{topic}", range(count))
        return [now - then for now, then in zip(traffic(), before, strict=True)]

    assert publish("g.wanted", 3) == [0, 0, 0]
    subscribers = [listen(c, "g.wanted", a)]
    assert publish("g.other", 3) == [0, 0, 0]
    assert publish("g.wanted", 3) == [3, 3, 0]
    assert heard(subscribers[0], 3) == [0, 1, 2]

    subscribers += [listen(server, "g.wanted", a) for server in (b, c, d)]
    assert publish("g.wanted", 2) == [2, 2, 2]
    assert [heard(it, 2) for it in subscribers] == [[0, 1]] * 4

    for each in subscribers:
        each.client.vanish()
    wait_until(lambda: all("g.wanted" not in interests(a, it) for it in (b, c, d)), "no interest")
    assert publish("g.wanted", 3) == [0, 0, 0]


def test_every_server_hears_every_other_once(fork):
    subscribers = [listen(it, "g.all", *(other for other in fork if other != it)) for it in fork]
    for server in fork:
        server.put("topic://g.all", [f"{server.name}{n}" for n in range(3)])
    for each in subscribers:
        by_server = sorted(heard(each, 12), key=lambda body: body[0])
        assert by_server == [f"{name}{n}" for name in "ABCD" for n in range(3)]


def test_a_subscriptions_selector_is_applied_before_the_first_link(fork):
    a, b, c, d = fork
    dear = listen(c, "g.prices", a, selector="price > 100")
    cheap = listen(d, "g.prices", a, selector="price < 10")
    before = sent(a, b)
    a.put("topic://g.prices", priced(5, 50, 500, 60, 6))
    assert (heard(dear, 1), heard(cheap, 2)) == ([500], [5, 6])
    assert sent(a, b) - before == 3


def test_wildcards_match_only_topics_that_are_global_at_both_ends(fork):
    a, b, _, _ = fork
    a.admin("topic_create", name="at.a.eur", attributes={"global": "true"})
    b.admin("topic_create", name="at.b.eur", attributes={"global": "true"})
    euros = listen(b, "*.*.eur", a)
    topics = ["g.gold.eur", "g.gold.usd", "at.none.eur", "at.a.eur", "at.b.eur", "g/tin/eur"]
    for topic in topics:
        a.put(f"topic://{topic}", [topic])
    assert heard(euros, 2) == ["g.gold.eur", "g/tin/eur"]


def test_a_topic_that_becomes_global_starts_to_travel(fork):
    a, b, _, _ = fork
    for server in (a, b):
        server.admin("topic_create", name="late")
    late = listen(b, "late")
    a.put("topic://late", ["local"])
    for server in (a, b):
        server.admin("topic_alter", name="late", attributes={"global": "true"})
    await_interest(a, b, "late")
    a.put("topic://late", ["global"])
    assert heard(late, 1) == ["global"]
    b.admin("topic_alter", name="late", attributes={"global": "false"})
    wait_until(lambda: "late" not in interests(a, b), "the interest to end")


def test_publications_leave_at_their_commit_whole_and_in_order(fork):
    a, _, c, _ = fork
    subscriber, long = listen(c, "g.units", a), "x" * 700_000
    with a.connect() as client:
        sender = client.sender("topic://g.units")
        kept, undone = client.transaction(), client.transaction()
        sender.send_all([long, Message(body="non-persistent")], kept)
        sender.send("undone", undone)
        sender.send("outside")
        assert heard(subscriber, 1) == ["outside"]
        undone.rollback()
        kept.commit()
    intact = counted(subscriber.take(2)) == [(long, 0), ("non-persistent", 0)]
    assert intact


def test_a_request_is_answered_on_a_temporary_queue(fork):
    a, _, c, _ = fork
    service = listen(c, "g.ask", a)
    with a.connect() as client:
        replies = client.temporary_queue()
        client.sender("topic://g.ask").send(Message(body="ping", reply_to=replies.address))
        c.put(service.get().message.reply_to, ["pong"])
        assert replies.get().body == "pong"


def test_a_bridge_from_a_global_topic_is_an_interest(fork):
    a, _, c, _ = fork
    c.admin("bridge_create", source="topic:g.orders", target="queue:BIG", selector="price > 10")
    await_interest(a, c, "g.orders")
    a.put("topic://g.orders", priced(5, 50))
    assert bodies(arrivals(c, "BIG", 1)) == [50]


def test_a_bridge_to_a_global_topic_publishes_everywhere(fork):
    a, _, c, _ = fork
    a.admin("bridge_create", source="queue:IN", target="topic:g.copies")
    copies = listen(c, "g.copies", a)
    a.put("IN", ["copied"])
    assert heard(copies, 1) == ["copied"]


def test_bridges_between_global_topics_make_no_loop(fork):
    a, b, _, _ = fork
    a.admin("bridge_create", source="topic:g.hen", target="topic:g.egg")
    b.admin("bridge_create", source="topic:g.egg", target="topic:g.hen")
    await_interest(a, b, "g.egg")
    hens, eggs = listen(a, "g.hen", b), listen(a, "g.egg", b)
    a.put("topic://g.hen", ["once"])
    # Twice round, so that any echo has come by then.
    for near, far in ((a, b), (b, a)) * 2:
        sent(near, far)
    assert (consumed(hens), consumed(eggs)) == (["once"], ["once"])


def test_a_routes_selectors_filter_each_direction(sites):
    a, b = start_global(sites, "AB")
    at_a, _ = route(a, b)
    at_a.alter(outgoing_topic="g.prices.> price > 100", incoming_topic="g.prices.* price < 10")
    at_a.expect(state="running")
    for publisher, other, passed in ((a, b, [500]), (b, a, [5])):
        subscriber = listen(other, "g.>", publisher)
        publisher.put("topic://g.prices.gold", priced(5, 50, 500))
        publisher.put("topic://g.unfiltered", priced(50))
        assert heard(subscriber, 2) == [*passed, 50]
        subscriber.close()
    at_a.expect(sent=2, filtered=4)


def test_a_one_hop_zone_ends_at_the_neighbour_but_another_zone_goes_on(sites):
    a, b, c, d = start_global(sites, "ABCD")
    route(a, b, zone_name="near", zone_type="1hop")
    route(b, c, zone_name="near", zone_type="1hop")
    route(b, d, zone_name="other", zone_type="1hop")
    at_c = listen(c, "g.news", b, d)
    at_b, at_d = listen(b, "g.news", a), listen(d, "g.news", a, b)
    await_path(a, b, c)
    a.put("topic://g.news", ["from A"])
    assert [heard(it, 1) for it in (at_b, at_d)] == [["from A"]] * 2
    b.put("topic://g.news", ["from B"])
    assert [heard(it, 1) for it in (at_b, at_c, at_d)] == [["from B"]] * 3


def test_only_durable_subscriptions_are_kept_for_while_the_link_is_down(sites):
    a, b = start_global(sites, "AB")
    wire = sites.relay(b)
    at_a, _ = route(a, b, wire.url)
    durable, plain = listen_durably(b, "g.kept", a), listen(b, "g.passing", a)
    wire.cut()
    eventually(lambda: interests(a, b), ["g.kept"])
    a.put("topic://g.kept", range(3))
    a.put("topic://g.passing", ["missed"])
    a.crash_and_restart()
    a.put("topic://g.kept", range(3, 6))
    at_a.expect(state="retrying", backlog=6)
    assert at_a.refusal("delete") == 2055

    wire.mend()
    assert heard(durable, 6) == list(range(6))
    await_interest(a, b, "g.passing")
    a.put("topic://g.passing", ["heard"])
    assert heard(plain, 1) == ["heard"]

    durable.close()
    eventually(lambda: interests(a, b), ["g.passing"])


def test_a_server_on_the_way_keeps_publications_through_its_own_crash(sites):
    a, b, c = start_global(sites, "ABC")
    at_a, _ = route(a, b)
    route(b, c)
    listen_durably(c, "g.kept", a).client.close()
    c.kill()
    a.put("topic://g.kept", range(3))
    at_a.expect(backlog=0)
    b.kill()
    a.put("topic://g.kept", range(3, 6))
    b.start()
    at_a.expect(backlog=0)
    a.kill()
    c.start()
    assert heard(listen_durably(c, "g.kept"), 6) == list(range(6))


class Triangle:
    """A, B and C, with a durable subscriber on C, and relays from A to C and from B to C."""

    def __init__(self, sites):
        self.a, self.b, self.c = a, b, c = start_global(sites, "ABC")
        self.direct, self.spare = sites.relay(c), sites.relay(c)
        route(a, b)
        route(b, c, self.spare.url)
        self.at_a, self.at_c = route(a, c, self.direct.url)
        await_path(a, c)
        self.subscriber = listen_durably(c, "g.t", a)

    def publish(self, numbers):
        self.a.put("topic://g.t", numbers)


def test_a_triangle_delivers_once_and_goes_round_a_cut_link(sites):
    net = Triangle(sites)
    a, b, c = net.a, net.b, net.c
    at_b = listen(b, "g.t", a)
    net.publish(range(10))
    assert heard(net.subscriber, 10) == list(range(10))
    assert (sent(a, c), sent(b, c)) == (10, 0)

    # These arrive, but A cannot know.
    net.direct.lose(BACK)
    net.publish(range(10, 20))
    net.at_c.expect(received=20)
    net.direct.lose(BACK, OUTWARD)
    net.publish(range(20, 30))
    net.direct.cut()
    net.publish(range(30, 40))
    await_path(a, b, c)
    assert heard(net.subscriber, 30) == list(range(10, 40))

    net.direct.mend()
    net.publish(range(40, 50))
    await_path(a, c)
    net.publish(range(50, 60))
    assert heard(net.subscriber, 20) == list(range(40, 60))
    assert heard(at_b, 60) == list(range(60))


def test_a_server_on_a_spare_path_takes_nothing_with_it_when_it_dies(sites):
    net = Triangle(sites)
    net.direct.cut()
    await_path(net.a, net.b, net.c)
    net.publish(range(5))
    net.at_a.expect(backlog=0)
    net.spare.lose(OUTWARD)
    net.publish(range(5, 10))
    relays = partial(net.b.admin, "queue_list", pattern="$tmp.*")
    wait_until(lambda: any(it["depth"] == 5 for it in relays()), "B to have them")
    net.b.kill()
    net.publish(range(10, 15))
    net.direct.mend()
    assert heard(net.subscriber, 15) == list(range(15))

    net.spare.mend()
    net.b.start()
    await_path(net.b, net.c)
    net.publish([15])
    assert heard(net.subscriber, 1) == [15]


def test_both_ends_may_dial_and_either_call_is_enough(sites):
    a, b = start_global(sites, "AB")
    to_a, to_b = sites.relay(a), sites.relay(b)
    _, at_b = route(a, b, to_b.url, long_interval="50ms")
    at_b.alter(url=to_a.url)
    subscribers = listen_durably(b, "g.down", a), listen_durably(a, "g.up", b)
    wait_until(lambda: to_a.carried[BACK] and to_b.calls > 1, "both calls")
    for wire in (None, to_a, to_b):
        if wire:
            wire.cut()
        a.put("topic://g.down", range(20))
        b.put("topic://g.up", range(20))
        assert [heard(it, 20) for it in subscribers] == [list(range(20))] * 2
        at_b.expect(state="running")
        if wire:
            wire.mend()


def test_a_stopped_route_keeps_its_backlog_and_a_deleted_one_leaves_nothing(sites):
    a, b = start_global(sites, "AB")
    at_a, at_b = route(a, b)
    subscriber = listen_durably(b, "g.t", a)
    assert at_a.ask("ping")["manager"] == "B"
    at_b.ask("stop")
    a.put("topic://g.t", ["waits"])
    at_a.expect(state="retrying", code=2537, backlog=1)
    at_b.ask("start")
    assert heard(subscriber, 1) == ["waits"]

    at_a.expect(backlog=0)
    at_a.ask("stop")
    a.put("topic://g.t", ["purged"])
    at_a.ask("delete", purge=True)
    a.crash_and_restart()
    a.put("topic://g.t", ["for nobody"])
    assert a.admin("status")["messages"] == 0
    with refused(2087):
        a.put("queue://B/Q", ["no way"])


def test_a_route_must_have_the_far_ends_name_and_be_defined_there(sites):
    a, b = sites.start("AB")
    unanswered = Gateway(a, "route", "B").create(url=b.url)
    misnamed = Gateway(a, "route", "C").create(url=b.url)
    for gateway, code in ((unanswered, 2540), (misnamed, 2087)):
        gateway.expect(state="retrying", code=code)
        assert gateway.refusal("ping") == code
    assert Gateway(a, "route", "A").refusal("create") == 2152


@pytest.mark.parametrize("way", ["backup", "copy"])
def test_a_restored_server_is_heard_again(sites, way):
    a, b = start_global(sites, "AB")
    at_a, _ = route(a, b)
    subscriber = listen_durably(b, "g.t", a)
    restore = save(a, way)
    a.restart()
    a.put("topic://g.t", ["since"])
    at_a.expect(backlog=0)
    restore()
    a.put("topic://g.t", ["after"])
    at_a.expect(backlog=0)
    assert consumed(subscriber) == ["since", "after"]
    answers = listen(a, "g.answers", b)
    b.put("topic://g.answers", ["welcome back"])
    assert heard(answers, 1) == ["welcome back"]


def test_a_topics_expiration_travels_with_its_publications(sites):
    a, b = start_global(sites, "AB")
    route(a, b)
    a.admin("topic_create", name="g.brief", attributes={"expiration": "1h"})
    subscriber = listen(b, "g.brief", a)
    a.put("topic://g.brief", ["news"])
    assert 3500 < subscriber.take(1)[0].message.ttl <= 3600


def test_deleting_one_route_of_a_cycle_keeps_what_the_other_way_can_carry(sites):
    a, b, c = start_global(sites, "ABC")
    (direct, _), (detour, _), _ = route(a, c), route(a, b), route(b, c)
    await_path(b, c)
    subscriber = listen_durably(c, "g.t", a)
    direct.ask("stop")
    await_path(a, b, c)
    detour.ask("stop")
    a.put("topic://g.t", ["kept"])
    direct.ask("delete")
    detour.ask("start")
    assert heard(subscriber, 1) == ["kept"]
