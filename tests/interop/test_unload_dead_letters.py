"""`baton dlq`."""

import json
import subprocess

import pytest
from proton import Message

from harness.access import add_user, log_in
from harness.broker import DEAD_LETTER_QUEUE
from harness.commands import baton, command
from harness.errors import RefusedError
from harness.links import bodies, counted
from harness.sources import consumed, subscribe
from harness.waiting import DEADLINE_SECONDS

LONG = "x" * 700_000


def letter(body, reason, source, **fields):
    properties = {"BATON_DLQ_REASON": str(reason), "BATON_DLQ_SOURCE": source}
    return Message(body=body, durable=True, properties=properties, **fields)


def reject_all(broker, queue, messages):
    broker.put(queue, messages)
    with broker.connect() as client:
        for each in client.receiver(queue).drain():
            each.reject()


def listed(broker, *words):
    groups = json.loads(baton(broker, "dlq", "list", "--json", *words).stdout)
    return [(it["queue"], it["reason"], it["source"], it["count"]) for it in groups]


def test_letters_are_listed_and_retried_from_both_dead_letter_queues(broker):
    broker.create("DEAD", max_depth=2)
    broker.admin("manager_alter", attributes={"dead_letter_queue": "DEAD"})
    once = Message(body="a1", durable=True, properties={"BATON_DEDUP_ID": "1", "own": 1})
    reject_all(broker, "A", [once, LONG, "a3"])
    broker.put(DEAD_LETTER_QUEUE, ["stray", letter(LONG, 2053, "B"), letter("a4", 2053, "A")])
    assert listed(broker) == [
        ("DEAD", 65536, "A", 2),
        (DEAD_LETTER_QUEUE, None, "", 1),
        (DEAD_LETTER_QUEUE, 2053, "A", 1),
        (DEAD_LETTER_QUEUE, 2053, "B", 1),
        (DEAD_LETTER_QUEUE, 65536, "A", 1),
    ]
    assert "2053 MQRC_Q_FULL  B" in baton(broker, "dlq", "list", "--reason", "q_full").stdout

    assert baton(broker, "dlq", "retry", "--source", "A").stdout == "Retried 4 dead letters.\n"
    broker.crash_and_restart()
    back = broker.browse("A")
    assert bodies(back) == ["a1", LONG, "a3", "a4"]
    assert back[0].message.properties == {"own": 1, "BATON_DLQ_DEDUP_ID": "1"}
    assert bodies(broker.browse(DEAD_LETTER_QUEUE)) == ["stray", LONG]


def test_a_refused_letter_stays_as_it_was_and_others_move(broker, client):
    broker.create("FULL", max_depth=1)
    broker.create("QM2", usage="xmit")
    news, audit = subscribe(client, "news"), subscribe(client, "bills")
    sources = [
        "FULL",
        "FULL",
        "queue://QM2/FAR",
        "queue://QM3/FAR",
        "queue://QM1/NEAR",
        "topic://news",
    ]
    broker.put(DEAD_LETTER_QUEUE, [letter(n, 2053, it) for n, it in enumerate(sources)])
    broker.put("topic://bills", ["bill"])
    audit.get().reject()
    broker.expect(DEAD_LETTER_QUEUE, depth=7)

    retried = baton(broker, "dlq", "retry", status=1)
    assert retried.stdout == "Retried 4 dead letters.\n"
    assert all(f"left 1 dead letter: {it}" in retried.stderr for it in (2045, 2053, 2087))
    assert counted(broker.browse(DEAD_LETTER_QUEUE)) == [(1, 0), (3, 0), ("bill", 0)]
    assert [bodies(it) for it in (broker.browse("FULL"), broker.browse("NEAR"), news.drain())] == [
        [0],
        [4],
        [5],
    ]
    assert broker.browse("QM2")[0].message.properties == {"BATON_XMIT_TO": "queue://QM2/FAR"}

    baton(broker, "dlq", "forward", "--to", "KEPT", "--reason", "2053", "--count", "1")
    selector = "BATON_DLQ_SOURCE = 'subscriber://bills'"
    baton(broker, "dlq", "forward", "--to", "KEPT", "-s", selector, "--no-header")
    assert listed(broker, "KEPT") == [("KEPT", None, "", 1), ("KEPT", 2053, "FULL", 1)]
    assert (
        "there already"
        in baton(broker, "dlq", "forward", "--to", DEAD_LETTER_QUEUE, status=1).stderr
    )
    assert bodies(broker.browse(DEAD_LETTER_QUEUE)) == [3]


def test_a_subscriptions_letter_goes_back_to_it_alone(broker):
    def join(client_id, name, *capabilities):
        client = broker.connect(name=client_id)
        return subscribe(client, "bills", name=name, durable=True, capabilities=capabilities)

    broker.create("PAY")
    keys = [("a", "PAY"), ("b/%2F", "queue://QM1/PAY"), ("c", "PAY", "shared", "global")]
    gone, content = join("gone", "PAY"), join("content", "PAY")
    rejecting = [*(join(*key) for key in keys), gone]
    broker.put("topic://bills", [LONG])
    for each in rejecting:
        each.get().reject()
    assert consumed(content) == [LONG]
    broker.expect(DEAD_LETTER_QUEUE, depth=4)
    gone.close()
    assert [it[2] for it in listed(broker, "--source", "PAY")] == [
        f"subscription://{it}" for it in ("PAY", "a/PAY", "gone/PAY")
    ]

    retried = baton(broker, "dlq", "retry", status=1)
    assert retried.stdout == "Retried 3 dead letters.\n"
    assert "left 1 dead letter: 2428" in retried.stderr
    broker.crash_and_restart()
    assert [consumed(join(*key)) for key in keys] == [[LONG]] * 3
    assert (consumed(join("content", "PAY")), broker.depth("PAY")) == ([], 0)


def test_only_an_administrator_puts_to_a_subscription(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app", "send queue >", "publish topic >")
    with pytest.raises(RefusedError, match="2035"):
        log_in(broker, "app").sender("subscription://a/PAY")
    with pytest.raises(RefusedError, match="2428"):
        broker.connect().sender("subscription://a/PAY")


def test_rules_are_tried_in_order_and_as_often_as_they_say(broker):
    broker.create("SHUT", put="disabled")
    broker.create("DEAD", order="strict", turn=10)
    letters = [letter(LONG, 2051, "SHUT"), letter("back", 2053, "OPEN"), "stray"]
    letters += [letter("old", 258, "OPEN"), letter("kept", 2035, "OPEN")]
    letters += [letter("ask", 2085, "GONE", reply_to="ASKER"), letter("ask", 2085, "GONE")]
    broker.put("DEAD", letters)
    table = """INPUTQ(dead) INPUTQM(qm1) RETRYINT(0) WAIT(NO)
        REASON(MQFB_EXPIRATION) ACTION(DISCARD)
        REASON(MQRC_NOT_AUTHORIZED) ACTION(IGNORE)
        DESTQ(G*) ACTION(FWD) FWDQ(&REPLYQ) HEADER(NO)
        DESTQ(????) REASON(2085) ACTION(IGNORE)
        ACTION(RETRY) RETRY(3)
        ACTION(FWD) FWDQ(LAST)"""
    assert "standard input:8:" in baton(broker, "dlq", "run", stdin=table + "\nX", status=1).stderr
    assert "2058" in baton(broker, "dlq", "run", "DEAD", "QM2", stdin=table, status=1).stderr
    assert broker.depth("DEAD") == 7

    *attempts, totals = map(
        json.loads, baton(broker, "dlq", "run", "--json", stdin=table).stdout.splitlines()
    )
    shut = [(it["line"], it["attempt"], it["to"]) for it in attempts if it["source"] == "SHUT"]
    assert shut == [(6, 1, "SHUT"), (6, 2, "SHUT"), (6, 3, "SHUT"), (7, 1, "LAST")]
    assert totals == {"retried": 1, "forwarded": 2, "discarded": 1, "left": 3}
    assert counted(broker.browse("DEAD")) == [("stray", 0), ("kept", 0), ("ask", 0)]
    assert [bodies(broker.browse(it)) for it in ("OPEN", "ASKER", "LAST")] == [
        ["back"],
        ["ask"],
        [LONG],
    ]
    assert listed(broker, "LAST") + listed(broker, "ASKER") == [
        ("LAST", 2051, "SHUT", 1),
        ("ASKER", None, "", 1),
    ]


def test_no_letter_is_discarded_for_what_another_is(broker):
    broker.create("SMALL", max_bytes=1000)
    twins = [letter("twin", 258, "Q") for _ in range(2)]
    twins[0].durable = False
    sizes = [letter(body, 2053, "SMALL") for body in ("x" * 2000, "fits")]
    broker.put(DEAD_LETTER_QUEUE, twins + sizes)
    table = """WAIT(NO)
        PERSIST(MQPER_NOT_PERSISTENT) ACTION(DISCARD)
        ACTION(RETRY)
        ACTION(DISCARD)"""
    said = baton(broker, "dlq", "run", stdin=table).stdout
    assert "Retried 2, forwarded 0 and discarded 2; 0 left" in said
    assert [it.message.durable for it in broker.browse("Q")] == [True]
    assert bodies(broker.browse("SMALL")) == ["fits"]


def test_a_waiting_handler_retries_at_its_interval_and_outlasts_a_restart(broker, tmp_path):
    broker.create("Q", put="disabled")
    rules = tmp_path / "rules"
    rules.write_text("RETRYINT(1)\nDESTQ(Q) ACTION(RETRY) RETRY(99)")
    broker.put(DEAD_LETTER_QUEUE, [letter("other", 2051, "R"), letter("first", 2051, "Q")])
    words = command(broker, "dlq", "run", "--file", rules)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env={}) as handler:
        try:
            assert "attempt 1 of 99 failed: 2051" in handler.stdout.readline()
            broker.alter("Q", put="enabled")
            broker.expect("Q", depth=1)
            broker.restart()
            broker.put(DEAD_LETTER_QUEUE, [letter("second", 2051, "Q", priority=9)])
            broker.expect("Q", depth=2)
            broker.expect(DEAD_LETTER_QUEUE, depth=1, held=0)
        finally:
            handler.terminate()
        assert handler.wait(DEADLINE_SECONDS) == 0
        assert "Retried 2, forwarded 0 and discarded 0;" in handler.stdout.read()
