"""Publishing: who gets a publication, and when."""

import random
import re
from pathlib import Path

import pytest
from proton import Described, Message, symbol, ulong

from harness.errors import refused
from harness.links import bodies, counted
from harness.sources import consumed, subscribe, temporary_topic

DELETE_ON_CLOSE = Described(ulong(0x2B), [])


def resident_memory(broker):
    status = Path(f"/proc/{broker.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) << 10


def temporary_messages(broker):
    return sum(queue["depth"] for queue in broker.admin("queue_list", pattern="$*"))


def test_a_publication_goes_to_those_subscribed_at_that_moment(broker, client):
    broker.put("topic://news", ["unheard"])
    early = client.receiver("topic://news")
    broker.put("topic://news", ["first"])
    late = subscribe(broker.connect(), "news")
    broker.put("topic://news", ["second"])

    assert (consumed(early), consumed(late)) == (["first", "second"], ["second"])


def test_wildcards(client):
    topics = ["a", "a.b", "a/c", "a.b.c", "a/x.c", "a.b.x.c", "ab", "z.b"]
    expected = {
        "a/b": ["a.b"],
        "*": ["a", "ab"],
        "a.*": ["a.b", "a/c"],
        "+/b": ["a.b", "z.b"],
        "a.*.c": ["a.b.c", "a/x.c"],
        "a.>": ["a.b", "a/c", "a.b.c", "a/x.c", "a.b.x.c"],
        "a/#": ["a", "a.b", "a/c", "a.b.c", "a/x.c", "a.b.x.c"],
        "a.#.c": ["a/c", "a.b.c", "a/x.c", "a.b.x.c"],
        "#.b.#": ["a.b", "a.b.c", "a.b.x.c", "z.b"],
        "#.#": topics,
        ">": topics,
    }
    subscribers = {pattern: subscribe(client, pattern) for pattern in expected}
    for topic in topics:
        client.sender(f"topic://{topic}").send(topic)

    assert {pattern: consumed(each) for pattern, each in subscribers.items()} == expected


def test_a_misplaced_wildcard_is_refused(client):
    with refused(2152, "amqp:invalid-field", about="a.*"):
        client.sender("topic://a.*")
    for pattern in ("a.>.c", "a.b*"):
        with refused(2152, "amqp:invalid-field", about=pattern):
            subscribe(client, pattern)


def test_a_bare_name_means_a_queue_before_a_topic(broker, client):
    subscriber = subscribe(client, "NAME")
    broker.put("NAME", ["published"])
    broker.create("NAME")
    broker.put("NAME", ["queued"])

    assert (consumed(subscriber), bodies(broker.browse("NAME"))) == (["published"], ["queued"])


def test_the_anonymous_relay_publishes(client):
    subscriber = subscribe(client, "news.*")
    relay = client.sender(None)
    relay.send(Message(address="topic://news.home", body="by prefix"))
    with refused(2152):
        relay.send(Message(address="topic://news.*", body="to a wildcard"))
    relay.send(Message(address="topic://news/away", body="afterwards"))

    assert consumed(subscriber) == ["by prefix", "afterwards"]


def test_a_transacted_publication_appears_everywhere_at_commit_or_nowhere(broker, client):
    reader = broker.connect()
    subscribers = [subscribe(reader, "news"), subscribe(reader, "news", "kept", durable=True)]
    sender = client.sender("topic://news")
    discarded, kept = client.transaction(), client.transaction()
    sender.send("discarded", discarded)
    sender.send_all([1, 2], kept)
    latecomer = subscribe(reader, "news")
    assert [consumed(each) for each in subscribers] == [[], []]

    discarded.rollback()
    kept.commit()

    assert [consumed(each) for each in subscribers] == [[1, 2], [1, 2]]
    assert consumed(latecomer) == []


def test_a_commit_survives_the_loss_of_a_subscriber(broker, client):
    leaving = subscribe(client, "news", "leaving", durable=True)
    staying = subscribe(client, "news", "staying", durable=True)
    transaction = client.transaction()
    client.sender("topic://news").send_all(["short", "long" * 200_000], transaction)
    leaving.close()
    transaction.commit()

    assert [len(body) for body in consumed(staying)] == [5, 800_000]


def test_one_subscribers_rollback_does_not_touch_another(broker, client):
    failing, other = subscribe(client, "news"), subscribe(client, "news")
    broker.put("topic://news", [1, 2])
    transaction = client.transaction()
    failing.get(transaction)
    transaction.rollback()

    assert counted(failing.drain()) == [(1, 1), (2, 0)]
    assert counted(other.drain()) == [(1, 0), (2, 0)]


@pytest.mark.parametrize("persistent", [True, False], ids=["persistent", "non-persistent"])
def test_a_large_publication_reaches_durable_and_plain_subscribers(start_broker, persistent):
    broker = start_broker("--memory-limit", "8MiB")
    body = random.Random(1).randbytes(10 << 20)
    with broker.connect(name="app") as client:
        subscribe(client, "scans", "away", durable=True).detach()
        subscribers = [subscribe(client, "scans") for _ in range(2)]
        subscribers.append(subscribe(client, "scans", "present", durable=True))
        broker.put("topic://scans", [Message(body=body, durable=persistent, inferred=True)])
        intact = [consumed(each) == [body] for each in subscribers]
        assert intact == [True] * 3

    broker.crash_and_restart()

    assert broker.subscriptions("name", "depth") == [("away", int(persistent)), ("present", 0)]
    returned = subscribe(broker.connect(name="app"), "scans", "away", durable=True)
    intact = consumed(returned) == ([body] if persistent else [])
    assert intact


def test_p16_a_stalled_subscriber_is_spooled_and_holds_nobody_up(start_broker):
    broker = start_broker("--memory-limit", "8MiB")
    padding, batch, total = bytes(64 << 10), 32, 2048
    # A client does no I/O unless it is asked to, so this one stops reading its socket.
    stalled = subscribe(broker.connect(), "feed")
    stalled.grant(total)
    fast = subscribe(broker.connect(), "feed")
    sender = broker.connect().sender("topic://feed")
    memory_before = resident_memory(broker)

    for first in range(0, total, batch):
        numbers = list(range(first, first + batch))
        sender.send_all(Message(id=number, body=padding, inferred=True) for number in numbers)
        deliveries = fast.take(batch)
        assert [each.message.id for each in deliveries] == numbers
        for each in deliveries:
            each.accept()

    assert resident_memory(broker) - memory_before < total * len(padding) / 2
    assert [stalled.next().message.id for _ in range(total)] == list(range(total))


def test_anyone_may_publish_to_a_temporary_topic_but_only_its_owner_subscribes(broker, client):
    creator = temporary_topic(client)
    assert creator.address.startswith("$tmp.")
    second = subscribe(client, creator.address)
    stranger = broker.connect()
    wildcards = [subscribe(stranger, pattern) for pattern in ("#", ">", "*.*.*")]
    with refused(2085, "amqp:not-found"):
        subscribe(stranger, "$tmp.>")
    with refused(2035, "amqp:unauthorized-access"):
        subscribe(stranger, creator.address)
    with refused(2035, "amqp:unauthorized-access"):
        subscribe(client, creator.address, "kept", durable=True)

    broker.put(creator.address, ["reply"])

    assert (consumed(creator), consumed(second)) == (["reply"], ["reply"])
    assert [consumed(each) for each in wildcards] == [[], [], []]


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_p20_a_dynamic_node_goes_when_its_link_closes(broker, client, kind):
    def dynamic(link):
        link.source.dynamic = True
        link.source.capabilities.put_symbol(symbol(f"temporary-{kind}"))
        link.source.properties.put_dict({symbol("lifetime-policy"): DELETE_ON_CLOSE})

    creator = client.receiver(None, dynamic)
    name = creator.address
    earlier = client.sender(name)
    earlier.send("unread")
    assert temporary_messages(broker) == 1

    creator.close()

    for address in (name, f"{kind}://{name}"):
        with refused(2085, "amqp:not-found"):
            client.sender(address)
        with refused(2085, "amqp:not-found"):
            client.receiver(address)
    with refused(2052 if kind == "queue" else 2085):
        earlier.send("too late")
    assert temporary_messages(broker) == 0
    assert broker.subscriptions("topic") == []
    assert name not in [each["name"] for each in broker.admin("queue_list", pattern="$*")]


def test_without_dev_a_topic_must_be_created_by_name_or_pattern(start_broker):
    broker = start_broker(dev=False)
    client = broker.connect()
    subscribe(client, "#", "all", durable=True).detach()
    with refused(2085, "amqp:not-found", about="news"):
        client.sender("topic://news")
    with refused(2085, "amqp:not-found", about="news"):
        subscribe(client, "news")
    with refused(2085, "amqp:not-found", about="news"):
        client.sender(None).send(Message(address="topic://news"))

    broker.admin("topic_create", name="news")
    broker.admin("topic_create", name="prices.*")
    broker.crash_and_restart()

    client = broker.connect(name=client.name)
    for address in ("news", "topic://prices/eur"):
        client.sender(address).send(address)
    with refused(2085):
        client.sender("topic://prices.eur.spot")
    assert consumed(subscribe(client, "#", "all", durable=True)) == ["news", "topic://prices/eur"]


def test_a_topic_is_deleted_only_once_it_has_no_subscription(start_broker):
    broker = start_broker(dev=False)
    broker.admin("topic_create", name="news")
    client = broker.connect()
    subscriber, sender = subscribe(client, "news"), client.sender("news")
    [topic] = broker.admin("topic_list")
    assert (topic["name"], topic["defined"], topic["subscriptions"]) == ("news", True, 1)
    assert client.admin("topic_delete", name="news")["refused"]["code"] == 2042

    subscriber.close()
    broker.admin("topic_delete", name="news")

    with refused(2085):
        sender.send("too late")
    assert broker.admin("topic_list") == []
