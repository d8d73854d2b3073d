"""Who may be the far end of a channel or a route, and what it may do there."""

import json

import pytest
from proton import Message

from harness.access import PASSWORD, add_user, denied, grant, log_in, revoke
from harness.errors import RefusedError, refused
from harness.gateways import (
    Gateway,
    await_interest,
    await_path,
    channel,
    remote_queue,
    route,
)
from harness.links import bodies
from harness.partner import open_adverts, open_link
from harness.reports import asking, feedback
from harness.sites import Sites, accept, arrivals, dead_letters
from harness.sources import consumed, subscribe
from harness.waiting import wait_until
from test_tls import baton


def secured_channel(near, far, *grants, **attributes):
    """Its user has the channel's name."""
    add_user(far, f"{near.name}.{far.name}", *grants)
    return channel(near, far, password=PASSWORD, **attributes)


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """Channels from A to B and on to C, and back from B to A. None is under --dev."""
    with Sites(tmp_path_factory.mktemp("line")) as sites:
        a, b, c = sites.start("ABC", dev=False)
        for near, far in ((a, b), (b, c), (b, a)):
            secured_channel(near, far)
        a.create("C", type="remote", remote_manager="C", xmit_queue="B")
        yield a, b, c


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    """Routes from A to B and on to C. None is under --dev."""
    with Sites(tmp_path_factory.mktemp("routed")) as sites:
        a, b, c = sites.start("ABC", dev=False)
        for server in (a, b, c):
            server.admin("topic_create", name="g.>", attributes={"global": "true"})
        for near, far in ((a, b), (b, c)):
            add_user(far, near.name)
            route(near, far, password=PASSWORD)
        await_path(a, b, c)
        await_path(c, b, a)
        yield a, b, c


def test_a_channel_needs_the_right_password_and_the_right_user(line):
    a, _, c = line
    add_user(c, "A.C")
    add_user(c, "other")
    sender, receiver = channel(a, c, xmit_queue="TO.C", short_interval="1h")
    sender.expect(state="retrying", code=2035)
    for login in ({"password": "wrong"}, {"user": "other", "password": PASSWORD}):
        sender.alter(**login)
        sender.expect(state="retrying", code=2035)
        assert sender.refusal("ping") == 2035
    assert "partner_user" in sender.status()["problem"]["cause"]

    receiver.alter(partner_user="other")
    sender.ask("start")
    receiver.expect(state="running", partner="A")
    c.admin("user_alter", name="other", attributes={"enabled": "false"})
    receiver.expect(state="inactive")
    sender.expect(state="retrying")


def test_a_route_needs_the_right_password_and_the_right_user(sites):
    a, b = sites.start("AB", dev=False)
    add_user(b, "A")
    add_user(b, "other")
    at_b = Gateway(b, "route", "A").create()
    at_a = Gateway(a, "route", "B").create(url=b.url, short_interval="1h")
    for login in ({"password": "wrong"}, {"user": "other", "password": PASSWORD}):
        at_a.alter(**login)
        at_a.expect(state="retrying", code=2035)
    at_a.alter(user="inherit")
    at_b.expect(state="running")
    revoke(b, "A", "connect")
    at_b.expect(state="inactive")


def test_no_password_is_shown_logged_or_audited(line):
    a, b, _ = line
    secret, gateway = "swordfish-9", Gateway(a, "route", "B")
    login = b.url.replace("//", f"//me:{secret}@")
    with a.connect() as client:
        said = [
            client.admin("gateway_create", attributes=attributes, **gateway.identity)
            for attributes in ({"pasword": secret}, {"url": login}, {"PASSWORD": secret})
        ]
    assert [next(iter(it)) for it in said] == ["refused", "refused", "gateway"]
    gateway.alter(url=b.url, password=secret, short_interval="1h")
    shown = gateway.expect(state="retrying", code=2035)
    gateway.ask("delete")
    assert shown["attributes"]["password"] == "***"

    audits = [it.data / "audit.log" for it in (a, b)]
    wait_until(lambda: "gateway_delete" in audits[0].read_text(), "the audit log")
    texts = [json.dumps([said, shown, a.admin("gateway_list", family="channel")]), a.log, b.log]
    for text in texts + [it.read_text() for it in audits]:
        assert secret not in text
        assert PASSWORD not in text


def test_a_receiver_or_a_route_may_insist_on_tls(sites):
    a, b = sites.start("AB")
    sender, _ = channel(a, b, xmit_queue="TO.B", require_tls=True)
    Gateway(b, "route", "A").create(require_tls=True)
    for gateway in (sender, Gateway(a, "route", "B").create(url=b.url)):
        assert "TLS" in gateway.expect(state="retrying", code=2035)["problem"]["cause"]


def test_channels_and_routes_log_in_by_certificate(sites, tmp_path):
    tls, strange = tmp_path / "tls", tmp_path / "strange"
    for folder in (tls, strange):
        baton("cert", "init", "--dir", folder, "--client", "site")
    [a], b = sites.start("A"), sites.define("B", "--tls", tls, dev=False)
    b.start()
    secure = f"amqps://127.0.0.1:{b.port}?cert={tls}/site.pem&ca="
    # The owner's address has no TLS.
    b.port = int((b.data / "local.url").read_text().strip().rpartition(":")[2])
    b.create("Q", **{"global": True})
    add_user(b, "site", "send queue Q")
    b.admin("user_alter", name="site", attributes={"subject": "CN=site"})
    guarded = {"partner_user": "site", "require_tls": True}
    login = {"user": "site", "password": PASSWORD, "short_interval": "1h"}

    sender, _ = channel(a, b, xmit_queue="TO.B", **guarded, **login)
    Gateway(b, "route", "A").create(**guarded)
    remote_queue(a, "BY.CHANNEL", "B", remote_name="Q", xmit_queue="TO.B")
    near_end = Gateway(a, "route", "B").create(url=b.url, **login)
    for gateway, address in ((sender, "BY.CHANNEL"), (near_end, "Q@B")):
        a.put(address, [address])
        gateway.alter(url=f"{secure}{strange}/ca.pem", user="", password="")
        gateway.expect(state="retrying", code=2393, backlog=1)
        gateway.alter(url=f"{secure}{tls}/ca.pem")
        assert bodies(arrivals(b, "Q", 1)) == [address]


def test_a_producer_needs_a_grant_on_the_remote_queue_or_on_the_queue_manager(line):
    a, b, _ = line
    for name in ("OPEN", "ANY"):
        b.create(name)
        grant(b, "A.B", f"send queue {name}")
    remote_queue(a, "OPEN", "B")
    add_user(a, "clerk", "send queue OPEN", "send queue ANY")
    client = log_in(a, "clerk")
    client.sender("OPEN").send("allowed")
    with denied(a, "clerk", "send"):
        client.sender("queue://B/ANY")
    with refused(2035):
        client.sender(None).send(Message(address="queue://B/ANY"))
    with refused(2035):
        client.sender("OPEN").send(asking("COA", reply_to="queue://B/ANY"))
    grant(a, "clerk", "send queue B")
    client.sender("queue://B/ANY").send("now allowed")
    assert bodies(arrivals(b, "OPEN", 1) + arrivals(b, "ANY", 1)) == ["allowed", "now allowed"]


def test_each_hop_of_a_channel_checks_its_grants_as_they_are_now(line):
    a, b, c = line
    c.create("FAR")
    a.put("queue://C/FAR", ["stopped at B"])
    assert dead_letters(b, 1) == [("stopped at B", 2035, "queue://C/FAR")]
    grant(b, "A.B", "send queue C")
    a.put("queue://C/FAR", ["stopped at C"])
    assert dead_letters(c, 1) == [("stopped at C", 2035, "FAR")]
    grant(c, "B.C", "send queue FAR")
    a.put("queue://C/FAR", ["arrives"])
    assert bodies(arrivals(c, "FAR", 1)) == ["arrives"]
    revoke(c, "B.C", "send queue FAR")
    a.put("queue://C/FAR", ["revoked"])
    assert dead_letters(c, 1) == [("revoked", 2035, "FAR")]


def test_a_message_for_no_queue_is_dead_lettered_and_reported(line):
    a, b, _ = line
    a.create("REPORTS")
    grant(a, "B.A", "send queue REPORTS")
    grant(b, "A.B", "send queue MISSPELT")
    grant(b, "A.B", "send queue A")
    a.put("queue://B/MISSPELT", [asking("Exception")])
    assert dead_letters(b, 1) == [("body", 2085, "MISSPELT")]
    assert feedback(arrivals(a, "REPORTS", 1)) == [2085]


def test_an_ordinary_user_cannot_pose_as_a_queue_manager(line, routed):
    for server in (line[1], routed[1]):
        add_user(server, "app", "send,receive queue >", "publish,subscribe topic >")
    with denied(line[1], "app"):
        open_link(log_in(line[1], "app"), channel="A.B")
    with denied(routed[1], "app"):
        open_adverts(log_in(routed[1], "app", name="A"))
    with refused(2540):
        open_link(log_in(routed[1], "app", name="A"), channel=None)
    for address in ("$link", "$route"):
        with pytest.raises(RefusedError):
            log_in(routed[1], "app").receiver(address)
    with refused(2035):
        log_in(routed[1], "app").receiver("$route.A")
    Gateway(line[1], "channel", "A.B").expect(state="running", partner="A")


def test_only_an_administrator_defines_ways_out(line):
    a, _, _ = line
    add_user(a, "owner", "administer queue mine.>")
    client = log_in(a, "owner")
    remote = {"type": "remote", "remote_manager": "B", "remote_name": "PAYROLL"}
    replies = [
        client.admin("queue_create", name="mine.out", attributes=remote),
        client.admin("queue_create", name="mine.out@B"),
        client.admin("queue_create", name="mine.out", attributes={"usage": "xmit"}),
        client.admin("queue_create", name="mine.out", attributes={"global": "true"}),
        client.admin("gateway_create", family="route", name="B"),
        client.admin("channel_reset", name="A.B"),
        client.admin("channel_resolve", name="A.B", action="commit"),
    ]
    for verb in ("show", "stop", "ping", "delete"):
        replies.append(client.admin(f"gateway_{verb}", family="channel", name="A.B"))
    assert [it.get("refused", {}).get("code") for it in replies] == [2035] * len(replies)


def test_a_publication_needs_subscribe_where_it_leaves_and_publish_where_it_arrives(routed):
    a, b, c = routed
    subscriber = subscribe(c.connect(), "g.news")
    await_interest(a, c, "g.news")

    def publish(body):
        a.put("topic://g.news", [body])
        for near, far in ((a, b), (b, c)):
            Gateway(near, "route", far.name).expect(backlog=0)

    publish("stopped at A")
    grant(a, "B", "subscribe topic g.news")
    publish("refused by B")
    grant(b, "A", "publish topic g.news")
    publish("stopped at B")
    grant(b, "C", "subscribe topic g.news")
    publish("refused by C")
    grant(c, "B", "publish topic g.news")
    publish("arrives")
    revoke(a, "B", "subscribe topic g.news")
    publish("revoked")
    assert consumed(subscriber) == ["arrives"]
    assert dead_letters(b, 1) == [("refused by B", 2035, "topic://g.news")]
    assert dead_letters(c, 1) == [("refused by C", 2035, "topic://g.news")]


def test_a_routed_queue_needs_grants_at_its_owner_and_where_it_is_read(routed):
    a, b, _ = routed
    b.create("JOBS", **{"global": True})
    a.create("JOBS@B")
    a.put("JOBS", ["refused"])
    assert dead_letters(b, 1) == [("refused", 2035, "JOBS")]
    grant(b, "A", "send queue JOBS")
    a.put("JOBS", ["first", "second"])
    b.expect("JOBS", depth=2)

    with refused(2035):
        a.connect().receiver("JOBS").get()
    grant(b, "A", "receive queue JOBS")
    with refused(2035):
        a.connect().receiver("JOBS").get()
    assert b.depth("JOBS") == 2
    grant(a, "B", "send queue JOBS")
    receiver = a.connect().receiver("JOBS")
    assert bodies(accept(receiver, 1)) == ["first"]
    revoke(b, "A", "receive queue JOBS")
    with refused(2035):
        receiver.get()
    assert b.depth("JOBS") == 1


def test_a_revoked_grant_ends_a_get_that_was_already_waiting(routed):
    a, b, _ = routed
    b.create("WAITED", **{"global": True})
    a.create("WAITED@B")
    grant(b, "A", "receive queue WAITED")
    grant(a, "B", "send queue WAITED")
    a.connect().receiver("WAITED").grant(1)
    b.expect("WAITED", input_handles=1)
    revoke(b, "A", "receive queue WAITED")
    b.put("WAITED", ["secret"])
    assert bodies(b.consume("WAITED")) == ["secret"]
