"""Bridges, aliases and models."""

from proton import Message

from harness.errors import refused
from harness.links import bodies
from harness.sources import consumed, subscribe


def bridge(broker, source, target, selector=None):
    broker.admin("bridge_create", source=source, target=target, selector=selector)


def test_bridges_copy_by_selector_between_any_kinds_and_only_once(broker):
    bridge(broker, "topic:orders.>", "queue:BIG", "amount > 10")
    bridge(broker, "topic:orders.eu", "queue:BIG", "amount > 100")
    bridge(broker, "queue:BIG", "topic:alerts")
    bridge(broker, "queue:in.*", "queue:in.all")
    broker.crash_and_restart()
    alerts = subscribe(broker.connect(), "alerts")

    broker.put(
        "topic://orders.eu", [Message(body=n, properties={"amount": n}) for n in (5, 50, 500)]
    )
    broker.put("BIG", ["direct"])
    broker.put("in.a", ["a"])
    broker.put("in.all", ["all"])

    assert bodies(broker.consume("BIG")) == [50, 500, 500, "direct"]
    assert consumed(alerts) == ["direct"]
    assert [bodies(broker.consume(name)) for name in ("in.a", "in.all")] == [["a"], ["a", "all"]]


def test_a_copy_is_part_of_the_producers_unit_of_work(broker, client):
    broker.create("COPY", max_depth=1)
    bridge(broker, "queue:Q", "queue:COPY")
    sender, large = client.sender("Q"), "x" * 600_000
    for ending in ("rollback", "commit"):
        unit = client.transaction()
        sender.send(large, unit)
        assert broker.depth("COPY") == 0
        getattr(unit, ending)()
    with refused(2053, about="COPY"):
        sender.send("neither queue gets this")
    broker.crash_and_restart()
    assert [bodies(broker.consume(name)) for name in ("Q", "COPY")] == [[large], [large]]


def test_a_bridge_keeps_its_ends_and_mistakes_are_refused(broker, client):
    def code(command, **arguments):
        return client.admin(command, **arguments)["refused"]["code"]

    bridge(broker, "queue:A", "queue:B")
    assert [code("queue_delete", name=name) for name in "AB"] == [2042, 2042]
    mistakes = {"queue:B": 2100, "queue:A": 2046, "topic:x.*": 2152, "B": 2152}
    assert {it: code("bridge_create", source="queue:A", target=it) for it in mistakes} == mistakes
    assert code("bridge_create", source="queue:A", target="queue:C", selector="a =") == 2459

    broker.admin("bridge_delete", source="queue:A", target="queue:B")
    broker.put("A", ["not copied"])
    assert (broker.admin("bridge_list"), broker.depth("B")) == ([], 0)


def test_an_alias_follows_its_target_and_has_its_own_inhibits(broker, client):
    broker.create("ALIAS", type="alias", target="ONE")
    with refused(2082, about="ALIAS"):
        client.sender("ALIAS")
    broker.create("ONE")
    sender, receiver = client.sender("ALIAS"), client.receiver("ALIAS")
    sender.send("by both names")
    assert (broker.depth("ONE"), consumed(receiver)) == (1, ["by both names"])

    news = subscribe(client, "news")
    broker.alter("ALIAS", target="topic://news", get="disabled")
    sender.send("published")
    assert consumed(news) == ["published"]
    with refused(2016, about="ALIAS"):
        receiver.wait_for_detach()
    broker.alter("ALIAS", put="disabled")
    with refused(2051, about="ALIAS"):
        sender.send("refused")
    broker.create("CHAIN", type="alias", target="ALIAS")
    with refused(2001):
        client.sender("CHAIN")


def test_opening_a_model_makes_a_queue_like_it(broker, client):
    broker.create("TEMP", type="model", max_depth=3)
    broker.create("PERM", type="model", definition_type="permanent", max_depth=4)
    temporary, permanent = client.receiver("TEMP"), client.receiver("PERM")
    names = [temporary.address, permanent.address]
    broker.expect(names[0], type="local", temporary=True, max_depth=3)
    broker.put(names[1], ["lasts"])
    with refused(2057, about="PERM"):
        client.sender(None).send(Message(address="PERM"))

    temporary.close()
    with refused(2085):
        client.sender(names[0])
    broker.crash_and_restart()
    broker.expect(names[1], type="local", depth=1, max_depth=4)
