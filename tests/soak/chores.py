"""What operators and short-lived clients do. Names are new in each round, so that leaks show."""

import json
import shutil
import uuid
from contextlib import suppress
from queue import Empty

from proton import Message

from harness.access import PASSWORD
from harness.broker import BINARY
from harness.client import Client
from harness.errors import RefusedError
from harness.sources import consumed, select, subscribe
from history import RunError
from soak.actors import Chore, expect, expect_in
from soak.estate import CERTIFIED_USER, TLS_PORT
from soak.neighbours import ALARM_QUEUE, CALLOUT_USER, COMMUNITY, LDAP_USER, SNMP_AGENT
from soak.programs import Words, output_of, run
from soak.queues import has_stores
from soak.sites import USER, Site, answer
from soak.stage import Stage
from soak.tools import https

# The queues whose names start so hold nothing that is accounted for.
SCRATCH = "CHURN"
NOT_AUTHORIZED, QUEUE_FULL = 2035, 2053
BATON_OID = "1.3.6.1.4.1.8072.9999.9999.9414"

MQSC = """
DEFINE QLOCAL({name}) MAXDEPTH(10) REPLACE
DEFINE QALIAS({name}.A) TARGET({name}) REPLACE
ALTER QLOCAL({name}) MAXDEPTH(77)
DEFINE TOPIC({name}) TOPICSTR('churn/{name}') REPLACE
DEFINE CHANNEL({name}) CHLTYPE(SVRCONN) REPLACE
DISPLAY QLOCAL({name}) MAXDEPTH
DISPLAY QSTATUS(*) CURDEPTH
DISPLAY CONN(*)
CLEAR QLOCAL({name})
DELETE CHANNEL({name})
DELETE TOPIC({name})
DELETE QALIAS({name}.A)
DELETE QLOCAL({name})
"""
EMS_BEGIN = """
create queue {name} maxmsgs=77
create topic {name}
create user {name} password=secret
create group {name}
add member {name} {name}
grant queue {name} user={name} send
create bridge source=topic:{name} target=queue:{name}
create durable {name} {name}
show queue {name}
"""
EMS_END = """
delete durable {name}
delete bridge source=topic:{name} target=queue:{name}
delete group {name}
delete user {name}
delete topic {name}
delete queue {name}
"""


def scripts(stage: Stage, site: Site) -> None:
    def mqsc(turn: int) -> None:
        shown = site.baton("mqsc", MQSC.format(name=f"{SCRATCH}.M{turn}"))
        expect_in(f"{site.name}'s answer to MQSC", shown.rpartition("AMQ8409")[2], "MAXDEPTH(77)")

    begun: set[str] = set()

    def ems(turn: int) -> None:
        name = f"{SCRATCH}.E{turn}"
        if name in begun:
            # A fault cut this round short.
            site.attempt("ems -ignore", EMS_END.format(name=name))
        begun.add(name)
        shown = site.baton("ems", (EMS_BEGIN + EMS_END).format(name=name))
        expect_in(f"{site.name}'s answer to EMS's commands", shown, "maxmsgs=77")
        begun.clear()

    Chore(stage, "MQSC", site, 5, mqsc)
    Chore(stage, "EMS commands", site, 5, ems)


def request_and_reply(stage: Stage, site: Site) -> None:
    """By a dynamic queue, with the reply on a temporary one, or one made from a model."""
    site.baton(f"queue create '{SCRATCH}.ASK.>'")
    site.baton("queue create REPLY.MODEL type=model")

    def converse(turn: int) -> None:
        text, queue = uuid.uuid4().hex, f"{SCRATCH}.ASK.{turn}"
        with site.connect() as asker, site.connect() as server:
            replies = asker.receiver("REPLY.MODEL") if turn % 2 else asker.temporary_queue()
            asker.sender(queue).send(Message(text, id=text, reply_to=replies.address, ttl=600))
            request = select(server, queue, f"JMSMessageID = 'ID:AMQP_NO_PREFIX:{text}'").get()
            reply = Message(request.body.upper(), correlation_id=request.message.id)
            server.sender(request.message.reply_to).send(reply)
            request.accept()
            expect(f"{site.name}'s reply", replies.get().body, text.upper())

    Chore(stage, "request and reply", site, 2, converse)


def passing_subscribers(stage: Stage, site: Site) -> None:
    site.baton("topic create 'passing.>'")

    def visit(turn: int) -> None:
        topic, text = f"passing.{turn}", uuid.uuid4().hex
        with site.connect() as client:
            plain = subscribe(client, topic, selector=f"turn = {turn}")
            shared = subscribe(client, topic, f"s{turn}", capabilities=["shared"])
            events = subscribe(client, f"$sys.monitor.t.r.{topic}")
            traced = {"turn": turn, "JMS_TIBCO_MSG_TRACE": "true"}
            client.sender(f"topic://{topic}").send(Message(text, id=text, properties=traced))
            expect("what passing subscribers got", consumed(plain) + consumed(shared), [text] * 2)
            expect_in("a monitor event", events.get().body, topic)
        steps = site.ask("trace", message_id=f"ID:AMQP_NO_PREFIX:{text}")
        expect_in("a trace", json.dumps(steps), "consumed")

    Chore(stage, "plain subscribers, events and tracing", site, 2, visit)


def refusal_of(client: Client, address: str) -> object:
    try:
        client.sender(address).send("refused")
    except RefusedError as error:
        if code := error.info.get("reason-code"):
            return code
        raise
    return None


def halts_and_limits(stage: Stage, site: Site) -> None:
    def halt(turn: int) -> None:
        queue = f"{SCRATCH}.HALT.{uuid.uuid4().hex}"
        site.queue(queue, order="strict", backout_threshold=1, max_depth=1)
        try:
            site.baton(f"put {queue} --compress {'poison' * 100}")
            with site.connect("admin") as client:
                expect("the refusal by a full queue", refusal_of(client, queue), QUEUE_FULL)
                receiver = client.receiver(queue)
                receiver.get().modify(failed=True)
                expect("what a halted queue delivers", receiver.drain(), [])
                expect("the halts", len(answer(client, "queue_show", name=queue)["halts"]), 1)
                answer(client, "queue_resume", name=queue, action="retry")
            expect("a compressed body", site.baton(f"get {queue} --wait 10"), "poison" * 100)
        finally:
            site.ask("queue_delete", name=queue, purge=True, force=True)
        for events in ("PERFM", "QMGR"):
            site.ask("queue_purge", name=f"SYSTEM.ADMIN.{events}.EVENT")

    Chore(stage, "halts, limits and compression", site, 5, halt)


def logins(stage: Stage) -> None:
    estate, hub = stage.estate, stage.estate.hub
    port = 1414
    hub.baton(f"listener create EXTRA port={port}")
    hub.baton("listener start EXTRA")

    def log_in(_: int) -> None:
        token = estate.neighbours.token()
        for login in ((LDAP_USER, PASSWORD), (CALLOUT_USER, PASSWORD), ("token", token)):
            with Client(hub.instances[0].port, *login) as client:
                refusal = refusal_of(client, "$sys.undelivered")
                expect(f"the refusal of {login[0]}", refusal, NOT_AUTHORIZED)
        url = estate.hub_url(certified=True).replace(f":{TLS_PORT}", f":{port}")
        estate.offline("auth", "check", CERTIFIED_USER, "connect", "--url", url)

    Chore(stage, "logins by LDAP, callout, JWT and certificate", hub, 4, log_in)


def monitoring(stage: Stage) -> None:
    estate, hub = stage.estate, stage.estate.hub

    def scrape(_: int) -> None:
        command = {"type": "runCommand", "parameters": {"command": "DISPLAY QLOCAL(BULK)"}}
        with https(estate, "admin", hub.password) as api:
            expect_in("/metrics", api.request("GET", "/metrics"), 'depth{queue="BULK"')
            expect_in("the console", api.request("GET", "/"), "<script")
            expect_in("the figures", api.request("GET", "/api/v1/figures"), "BULK")
            api.request("GET", "/readyz")
            shown = api.request("POST", "/ibmmq/rest/v3/admin/action/qmgr/HUB/mqsc", command)
            expect_in("IBM's REST route", shown, "QUEUE(BULK)")

    def examine(_: int) -> None:
        walk = ["snmpbulkwalk", "-v2c", "-c", COMMUNITY, "-m", "", SNMP_AGENT, BATON_OID]
        expect_in("the SNMP agent's answer", output_of(run(stage.clock, walk)), '"BULK"')
        expect_in("top", hub.baton("top --once --json"), "BULK")
        expect_in("the export", hub.baton("export"), "BULK")
        # It exits with 1 for its findings, such as the messages that are left queued on purpose.
        done = hub.attempt("diagnose --json")
        json.loads(done.stdout or output_of(done))

    Chore(stage, "metrics and console", hub, 3, scrape)
    Chore(stage, "SNMP, top, export and diagnose", hub, 20, examine)


def alerts(stage: Stage) -> None:
    hub, neighbours = stage.estate.hub, stage.estate.neighbours
    hub.queue(ALARM_QUEUE)

    def await_notices(state: str) -> None:
        told: set[str] = set()

        def are_all_told() -> bool:
            with suppress(Empty):
                if neighbours.notices.get_nowait()["state"] == state:
                    told.add("webhook")
            with suppress(Empty):
                neighbours.mail.get_nowait()
                told.add("mail")
            with suppress(BlockingIOError):
                neighbours.traps.recv(1 << 16)
                told.add("trap")
            return len(told) == 3

        stage.clock.wait(f"each receiver to hear `{state}`", are_all_told, 30)

    def sound(_: int) -> None:
        try:
            with hub.connect(USER) as client:
                client.sender(ALARM_QUEUE).send("alarm")
            await_notices("firing")
        finally:
            hub.ask("queue_purge", name=ALARM_QUEUE)
        await_notices("resolved")

    Chore(stage, "alerts by webhook, e-mail and trap", hub, 5, sound)


def backups(stage: Stage, site: Site) -> None:
    """A restored copy must pass `baton check`, and have all that was left queued before."""
    estate = stage.estate
    file, copy = (estate.directory / f"{site.name}.{it}" for it in ("backup", "restored"))
    [kept] = [it for it in stage.flows if it.name == f"{site.name} left queued"]
    in_files = ["--store", "pg:type=file"] if has_stores(stage, site) else []

    def back_up(_: int) -> None:
        file.unlink(missing_ok=True)
        least = kept.confirmed * len(kept.accounts)
        site.baton(f"backup {file}")
        words: Words = ["restore", file, "--data", copy, *in_files, *site.key_options, "--json"]
        done = run(stage.clock, [BINARY, *words])
        if done.returncode or json.loads(done.stdout)["messages"] < least:
            raise RunError(f"{site.name}'s backup should restore {least} messages: {done}")
        site.check(copy)
        shutil.rmtree(copy)

    Chore(stage, "backup, restore and check", site, 120, back_up)


def renewals(stage: Stage) -> None:
    estate = stage.estate

    def renew(_: int) -> None:
        for site in estate.sites:
            if site.keys:
                estate.offline("key", "rotate", site.keys)
        renewed = estate.directory / "renewed"
        estate.offline("cert", "issue", "server", *estate.certificate_options, "--out", renewed)
        for file in renewed.glob("server.*"):
            file.replace(estate.tls / file.name)
        shutil.rmtree(renewed)

    Chore(stage, "new keys and certificate", estate.hub, 60, renew)
