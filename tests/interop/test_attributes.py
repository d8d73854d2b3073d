"""EMS's destination attributes, wildcard entries and JMS_TIBCO properties."""

import time

import pytest
from proton import Message, symbol

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.links import bodies
from harness.sources import consumed, select, subscribe
from harness.waiting import eventually

UNDELIVERED = "$sys.undelivered"
SENDER = "JMS_TIBCO_SENDER"


def having(body, **properties):
    return Message(body=body, durable=True, properties=properties)


def refusal_of(client, command, **arguments):
    return client.admin(command, **arguments)["refused"]["code"]


def test_queues_inherit_from_every_matching_entry_as_it_is_now(broker):
    broker.create("a.b.c", maxmsgs=50)
    broker.create(">", maxmsgs=5, maxbytes="1MB", prefetch=2, sender_name="true")
    broker.create("a.*.c", maxbytes="2KB", prefetch=9)
    expected = {"max_depth": 50, "max_bytes": 2048, "prefetch": 9, "sender_name": True}
    broker.expect("a.b.c", **expected, inherited=["max_bytes", "prefetch", "sender_name"])
    broker.crash_and_restart()
    broker.expect("a.b.c", **expected)

    broker.alter("a.b.c", maxmsgs="inherit")
    broker.admin("queue_delete", name="a.*.c")
    broker.expect("a.b.c", max_depth=5, max_bytes=2**20, prefetch=2)
    broker.expect(DEAD_LETTER_QUEUE, max_depth=0)


def test_temporary_queues_inherit_only_from_their_own_entry(broker, client):
    broker.create(">", maxmsgs=5)
    broker.create("$TMP$.>", maxbytes=1000)
    broker.expect(client.temporary_queue().address, max_depth=0, max_bytes=1000)


def test_an_entry_allows_dynamic_queues_which_go_when_idle(start_broker):
    broker = start_broker(dev=False)
    broker.create("app.>")
    with refused(2085):
        broker.put("other", ["x"])
    with refused(2057):
        broker.put("queue://app.>", ["x"])
    for name in ("app.kept", "app.static", "app.used"):
        broker.put(name, ["x"])
    broker.create("app.static")
    broker.crash_and_restart()
    assert [bodies(broker.consume(name)) for name in ("app.static", "app.used")] == [["x"]] * 2

    def listed():
        return {it["name"]: it["dynamic"] for it in broker.admin("queue_list", pattern="app.*")}

    eventually(listed, {"app.>": False, "app.kept": True, "app.static": False})


def test_max_bytes_refuses_until_there_is_room(broker, client):
    broker.create("Q", maxbytes=2500)
    sender = client.sender("Q")
    sender.send_all(["x" * 1000] * 2)
    with refused(2053, about="Q"):
        sender.send("x" * 1000)
    broker.consume("Q")
    sender.send("x" * 1000)


@pytest.mark.parametrize(
    ("policy", "slow_gets", "quick_gets"),
    [
        ("default", [0, 1], [0, 1, 2]),
        ("discardOld", [1, 2], [0, 1, 2]),
        ("rejectIncoming", [0, 1], [0, 1]),
    ],
)
def test_a_topics_limit_applies_to_each_subscriber(broker, client, policy, slow_gets, quick_gets):
    broker.admin(
        "topic_create", name="news.*", attributes={"maxmsgs": "2", "overflowPolicy": policy}
    )
    slow, quick = subscribe(client, "news.*"), subscribe(client, "news.eu")
    publisher = client.sender("topic://news.eu")
    publisher.send_all([0, 1])
    received = consumed(quick)
    if policy == "rejectIncoming":
        with refused(2053):
            publisher.send(2)
    else:
        publisher.send(2)
    assert (consumed(slow), received + consumed(quick)) == (slow_gets, quick_gets)


def test_one_topics_discard_old_spares_the_rest_of_a_wider_subscription(broker, client):
    limits = {"maxmsgs": "1", "overflowPolicy": "discardOld"}
    broker.admin("topic_create", name="a.*", attributes=limits)
    wide = subscribe(client, "a.>")
    broker.put("topic://a.orders.eu", range(5))
    broker.put("topic://a.ticks", [5])
    assert consumed(wide) == list(range(6))


def test_no_entry_locks_the_administrator_out(broker, client):
    for attributes in ({"order": "strict"}, {"get": "disabled"}):
        assert refusal_of(client, "queue_create", name="$TMP$.>", attributes=attributes) == 2046
    broker.create("$TMP$.>", max_bytes=1, max_length=1, put="disabled", flowControl=1)
    assert broker.admin("queue_list")


def test_a_dynamic_queue_is_made_when_a_dead_letter_or_an_alias_needs_it(start_broker):
    broker = start_broker(dev=False)
    broker.create("r.>")
    broker.create("r.in", backout_queue="r.dead", target="")
    broker.create("ALIAS", type="alias", target="r.real")
    broker.put("ALIAS", ["x"])
    broker.put("r.in", ["poison"])
    with broker.connect() as client:
        client.receiver("r.in").get().reject()
    broker.crash_and_restart()
    assert [broker.depth(name) for name in ("r.real", "r.in", "r.dead")] == [1, 0, 1]


def test_subscriptions_select_on_the_sender(broker, client):
    broker.admin("topic_create", name="news", attributes={"sender_name_enforced": "true"})
    subscribers = [
        subscribe(client, "news", selector=f"{SENDER} = '{user}'") for user in ("anonymous", "boss")
    ]
    broker.put("topic://news", [having("x", **{SENDER: "boss"})])
    assert [consumed(each) for each in subscribers] == [["x"], []]


@pytest.mark.parametrize("address", ["Q", None], ids=["link", "relay"])
def test_flow_control_makes_a_producer_wait_and_loses_nothing(broker, client, address):
    broker.create("Q", flowControl="10KB")
    sender, sent = client.sender(address), 0
    sender.wait(lambda: sender.link.credit > 0, "credit")
    assert sender.link.credit == 32
    while sender.link.credit > 0:
        sender.send(Message(address="Q", body=f"{sent:01000}"))
        sent += 1
        assert sent < 50
    assert sent >= 10

    assert [int(body) for body in bodies(broker.consume("Q"))] == list(range(sent))
    sender.send(Message(address="Q", body="there is credit again"))


def test_prefetch_bounds_a_greedy_consumer_but_not_a_modest_one(broker, client):
    broker.create("Q", prefetch=2)
    broker.put("Q", range(20))
    greedy, modest = client.receiver("Q"), client.receiver("Q")
    assert greedy.link.remote_properties["baton-prefetch"] == 2
    greedy.grant(1000)
    first, _ = greedy.next(), greedy.next()
    assert [modest.get().body for _ in range(4)] == [2, 3, 4, 5]
    first.accept()
    assert greedy.next().body == 6
    broker.expect("Q", held=6)


def test_expiration_replaces_the_lifetime_and_is_not_shown(broker):
    hour = Message(body="x", ttl=3600, expiry_time=time.time() + 3600)
    broker.create("LONG", expiration="2hour")
    broker.create("SHORT", expiration="100msec")
    broker.put("LONG", [hour])
    broker.put("SHORT", [hour])
    [got] = broker.consume("LONG")
    assert (got.message.ttl, got.message.expiry_time) == (0, 0)
    broker.expect("SHORT", depth=0, expired=1)


@pytest.mark.parametrize("error", [-3600, 3600])
def test_a_producers_wrong_clock_expires_nothing(broker, error):
    broker.put("Q", [Message(body="x", ttl=60, expiry_time=time.time() + 60 + error)])
    [got] = broker.consume("Q")
    assert got.message.expiry_time == 0
    assert 30 < got.message.ttl <= 60


def test_undelivered_takes_what_asks_for_it_and_cannot_be_removed(broker, client):
    broker.create("Q", maxRedelivery=2)
    preserve = {"JMS_TIBCO_PRESERVE_UNDELIVERED": True}
    broker.put("Q", [having("kept", **preserve), having("dead")])
    receiver = client.receiver("Q")
    for _ in range(4):
        receiver.get().modify(failed=True)
    broker.put("Q", [Message(body="expired", ttl=0.01, properties=preserve), Message(ttl=0.01)])
    broker.expect("Q", depth=0)

    assert bodies(broker.consume(UNDELIVERED)) == ["kept", "expired"]
    assert bodies(broker.consume(DEAD_LETTER_QUEUE)) == ["dead"]
    assert refusal_of(client, "queue_delete", name=UNDELIVERED, force=True) == 2042
    assert (
        refusal_of(client, "bridge_create", source=f"queue:{UNDELIVERED}", target="queue:Q") == 2152
    )


@pytest.mark.parametrize(
    ("attributes", "senders"),
    [
        ({}, [None, None]),
        ({"sender_name": True}, ["admin", None]),
        ({"sender_name_enforced": True}, ["admin", "admin"]),
    ],
)
def test_only_the_broker_names_the_sender(start_broker, attributes, senders):
    broker = start_broker(dev=False)
    broker.create("Q", **attributes)
    forged = {SENDER: "treasury"}
    broker.put("Q", [having(1, **forged), having(2, **forged, JMS_TIBCO_DISABLE_SENDER=True)])
    broker.crash_and_restart()

    assert select(broker.connect(), "Q", f"{SENDER} = 'treasury'").drain() == []
    assert [each.message.properties.get(SENDER) for each in broker.consume("Q")] == senders


def test_tracing_logs_each_step_and_a_body_stays_text(broker):
    broker.create("TRACED", trace="basic")
    broker.put("TRACED", [Message(id="ID:7", body="secret")])
    broker.put("PLAIN", ["quiet", having("two\nlines", JMS_TIBCO_MSG_TRACE="body")])
    broker.consume("TRACED")

    broker.await_log("trace: ", times=4)
    lines = [line.partition("trace: ")[2] for line in broker.log.splitlines() if "trace: " in line]
    assert [line.split()[3:5] for line in lines if line.startswith("TRACED")] == [
        ["arrived", "from"],
        ["was", "delivered"],
        ["was", "acknowledged"],
    ]
    assert lines[0].endswith("id ID:7")
    assert lines[1].endswith(r"body: two\nlines")
    assert len(lines) == 4


def test_a_reliable_delivery_is_never_answered_but_its_refusal_is_counted(broker, client):
    broker.create("Q", maxmsgs=1)
    sender = client.sender(None)
    for address in ("Q", "Q", "$nowhere", "queue://OTHER/Q"):
        annotations = {symbol("x-opt-baton-reliable"): True}
        sender.start(Message(address=address, annotations=annotations), settled=True)
    sender.send(Message(address="STILL.OPEN"))

    assert broker.admin("status")["unreported_refusals"] == 3
    broker.await_log("RELIABLE_DELIVERY")
    assert broker.log.count("RELIABLE_DELIVERY") == 1
