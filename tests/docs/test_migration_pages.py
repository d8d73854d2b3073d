"""The pages for those who come from IBM MQ or TIBCO EMS."""

import json

from manual.output import assert_shows_json
from manual.page import follows
from manual.services import copy

QUEUES = "DEFINE QLOCAL(ORDERS) REPLACE\n"


@follows("docs/ibm-mq.md")
def test_moving_from_mq(page, site, host):
    """The old host's `dmpmqcfg` is Baton's."""
    old = site.host("old")
    old.run("baton compat install ~/.local/bin && crtmqm QM1 && strmqm QM1")
    old.run(f"runmqsc QM1 <<< '{QUEUES}'")
    old.run(page.step("dmpmqcfg"))
    copy(old, "qm1.mqsc", host, "qm1.mqsc")
    host.follow(page.rest())
    host.run("baton queue show ORDERS")


@follows("docs/mqsc.md")
def test_mqsc(page, host):
    host.serve("baton serve")
    host.write("estate.mqsc", QUEUES)
    host.follow(page.until("DISPLAY"))
    host.run("baton put ORDERS anvil")
    assert "QUEUE(ORDERS)" in host.follow(page.rest())

    host.run("baton user create app password=secret && baton grant connect --user app")
    connect = "baton queue list --url amqp://app:secret@127.0.0.1"
    host.run(connect)
    host.write("close.mqsc", page.step("CHLAUTH"))
    host.run("baton mqsc -f close.mqsc")
    assert "2035" in host.run(connect, status=1)


@follows("docs/compat.md")
def test_scripts_and_habits(page, site, host):
    host.write("queues.mqsc", QUEUES)
    assert "DEFINE QLOCAL('ORDERS')" in host.follow(page.until("export MQSERVER"))

    second = site.host("mq2.example")
    site.host("mq1.example")
    second.serve("baton serve --listen 0.0.0.0:1414")
    second.run("baton queue create ORDERS && baton user create app password=secret")
    second.run("baton grant connect --user app && baton grant send --queue ORDERS --user app")
    host.write("app.password", "secret\n")
    host.follow(page.until("baton export"))
    assert second.take("ORDERS") == ["one anvil"]

    host.run("unset MQSERVER")
    host.serve()
    host.run("baton queue create ORDERS max_depth=5000")
    host.follow(page.until("baton serve"))
    export = json.loads(host.run("cat qm1.json"))
    export["definitions"] = [it for it in export["definitions"] if it.get("name") == "ORDERS"]
    assert_shows_json(page.step("baton-definitions").text, export)

    host.write("/etc/baton/init.d/1.mqsc", "DEFINE QLOCAL(INVOICES)\n")
    host.follow(page.rest())
    host.run("baton queue show INVOICES")


@follows("docs/tibco-ems.md")
def test_moving_from_ems(page, host):
    files = {
        "tibemsd.conf": "server = EMS\nlisten = tcp://7222\nqueues = queues.conf\n"
        "users = users.conf\nacl_list = acl.conf\n",
        "queues.conf": "orders maxmsgs=10\n",
        "users.conf": 'app::"The application"\n',
        "acl.conf": "QUEUE=orders USER=app PERM=send\n",
    }
    for name, text in files.items():
        host.write(f"/opt/tibco/ems/data/{name}", text)
    host.write("passwords.ems", "set password app secret\n")
    host.follow(page.rest())
    host.run("baton put orders anvil --url amqp://app:secret@127.0.0.1:7222")

    named = {"queues": [{"name": "Q"}], "topics": [{"name": "T"}]}
    host.write("tibemsd.json", json.dumps(json.loads(page.step('"bridges"').text) | named))
    host.run("baton import ems tibemsd.json")
    for listing, word in [("bridge", "n > 1"), ("route", "FAR"), ("subscription", "books")]:
        assert word in host.run(f"baton {listing} list")
    host.run("baton auth check app send Q")
