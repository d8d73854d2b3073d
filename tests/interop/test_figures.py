"""The `figures` command: what the engine counts and measures."""

import time

import pytest
from proton import Message, symbol

from harness.access import add_user, log_in
from harness.broker import DEAD_LETTER_QUEUE, TOKEN
from harness.errors import RefusedError, refused
from harness.waiting import wait_until


def named(figures, part, name):
    [found] = [it for it in figures[part] if it["name"] == name]
    return found


def of_queue(broker, name, *fields):
    queue = named(broker.admin("figures", latency=True), "queues", name)
    return tuple(queue[field] for field in fields)


def refusals(broker, code):
    [found] = [it for it in broker.admin("figures")["refusals"] if it["code"] == code]
    return found


def now_ms():
    return int(time.time() * 1000)


def test_messages_are_counted_also_after_their_queue_has_gone(broker, client):
    broker.put("Q", ["a", "b", "c"])
    receiver = client.receiver("Q")
    receiver.get().modify(failed=True)
    receiver.get().accept()
    receiver.get().reject()
    receiver.close()
    fields = "depth", "enqueued", "dequeued", "backouts", "dead_lettered", "purpose"
    assert of_queue(broker, "Q", *fields) == (1, 3, 1, 2, 1, "plain")
    assert of_queue(broker, DEAD_LETTER_QUEUE, "depth", "purpose") == (1, "dead_letter")
    assert named(broker.admin("figures"), "stores", "$sys.failsafe")["messages"] == 2
    broker.admin("queue_delete", name="Q", purge=True)
    figures = broker.admin("figures")
    assert (figures["enqueued"], figures["dequeued"], figures["status"]["messages"]) == (4, 1, 1)
    # Neither the redelivery nor the admin replies count.
    assert sum(figures["latency"]["counts"]) == 2


def test_latency_is_the_wait_for_the_first_consumer(broker):
    before = now_ms()
    broker.put("Q", ["m"])
    wait_until(lambda: of_queue(broker, "Q", "oldest_ms")[0] > 100, "the message to age")
    broker.browse("Q")
    assert of_queue(broker, "Q", "latency") == (None,)
    broker.consume("Q")
    latency, oldest = of_queue(broker, "Q", "latency", "oldest_ms")
    assert (sum(latency["counts"][:7]), sum(latency["counts"]), oldest) == (0, 1, None)
    assert 100 < latency["sum_us"] / 1000 <= now_ms() - before + 5
    assert named(broker.admin("figures"), "queues", "Q")["latency"] is None


def test_a_delivery_delay_is_neither_age_nor_latency(broker, client):
    due = now_ms() + 400
    annotations = {symbol("x-opt-delivery-time"): due}
    client.sender("Q").send(Message(body="m", annotations=annotations))
    client.receiver("Q").get()
    figures = broker.admin("figures")
    assert figures["at"] - named(figures, "queues", "Q")["oldest_ms"] >= due
    assert figures["latency"]["sum_us"] / 1000 <= figures["at"] - due


def test_the_oldest_age_is_known_when_the_message_is_only_on_disk(broker):
    def put_at():
        figures = broker.admin("figures")
        return figures["at"] - named(figures, "queues", "Q")["oldest_ms"]

    broker.put("Q", [Message(body="first", durable=True, priority=1)])
    first = put_at()
    wait_until(lambda: now_ms() > first + 20, "the clock")
    # With no consumer, this much sends the page out of memory.
    broker.put("Q", [Message(body="x" * 100_000, durable=True, priority=1)] * 5)
    broker.put("Q", ["a later one, of a higher priority"])
    assert broker.admin("status")["cache_bytes"] < 100_000
    assert put_at() == first
    stopped = now_ms()
    broker.restart()
    assert put_at() >= stopped
    broker.browse("Q")
    assert put_at() == first


@pytest.mark.parametrize("attributes", [{"order": "strict"}, {"token": True}], ids=str)
def test_it_tells_who_holds_and_how_many_wait(broker, attributes):
    broker.create("Q", **attributes)
    broker.put("Q", [TOKEN])
    holder = broker.connect(name="holder")
    unit = holder.transaction()
    holder.receiver("Q").get(unit)
    for _ in range(2):
        broker.connect().receiver("Q").grant(1)
    [connection] = [
        it["id"] for it in broker.admin("connection_list") if it["client_id"] == "holder"
    ]
    wait_until(lambda: of_queue(broker, "Q", "holder", "waiters") == (connection, 2), "the line")
    oldest = broker.admin("figures")["oldest_unit"]
    assert (oldest and oldest["connection"]) == (None if "token" in attributes else connection)


def test_publications_count_on_each_topic_that_covers_them(broker, client):
    broker.admin("topic_create", name="a.>")
    client.receiver("topic://a.b")
    for topic in ("a.b", "a.b", "a.c", "z"):
        broker.put(f"topic://{topic}", ["m"])
    broker.admin("topic_alter", name="a.>", attributes={"description": "altered"})
    topics = [tuple(it.values()) for it in broker.admin("figures")["topics"]]
    assert topics == [("a.>", 3, 0), ("a.b", 2, 1)]


def test_refusals_are_counted_and_the_last_few_kept(start_broker):
    broker = start_broker(dev=False)
    broker.create("Q", max_depth=1)
    broker.put("Q", ["m"])
    add_user(broker, "app")
    client = broker.connect()
    for _ in range(3):
        with refused(2053):
            client.sender("Q").send("m")
    full = refusals(broker, 2053)
    assert [(it["count"], it["refusal"]["object"]) for it in full["recent"]] == [(3, "Q")]

    for number in range(10):
        with refused(2085):
            client.sender(f"MISSING{number}")
    # To ask whether it exists is no fault.
    client.admin("queue_show", name="MISSING")
    unknown = refusals(broker, 2085)
    assert unknown["count"] == 10
    assert [it["refusal"]["object"][-1] for it in unknown["recent"]] == list("98765432")

    client.admin("user_alter", name="app", attributes={"enabled": "a-secret"})
    assert "a-secret" not in str(refusals(broker, 2046))

    with pytest.raises(RefusedError):
        broker.connect(user="app", password="wrong")
    app = log_in(broker, "app")
    for _ in range(2):
        with refused(2035):
            app.sender("Q")
    lack, login = refusals(broker, 2035)["recent"]
    assert (lack["count"], lack["is_login"], lack["lacked"]) == (2, False, ["send", "--queue Q"])
    assert lack["refusal"]["remedy"] == "baton grant send --queue Q --user app"
    assert (login["user"], login["is_login"]) == ("app", True)
    assert broker.admin("figures")["failed_logins"] == 1
