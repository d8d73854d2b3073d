"""`baton export`, `baton import json` and `baton serve --init`."""

import json

import pytest

from harness.daemons import free_ports
from harness.groups import active, start_group
from harness.links import bodies
from harness.waiting import wait_until

ESTATE = """
baton store create fast mode=async
baton queue create ORDERS max_depth=7 store=fast description="Ann's 订单" order=strict
baton queue create A.ALIAS type=alias target=ORDERS
baton queue create 'wild.>' max_depth=3
baton queue create XQ usage=xmit
baton channel create TO.B type=sender xmit_queue=XQ url=amqp://127.0.0.1:$CLOSED
baton channel stop TO.B
baton topic create 'prices.>'
baton bridge create topic:prices.gold queue:ORDERS --selector "region = 'EU'"
baton subscribe prices.gold --durable audit --client-id books --wait 0
echo hush-hush | baton user create app --password-from -
baton group create apps members=app
baton grant send --queue ORDERS --group apps
baton channel create APPS user=app
baton manager alter max_links=99
echo "DEFINE NAMELIST(N) NAMES(A,B)" | baton mqsc
echo "DEFINE QLOCAL(FROM.MQ) DEFBIND(NOTFIXED) BOTHRESH(3)" | baton mqsc
"""


def document(*definitions):
    return json.dumps({"format": "baton-definitions", "version": 1, "definitions": definitions})


def commands(script):
    return [line for line in script.splitlines() if not line.startswith("*")]


def queue_names(broker):
    return {each["name"] for each in broker.admin("queue_list") if each["name"].isalpha()}


def test_an_export_loads_again_and_into_a_new_queue_manager(shell, sites):
    old, by_json, by_mqsc = sites.start("ABC")
    shell.run(ESTATE, BATON_URL=old.url, CLOSED=free_ports(1)[0])
    exports = {}
    for form in ("json", "mqsc"):
        exports[form] = shell.run(f"baton export --format {form} 2> said", BATON_URL=old.url)
        assert "订单" in exports[form]
        assert "hush" not in exports[form]
        assert "SCRAM" not in exports[form]
        shell.write(f"all.{form}", exports[form])

    checked = shell.run("baton import json all.json --check", BATON_URL=by_json.url)
    assert "ORDERS" in checked
    assert "has no passwords" in checked
    assert queue_names(by_json) == set()
    assert "0 definitions new" in shell.run("baton import json all.json", BATON_URL=old.url)
    for broker, load in [
        (old, "baton mqsc -f all.mqsc"),
        (by_json, "baton import json all.json"),
    ]:
        shell.run(load, BATON_URL=broker.url)
        assert shell.run("baton export --json", BATON_URL=broker.url) == exports["json"], load
    shell.run("baton mqsc -f all.mqsc", BATON_URL=by_mqsc.url)
    again = shell.run("baton export 2> said", BATON_URL=by_mqsc.url)
    assert commands(again) == commands(exports["mqsc"])
    assert old.admin("user_show", name="app")["has_password"]


def test_a_define_that_another_object_is_in_the_way_of_is_an_error(shell):
    shell.write("a.mqsc", "DEFINE TOPIC(A) TOPICSTR('t')\nDEFINE TOPIC(B) TOPICSTR('t')")
    serve = "baton serve --init a.mqsc --listen 127.0.0.1:0 --http 127.0.0.1:0"
    assert "a.mqsc:2: AMQ8150E" in shell.run(serve, 1)


def test_an_import_is_all_or_nothing(shell, broker):
    bad = {"command": "queue_create", "name": "B", "attributes": {"store": "none"}}
    text = document(
        {"command": "store_create", "name": "s"}, {"command": "queue_create", "name": "A"}, bad
    )
    said = shell.run("baton import json -", 1, given=text, BATON_URL=broker.url)
    assert "command 3: 2085" in said
    assert queue_names(broker) == set()
    assert "s" not in {each["name"] for each in broker.admin("store_list")}


def test_scripts_run_in_name_order_and_again_at_each_start(shell, start_broker):
    [port] = free_ports(1)
    store = {"command": "store_create", "name": "fast"}
    first = {"command": "queue_create", "name": "FIRST", "attributes": {"store": "fast"}}
    shell.write("init/1.json", document(store, first))
    shell.write(
        "init/2.MQSC",
        "ALTER QLOCAL(FIRST) DESCR('second')\nDEFINE QLOCAL(KEPT) MAXDEPTH(5)\n"
        "def ql(RESET) MAXDEPTH(5) REPLACE\nCLEAR QLOCAL(RESET)\n"
        "DELETE QLOCAL(ANEW) PURGE\nDEFINE QLOCAL(ANEW)\nDEFINE CHANNEL(C) CHLTYPE(SVRCONN)\n"
        "SET CHLAUTH(C) TYPE(BLOCKUSER) USERLIST('eve') ACTION(ADD)\nSTART CHANNEL(C)\n"
        f"DEFINE LISTENER(L) TRPTYPE(TCP) PORT({port})\nSTOP LISTENER(L)\nSTART LISTENER(L)\n",
    )
    shell.write("init/3.ems", "create queue third\npurge queue third\ncreate user app password=pw")
    shell.write("init/README", "not a script")
    broker = start_broker("--init", shell.home / "init", dev=False)
    assert queue_names(broker) == {"FIRST", "KEPT", "RESET", "ANEW", "third"}
    assert broker.show("FIRST")["description"] == "second"
    broker.await_log("README")
    broker.admin("grant", grant={"to": {"user": "app"}, "on": "manager", "rights": ["connect"]})
    broker.connect(user="app", password="pw").close()

    for name in ("KEPT", "RESET"):
        broker.alter(name, max_depth=9)
    for name in ("RESET", "ANEW", "third"):
        shell.run(f"baton put {name} precious --data data")
    broker.await_log(f"listener L is at 127.0.0.1:{port}")
    broker.crash_and_restart()
    assert [broker.show(it)["max_depth"] for it in ("KEPT", "RESET")] == [9, 5]
    for name in ("RESET", "ANEW", "third"):
        assert bodies(broker.browse(name)) == ["precious"]
        broker.await_log(f"leaves {name} as it is")
    wait_until(lambda: broker.log.count(f"listener L is at 127.0.0.1:{port}") == 2, "the listener")


@pytest.mark.parametrize(
    ("name", "text", "status", "expected"),
    [
        ("b.mqsc", "\nALTER QLOCAL(ABSENT) MAXDEPTH(1)", 1, "b.mqsc:2: AMQ8147"),
        ("b.ems", "create queue fine\nshutdown", 1, "b.ems:2: "),
        ("b.json", "{\n]", 2, "b.json:2: "),
    ],
)
def test_an_error_stops_the_start_and_nothing_is_applied(
    shell, start_broker, name, text, status, expected
):
    shell.write("init/a.mqsc", "DEFINE QLOCAL(A)")
    shell.write(f"init/{name}", text)
    shell.write("conf/baton.toml", "init = '../init'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'")
    said = shell.run("baton serve --dev --data data --config conf/baton.toml", status)
    assert expected in said.splitlines()[-1]
    assert "is ready" not in said
    assert queue_names(start_broker()) == set()


def test_whichever_node_becomes_active_applies_them(shell, sites):
    script = shell.write("a.mqsc", "DEFINE QLOCAL(A)")
    nodes = start_group(sites, "G", "--init", script)
    first = active(nodes)
    first.admin("queue_delete", name="A")
    first.stop()
    assert queue_names(active([it for it in nodes if it is not first])) == {"A"}


def test_an_error_does_not_prevent_a_takeover(shell, start_broker):
    first = start_broker("--standby")
    first.create("OLD")
    misspelt = shell.write("bad.mqsc", "DEFIN QLOCAL(A)")
    serve = "baton serve --dev --standby --data data --listen 127.0.0.1:0 --http 127.0.0.1:0"
    assert "bad.mqsc:1: AMQ8405" in shell.run(serve, 1, BATON_INIT=misspelt)
    script = shell.write("a.mqsc", "DEFINE QLOCAL(A)\nALTER QLOCAL(ABSENT) MAXDEPTH(1)")
    standby = start_broker("--standby", "--init", script)
    first.stop()
    assert queue_names(active([standby])) == {"OLD"}
    standby.await_log("a.mqsc:2: AMQ8147")
