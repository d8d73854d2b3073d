"""The kinds of subscription: how each is named, how long it lasts, and what ends it."""

import pytest
from proton import Message

from harness.broker import Broker
from harness.errors import refused
from harness.links import bodies, counted
from harness.sources import consumed, find_subscription, subscribe
from harness.waiting import eventually

NEWS = "topic://news"
SHARED, GLOBAL = ["shared"], ["shared", "global"]


def coloured(*colours):
    return [Message(body=each, durable=True, properties={"colour": each}) for each in colours]


@pytest.mark.parametrize(
    "leave",
    [lambda it: it.close(), lambda it: it.detach(), lambda it: it.client.vanish()],
    ids=["close", "detach", "vanish"],
)
def test_a_plain_subscription_ends_with_its_consumer(broker, client, leave):
    subscriber = subscribe(client, "news")
    broker.put(NEWS, ["held", "unread"])
    subscriber.get()
    assert broker.subscriptions("name", "durable", "depth") == [(None, False, 2)]

    leave(subscriber)

    eventually(lambda: broker.subscriptions("name"), [])
    assert consumed(subscribe(broker.connect(name=client.name), "news")) == []


@pytest.mark.parametrize(
    "leave",
    [lambda it: it.detach(), lambda it: it.client.close(), lambda it: it.client.vanish()],
    ids=["detach", "disconnect", "vanish"],
)
def test_a_durable_subscription_collects_while_its_consumer_is_away(broker, leave):
    subscriber = subscribe(broker.connect(name="app"), "news", "kept", durable=True)
    broker.put(NEWS, ["unanswered"])
    subscriber.get()
    leave(subscriber)
    eventually(lambda: broker.subscriptions("consumers"), [(0,)])
    broker.put(NEWS, ["missed"])

    namesake = subscribe(broker.connect(name="other"), "news", "kept", durable=True)
    returned = subscribe(broker.connect(name="app"), "news", "kept", durable=True)

    assert consumed(namesake) == []
    assert counted(returned.drain()) == [("unanswered", 1), ("missed", 0)]


def test_a_durable_subscription_has_one_consumer_at_a_time(broker):
    first = subscribe(broker.connect(name="app"), "news", "kept", durable=True)
    with broker.connect(name="app") as second:
        with refused(2429, "amqp:resource-locked"):
            subscribe(second, "news", "kept", durable=True)
        second.links[-1].close()

    broker.put(NEWS, ["undisturbed"])
    assert consumed(first) == ["undisturbed"]


@pytest.mark.parametrize("restart", [Broker.restart, Broker.crash_and_restart])
def test_durable_subscriptions_and_their_messages_survive_a_restart(broker, restart):
    def open_all(client):
        return [
            subscribe(client, "news", "all", durable=True),
            subscribe(client, "#", "red", True, selector="colour = 'red'"),
            subscribe(client, "news", "team", True, GLOBAL),
        ]

    with broker.connect(name="app") as client:
        everything, *_ = open_all(client)
        broker.put(NEWS, [*coloured("red", "blue"), Message(body="non-persistent")])
        everything.get().accept()
    subscribe(broker.connect(), "news", "volatile", capabilities=GLOBAL)
    fields = "name", "client_id", "topic", "selector", "shared"

    restart(broker)

    assert broker.subscriptions(*fields) == [
        ("red", "app", "#", "colour = 'red'", False),
        ("all", "app", "news", None, False),
        ("team", None, "news", None, True),
    ]
    broker.put(NEWS, coloured("green", "red"))
    assert [consumed(each) for each in open_all(broker.connect(name="app"))] == [
        ["blue", "green", "red"],
        ["red", "red"],
        ["red", "blue", "green", "red"],
    ]


@pytest.mark.parametrize("durable", [False, True], ids=["shared", "shared durable"])
@pytest.mark.parametrize("capabilities", [SHARED, GLOBAL], ids=["client id", "no client id"])
def test_consumers_divide_a_shared_subscription(broker, durable, capabilities):
    def join(client_id, link_name):
        return subscribe(broker.connect(name=client_id), "news", link_name, durable, capabilities)

    first = join("app", "team")
    second = join("other" if capabilities == GLOBAL else "app", "team|2")
    outsider = subscribe(broker.connect(name="outsider"), "news", "team", durable, SHARED)
    broker.put(NEWS, range(4))
    assert (bodies(first.take(2)), consumed(second)) == ([0, 1], [2, 3])
    assert consumed(outsider) == [0, 1, 2, 3]

    first.detach()
    assert counted(second.drain()) == [(0, 1), (1, 1)]
    second.detach()
    broker.put(NEWS, [4])

    assert consumed(join("app", "team|3")) == ([0, 1, 4] if durable else [])


def test_a_durable_name_is_either_shared_or_not_but_a_volatile_one_is_apart(broker, client):
    subscribe(client, "news", "name", durable=True).detach()
    with refused(2429, "amqp:resource-locked"):
        subscribe(client, "news", "name|2", True, SHARED)
    subscribe(client, "news", "name|volatile1", capabilities=SHARED)

    assert sorted(broker.subscriptions("durable", "shared")) == [(False, True), (True, False)]


def test_no_local_leaves_out_the_same_connection(broker):
    client = broker.connect(name="app")
    subscriber = subscribe(client, "news", no_local=True)
    client.sender(NEWS).send("own")
    broker.connect(name="app").sender(NEWS).send("from a namesake")

    assert consumed(subscriber) == ["from a namesake"]


def test_durable_no_local_leaves_out_the_same_client_id_even_after_a_crash(broker):
    subscribe(broker.connect(name="app"), "news", "kept", durable=True, no_local=True)
    broker.crash_and_restart()
    client = broker.connect(name="app")
    client.sender(NEWS).send("own")
    broker.put(NEWS, ["foreign"])

    assert consumed(subscribe(client, "news", "kept", durable=True, no_local=True)) == ["foreign"]


def test_closing_the_link_unsubscribes_for_good(broker, client):
    subscribe(client, "news", "closed", durable=True).close()
    subscribe(client, "news", "found", durable=True).detach()
    broker.put(NEWS, ["discarded"])
    found = find_subscription(client, "found")
    assert found.address == "news"
    found.close()

    broker.crash_and_restart()

    assert broker.subscriptions("name") == []
    assert broker.admin("status")["messages"] == 0


def test_unsubscribing_an_unknown_name_is_refused(broker, client):
    subscribe(broker.connect(), "news", "anothers", durable=True).detach()
    for name in ("unknown", "anothers"):
        with refused(2428, "amqp:not-found", about=name):
            find_subscription(client, name)


def test_unsubscribing_is_refused_while_a_consumer_or_unit_of_work_uses_it(broker):
    user, other = broker.connect(name="app"), broker.connect(name="app")
    subscriber = subscribe(user, "news", "kept", durable=True)
    with refused(2429, "amqp:resource-locked"):
        find_subscription(other, "kept")

    broker.put(NEWS, ["held"])
    transaction = user.transaction()
    subscriber.get(transaction)
    subscriber.detach()
    with refused(2429, "amqp:resource-locked"):
        find_subscription(user, "kept")

    transaction.commit()
    broker.admin("subscription_delete", name="kept", client_id="app")
    assert broker.subscriptions("name") == []


@pytest.mark.parametrize(
    "change",
    [{"topic": "#"}, {"selector": "colour = 'red'"}, {"no_local": True}],
    ids=["topic", "selector", "no-local"],
)
def test_a_changed_subscription_is_replaced_unless_it_is_in_use(broker, change):
    def open_with(**settings):
        settings = {"topic": "news", "name": "kept", "durable": True} | settings
        return subscribe(broker.connect(name="app"), **settings)

    original = open_with()
    broker.put(NEWS, coloured("red"))
    with refused(2429, "amqp:resource-locked"):
        open_with(**change)
    assert broker.subscriptions("depth") == [(1,)]

    original.detach()
    assert consumed(open_with(**change)) == []
    broker.put(NEWS, coloured("red"))
    broker.crash_and_restart()

    assert broker.subscriptions(*change, "depth") == [(*change.values(), 1)]
    assert consumed(open_with(**change)) == ["red"]


def test_p19_a_replacement_is_still_shared_and_durable(broker):
    def join(colour):
        return subscribe(broker.connect(), "news", "team", True, GLOBAL, f"colour = '{colour}'")

    join("red").detach()
    broker.put(NEWS, coloured("red"))
    first, second = join("blue"), join("blue")
    broker.put(NEWS, coloured("blue", "red", "blue"))

    assert (first.get().body, second.get().body) == ("blue", "blue")
    assert first.drain() == second.drain() == []
    broker.crash_and_restart()
    assert broker.subscriptions("shared", "durable", "depth") == [(True, True, 2)]
