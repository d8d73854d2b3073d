"""The pages about queues, topics and messages."""

import json
import re
import shlex
import sqlite3
from contextlib import closing

from harness.waiting import wait_until
from manual.output import assert_shows, assert_shows_json
from manual.page import follows


def with_proton(host, script):
    """Runs statements that have the interoperability tests' client at hand."""
    imports = "import json\nfrom proton import Message\nfrom harness.client import Client\n"
    host.write("script.py", imports + script)
    return host.run("python script.py")


def poison(host, queue, **expected):
    worker = host.start(f"baton consume {queue} --exec false")
    host.expect(f"baton queue show {queue}", **expected)
    worker.stop()


@follows("docs/destinations.md")
def test_destinations(page, host):
    host.serve()
    host.run("baton queue create AUDIT")
    host.follow(page.rest())
    host.run("baton put ORDERS.IN aliased && baton publish orders.eu dear -p amount:int=2000")
    assert host.take("ORDERS") + host.take("AUDIT") == ["aliased", "dear"]


@follows("docs/topics.md")
def test_topics(page, host):
    host.serve("baton serve")
    host.follow(page.until("baton subscribe"))
    subscriber = host.start(page.step("baton subscribe"))
    wait_until(lambda: host.json("baton subscription list"), "the subscription")
    host.follow(page.until("baton browse"))
    subscriber.await_output("2410\n")

    host.run("for name in ORDERS ORDERS.EU REMINDERS; do baton queue create $name; done")
    host.run("baton put ORDERS near --priority 5 -p region=EU -p amount:int=200")
    host.run("baton put ORDERS far --priority 5 -p region=US -p amount:int=200")
    selector = shlex.quote(page.step("BETWEEN").text)
    assert host.run(f"baton browse ORDERS --selector {selector}") == "near\n"
    host.follow(page.rest())
    assert host.take("ORDERS.EU") == ["near"]
    assert "2033" in host.run("baton get REMINDERS", status=1)


@follows("docs/ordering.md")
def test_ordering(page, host):
    def await_halt(failures):
        wait_until(lambda: host.path("tried").read_text() == "bad" * failures, "the failures")
        wait_until(lambda: host.json("baton queue show PAYMENTS")["halts"], "the halt")

    host.serve()
    host.write("tried", "")
    host.write("pay.sh", "#!/bin/sh\ntee -a tried | grep -q good && echo $BATON_FENCE >> fences\n")
    host.follow(page.until("baton consume"))
    host.run("baton put PAYMENTS bad good good")
    host.start(page.step("baton consume"))
    await_halt(5)
    host.run(page.step("--retry"))
    await_halt(6)
    host.follow(page.rest())
    host.expect("baton queue show PAYMENTS", dead_lettered=1, dequeued=2)

    earlier, later = map(int, host.path("fences").read_text().split())
    update = page.step("UPDATE").text
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE ledger AS SELECT 1 AS id, 0 AS balance, 0 AS fence")
        writes = [{"id": 1, "balance": 10, "fence": fence} for fence in (later, earlier)]
        assert [database.execute(update, write).rowcount for write in writes] == [1, 0]


@follows("docs/token-pattern.md")
def test_the_token_pattern(page, host):
    host.serve()
    host.write("ship.sh", "#!/bin/sh\ncat >> shipped\n")
    host.follow(page.until("baton consume"))
    worker = page.step("baton consume")
    for _ in range(2):
        host.start(worker)
    host.run("baton put ORDERS 1 2 3 4 5")
    host.expect("baton queue show ORDERS", dequeued=5)
    assert host.path("shipped").read_text() == "12345"

    control = host.json("baton token status TOKEN.Q")["workers"][0]["control_address"]
    answer = with_proton(
        host,
        f"""with Client(5672) as client:
            replies = client.temporary_queue()
            client.sender({control!r}).send(Message(id="ping", reply_to=replies.address))
            print(replies.get().body)""",
    )
    shown = page.step("uptime_ms").text
    assert_shows_json(shown, json.loads(answer), varying=["uptime_ms", "messages"])


@follows("docs/dead-letters.md")
def test_dead_letters(page, host):
    host.serve()
    host.run("baton queue create ORDERS backout_threshold=1 && baton put ORDERS first")
    poison(host, "ORDERS", dead_lettered=1)
    assert "ORDERS" in host.follow(page.until("baton dlq run"))
    assert host.take("ORDERS.REVIEW") == ["first"]

    host.write("rules.txt", page.step("RETRYINT"))
    handler = host.start(page.step("baton dlq run"))
    host.run("baton put ORDERS second")
    poison(host, "ORDERS", dead_lettered=2)
    assert host.take("REALLY.DEAD") == ["second"]
    handler.stop()


@follows("docs/unload.md")
def test_unloading(page, site, host):
    other = site.host("other.example")
    other.serve("baton serve --listen 0.0.0.0:5672")
    other.run("baton queue create COPY && baton user create app password=secret")
    other.run("baton grant connect --user app && baton grant send --queue COPY --user app")
    host.write("app.password", "secret\n")
    host.serve()
    host.run("baton put ORDERS 'one anvil' -p region=EU -p quantity:int=3 && baton put ORDERS far")
    host.follow(page.rest())
    assert other.take("COPY", 3) == ["far", "one anvil", "far"]
    assert_shows_json(page.step("persistent").text, json.loads(host.path("eu.jsonl").read_text()))

    host.run("baton queue delete ORDERS --purge && baton queue create ORDERS max_depth=5212")
    host.write("orders.jsonl", '{"persistent": false}\n' * 5213)
    failure = host.run("baton load ORDERS --file orders.jsonl --batch 1000", status=1)
    assert_shows(page.step("MQRC_Q_FULL").text, failure)


@follows("docs/triggers.md")
def test_triggers(page, host):
    host.write("baton.toml", page.step("[[programs"))
    host.write("/opt/shop/ship", "#!/bin/sh\necho $BATON_TRIGGER_QUEUE > /opt/shop/ran\n")
    host.write("/opt/shop/ran", "")
    host.follow(page.until("baton service create TOKENS"))
    wait_until(lambda: host.path("/opt/shop/ran").read_text() == "ORDERS\n", "the program")

    host.follow(page.rest())
    host.serve("baton serve --config baton.toml")
    wait_until(lambda: "TOKEN.Q" in host.run("baton queue list"), "the token queue")
    host.run('baton status --url "amqp://admin:$(cat baton-data/admin.secret)@127.0.0.1:1414"')


@follows("docs/events.md")
def test_events(page, host):
    host.serve("baton serve")
    host.run("baton queue create ORDERS")
    host.follow(page.until("baton get"))
    host.run("baton put ORDERS anvil --count 4000 --non-persistent")
    event = json.loads(host.run(page.step("baton get")))
    assert_shows_json(page.step("queue_depth_high").text, event, varying=["at", "bytes"])

    subscriber = host.start(page.step("baton subscribe"))
    wait_until(lambda: host.json("baton subscription list"), "the subscription")
    host.follow(page.rest())
    subscriber.await_output("conn_username")


@follows("docs/xa.md")
def test_xa(page, host):
    host.serve("baton serve")
    host.run("baton queue create ORDERS && baton queue create SHIPPED && baton put ORDERS anvil")
    listing = page.step("baton transaction list")
    xid = listing.output.split()[-1]
    with_proton(
        host,
        f"""secret = open("baton-data/admin.secret").read().strip()
with Client(5672, "admin", secret, name="payments") as client:
            control, unit = client.sender("$xa"), client.transaction()
            control.send(Message(properties={{"operation": "start", "xid": "{xid}"}}), unit)
            client.sender("SHIPPED").send(client.receiver("ORDERS").get(unit).body, unit)
            unit.commit()
            control.send(Message(properties={{"operation": "prepare", "xid": "{xid}"}}))""",
    )
    host.run(listing, varying=["2h05m"])
    host.follow(page.rest())
    assert host.take("SHIPPED") == ["anvil"]


@follows("docs/amqp.md")
def test_amqp(page, host):
    host.serve()
    host.write("request.json", page.step("queue_create"))
    with_proton(host, 'Client(5672).admin(**json.load(open("request.json")))')
    assert re.search(r"max_depth +5000", host.run("baton queue show ORDERS"))


@follows("docs/rest.md")
def test_rest(page, host):
    host.serve()
    # Otherwise curl succeeds whatever the answer.
    host.write(".curlrc", "fail\nsilent\nshow-error\n")
    host.follow(page.until("curl -X DELETE"))
    assert json.loads(host.run(page.step("curl -X DELETE")))["body"] == "one anvil"
    assert json.loads(host.run(page.step("openapi.json")))["openapi"].startswith("3.1")
    assert "QUEUE(ORDERS)" in host.follow(page.rest())
    refusal = json.loads(host.run("curl --no-fail $api/queues/ORDRES"))
    assert_shows_json(page.step('"error"').text, refusal)
