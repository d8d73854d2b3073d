"""Every operation on every path, HTTP included: as anonymous, without the right, and with it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from proton import Message, int32, symbol

from harness.access import PASSWORD, add_user, audit_records, denied, grant, log_in, revoke
from harness.errors import RefusedError
from harness.links import bodies
from harness.rest import Rest, basic
from harness.sources import find_subscription, subscribe, temporary_topic
from harness.waiting import eventually, wait_until

QUEUE_RIGHTS = {"send", "receive", "browse", "create", "view", "administer"}
TOPIC_RIGHTS = {"publish", "subscribe", "durable", "use_durable", "create", "view", "administer"}
IMPLIED_BY = {"use_durable": {"durable"}, "create": {"administer"}, "view": {"administer"}}
XID = "1:01:02"
GATEWAY = {"family": "channel", "name": "G"}
GRANT = {"to": {"user": "x"}, "on": "manager", "rights": ["connect"]}


@dataclass
class Case:
    """`needs` are all needed, and are together enough. `arrange` is given the broker."""

    needs: list
    act: object
    arrange: object = None
    # What it fails with once it is allowed, if it must.
    then: int = None


def ask(command, **arguments):
    def act(client):
        reply = client.admin(command, **arguments)
        if "refused" in reply:
            refusal = reply["refused"]
            info = refusal | {"reason-code": refusal["code"]}
            description = f"{refusal['code']} {refusal['cause']}"
            raise RefusedError("amqp:unauthorized-access", description, info)
        return reply

    act.route = (command, arguments)
    return act


def put(address, **fields):
    return lambda client: client.sender(address).send(Message(body="m", **fields))


def relay(address):
    return lambda client: client.sender(None).send(Message(body="m", address=address))


def put_in_unit(client):
    unit = client.transaction()
    client.sender(None).send(Message(body="m", address="Q"), unit)
    unit.commit()


def receive(address):
    return lambda client: client.receiver(address)


def durable(topic, **options):
    return lambda client: subscribe(client, topic, "kept", durable=True, **options).detach()


def leave_durable(broker):
    with broker.connect(name="app") as client:
        durable("t.a")(client)


def control_workers(client):
    def configure(link):
        link.source.dynamic = True
        link.properties = {symbol("baton-token-queue"): "Q"}

    client.receiver(None, configure)


def others_temporary(open_it):
    def arrange(broker):
        broker.temporary = open_it(broker.connect()).address

    return arrange


def xa(client, operation, unit=None, **fields):
    properties = {"operation": operation, "xid": XID}
    client.sender("$xa").send(Message(properties=properties, **fields), unit)


def prepare_branch(client):
    unit = client.transaction()
    xa(client, "start", unit)
    client.sender("Q").send("m", unit)
    unit.commit()
    xa(client, "prepare")


def others_branch(broker):
    prepare_branch(broker.connect())


def recover(client):
    replies = client.temporary_queue()
    xa(client, "recover", reply_to=replies.address)
    return replies.get().body.split()


def admin_reply_to_queue(client):
    client.sender("$admin").send(Message(reply_to="Q", body=json.dumps({"command": "topic_list"})))


def bridged(source, target):
    return lambda broker: broker.admin("bridge_create", source=source, target=target)


def made(kind, name, **attributes):
    return lambda broker: broker.admin(f"{kind}_create", name=name, attributes=attributes)


def with_rule(broker):
    made("channel", "C")(broker)
    broker.admin("channel_rule_add", name="C", rule={"action": "block"})


def with_receiver(broker):
    broker.admin("gateway_create", **GATEWAY, attributes={"type": "receiver"})


def with_stopped_sender(broker):
    """It dials its own queue manager, which has no such receiver."""
    made("queue", "XMIT", usage="xmit")(broker)
    attributes = {"type": "sender", "xmit_queue": "XMIT", "url": broker.url}
    # With nothing to send it waits, and so adds no refusals to the log.
    broker.admin("gateway_create", **GATEWAY, attributes=attributes | {"disconnect_interval": "1"})
    broker.admin("gateway_stop", **GATEWAY)


def entry(kind, name, **attributes):
    return {"kind": kind, "name": name, "attributes": attributes}


def with_entry(kind, name):
    return lambda broker: broker.admin("entry_put", entry=entry(kind, name))


def create_queue(**attributes):
    return ask("queue_create", name="NEW", attributes=attributes)


def administering(command, arrange=None, then=None, **arguments):
    return command, Case(["administer"], ask(command, **arguments), arrange, then)


def viewing(command, arrange=None, then=None, **arguments):
    return command, Case(["view"], ask(command, **arguments), arrange, then)


COA = {"JMS_IBM_Report_COA": int32(1 << 8)}
DEAD = "SYSTEM.DEAD.LETTER.QUEUE"
SERVICE = {"kind": "service", "name": "S"}
NOTHING = {"attributes": {}}
CHOSEN = {"queue": "Q", "positions": ["4.0"]}

CASES = {
    "send": Case(["send queue Q"], put("Q")),
    "send by MQ's address": Case(["send queue Q"], put("queue://QM1/Q?priority=1")),
    "send to a missing queue": Case(["send queue NEW"], put("NEW"), then=2085),
    "send to a dynamic queue": Case(["send queue dynamic.a"], put("dynamic.a")),
    "receive": Case(["receive queue Q"], receive("Q")),
    "browse": Case(["browse queue Q"], lambda client: client.browser("Q")),
    "take a worker's control messages": Case(["receive queue Q"], control_workers),
    "publish": Case(["publish topic t.a"], put("t.a")),
    "publish with slashes": Case(["publish topic t.a"], put("topic://t/a")),
    "subscribe": Case(["subscribe topic t.a"], receive("t.a")),
    "subscribe with a wildcard": Case(["subscribe topic t.>"], receive("t.>")),
    "subscribe with MQ's wildcard": Case(["subscribe topic t.#"], receive("topic://t/#")),
    "share a subscription": Case(
        ["subscribe topic t.a"], lambda it: subscribe(it, "t.a", "s", capabilities=["shared"])
    ),
    "make a durable subscription": Case(["durable topic t.a"], durable("t.a")),
    "resume one": Case(["use_durable topic t.a"], durable("t.a"), leave_durable),
    "resume one by name alone": Case(
        ["use_durable topic t.a"], lambda it: find_subscription(it, "kept").detach(), leave_durable
    ),
    "replace one": Case(
        ["durable topic t.b", "durable topic t.a"],
        durable("t.b"),
        leave_durable,
    ),
    "relay to a queue": Case(["send queue Q"], relay("Q")),
    "relay to a topic": Case(["publish topic t.a"], relay("t.a")),
    "relay in a unit of work": Case(["send queue Q"], put_in_unit),
    "send through an alias": Case(["send queue TO.Q"], put("TO.Q")),
    "receive through an alias": Case(["receive queue TO.Q"], receive("TO.Q")),
    "publish through an alias": Case(["send queue TO.T", "publish topic t.a"], put("TO.T")),
    "relay through that": Case(["send queue TO.T", "publish topic t.a"], relay("TO.T")),
    "subscribe through it": Case(["receive queue TO.T", "subscribe topic t.a"], receive("TO.T")),
    "bridge to a queue": Case(
        ["publish topic t.a", "send queue Q"], put("t.a"), bridged("topic:t.>", "queue:Q")
    ),
    "bridge to a topic": Case(
        ["send queue Q", "publish topic t.a"], put("Q"), bridged("queue:Q", "topic:t.a")
    ),
    "ask for a report": Case(
        ["send queue Q", "send queue dynamic.r"], put("Q", reply_to="dynamic.r", properties=COA)
    ),
    "have an admin reply put on a queue": Case(["send queue Q"], admin_reply_to_queue),
    "open a model": Case(["receive queue MODEL"], receive("MODEL")),
    "open a permanent model": Case(["send queue KEEP", "create queue KEEP"], put("KEEP")),
    "reply to a temporary queue": Case(
        ["send queue $TMP$.>"],
        lambda client: put(client.broker.temporary)(client),
        others_temporary(lambda client: client.temporary_queue()),
    ),
    "reply to a temporary topic": Case(
        ["publish topic $TMP$.>"],
        lambda client: relay(client.broker.temporary)(client),
        others_temporary(temporary_topic),
    ),
    "read $sys.undelivered": Case(["receive queue $sys.undelivered"], receive("$sys.undelivered")),
    "send to it": Case(["send queue $sys.undelivered"], put("$sys.undelivered")),
    "read the dead letters": Case([f"receive queue {DEAD}"], receive(DEAD)),
    "commit another's branch": Case(["administer"], lambda it: xa(it, "commit"), others_branch),
    "roll it back": Case(["administer"], lambda it: xa(it, "rollback"), others_branch),
    "forget it": Case(["administer"], lambda it: xa(it, "forget"), others_branch, then=65552),
    "take a backup": Case(["administer"], receive("$backup")),
    "queue_create": Case(["create queue NEW"], create_queue()),
    "create a wildcard entry": Case(["administer queue n.>"], ask("queue_create", name="n.>")),
    "create an alias": Case(
        ["create queue NEW", "administer queue Q"], create_queue(type="alias", target="Q")
    ),
    "name a backout queue": Case(["create queue NEW", "send queue Q"], create_queue(BOQNAME="Q")),
    "name an initiation queue": Case(
        ["create queue NEW", "send queue Q"], create_queue(initiation_queue="Q")
    ),
    "subscription_create": Case(
        ["administer topic t.a"], ask("subscription_create", name="s", client_id="c", topic="t.a")
    ),
    "show a queue's extras": Case(
        ["view queue Q"],
        ask("entry_show", kind="queue_extras", name="Q"),
        with_entry("queue_extras", "Q"),
    ),
    "replace them": Case(
        ["administer queue Q"],
        ask("entry_put", entry=entry("queue_extras", "Q", A="1")),
        with_entry("queue_extras", "Q"),
    ),
    "queue_show": Case(["view queue Q"], ask("queue_show", name="Q")),
    "token_status": Case(["view queue Q"], ask("token_status", queue="Q")),
    "queue_alter": Case(["administer queue Q"], ask("queue_alter", name="Q", **NOTHING)),
    "queue_purge": Case(["administer queue Q"], ask("queue_purge", name="Q")),
    "queue_delete": Case(["administer queue Q"], ask("queue_delete", name="Q")),
    "queue_resume": Case(
        ["administer queue Q"], ask("queue_resume", name="Q", action="retry"), then=2046
    ),
    "messages_delete": Case(["receive queue Q"], ask("messages_delete", **CHOSEN)),
    "messages_retry": Case(["receive queue Q"], ask("messages_retry", **CHOSEN)),
    "messages_move": Case(
        ["receive queue Q", "send queue dynamic.a"], ask("messages_move", **CHOSEN, to="dynamic.a")
    ),
    "subscribe to a monitor topic": Case(
        ["subscribe topic $sys.monitor.>"], receive("$sys.monitor.>")
    ),
    "set the log's level": Case(["administer"], ask("log_level", level="info")),
    "topic_create": Case(["create topic new"], ask("topic_create", name="new")),
    "topic_show": Case(["view topic t.a"], ask("topic_show", name="t.a")),
    "topic_alter": Case(["administer topic t.>"], ask("topic_alter", name="t.>", **NOTHING)),
    "topic_delete": Case(["administer topic t.>"], ask("topic_delete", name="t.>")),
    "subscription_delete": Case(
        ["administer topic t.a"],
        ask("subscription_delete", name="kept", client_id="app"),
        leave_durable,
    ),
    "bridge_create": Case(
        ["administer queue Q", "publish topic t.a"],
        ask("bridge_create", source="queue:Q", target="topic:t.a"),
    ),
    "bridge_delete": Case(
        ["administer queue Q"],
        ask("bridge_delete", source="queue:Q", target="topic:t.a"),
        bridged("queue:Q", "topic:t.a"),
    ),
} | dict(
    [
        *map(viewing, ["status", "manager_show", "store_list", "connection_list"]),
        *map(viewing, ["user_list", "group_list", "grant_list", "channel_list"]),
        viewing("store_show", name="$sys.meta"),
        viewing("user_show", name="user"),
        viewing("group_show", made("group", "G"), name="G"),
        viewing("channel_show", name="DEFAULT"),
        viewing("auth_check", user="x", right="connect", on="manager"),
        viewing("replica_status", then=2046),
        administering("stop"),
        administering("manager_alter", **NOTHING),
        administering("connection_stop", then=2018, id=999),
        administering("store_create", name="S"),
        administering("store_alter", made("store", "S"), name="S", **NOTHING),
        administering("store_delete", made("store", "S"), name="S"),
        administering("transaction_commit", others_branch, xid=XID),
        administering("transaction_rollback", others_branch, xid=XID),
        administering("transaction_forget", others_branch, then=65552, xid=XID),
        administering("replica_add", then=2046, node=2, address="127.0.0.1:1", duty="voter"),
        administering("replica_remove", then=2046, node=2),
        *(administering(f"replica_{it}", then=2046) for it in ("transfer", "finalize")),
        *(administering(f"replica_{it}", then=2046) for it in ("promote", "rejoin")),
        administering("user_create", name="x", attributes={"password": "p"}),
        administering("user_alter", name="user", attributes={"password": "p"}),
        administering("user_delete", made("user", "x"), name="x"),
        administering("group_create", name="G"),
        administering("group_alter", made("group", "G"), name="G", attributes={"add": "user"}),
        administering("group_delete", made("group", "G"), name="G"),
        administering("grant", grant=GRANT),
        administering("revoke", lambda broker: grant(broker, "x", "connect"), grant=GRANT),
        administering("channel_create", name="C"),
        administering("channel_alter", with_rule, name="C", **NOTHING),
        *(
            administering(f"channel_{it}", with_rule, name="C")
            for it in ("start", "stop", "delete")
        ),
        administering("channel_rule_add", with_rule, name="C", rule={"action": "allow"}, number=1),
        administering("channel_rule_remove", with_rule, name="C", number=1),
        administering("channel_rules_set", with_rule, name="C", rules=[]),
        *map(viewing, ["alert_list", "log_level"]),
        viewing("trace", message_id="ID:1"),
        administering("alert_acknowledge", then=2085, rule="*"),
        administering("alert_silence", rule="*", duration_ms=1000),
        viewing("definitions"),
        administering("apply", commands=[{"command": "queue_create", "name": "NEW"}]),
        *(viewing(f"entry_{it}", kind="service") for it in ("list", "states")),
        viewing("entry_show", with_entry(**SERVICE), **SERVICE),
        administering("entry_put", entry=entry(**SERVICE)),
        # It has no STARTCMD.
        administering("entry_start", with_entry(**SERVICE), then=2046, **SERVICE),
        administering("entry_stop", with_entry(**SERVICE), **SERVICE),
        administering("entry_delete", with_entry(**SERVICE), **SERVICE),
        viewing("gateway_list", family="route"),
        viewing("gateway_show", with_receiver, **GATEWAY),
        administering("gateway_create", family="route", name="R"),
        administering("gateway_alter", with_receiver, **GATEWAY, **NOTHING),
        *(
            administering(f"gateway_{it}", with_receiver, **GATEWAY)
            for it in ("start", "stop", "delete")
        ),
        administering("gateway_ping", with_stopped_sender, then=2540, **GATEWAY),
        administering("channel_reset", with_stopped_sender, name="G"),
        administering("channel_resolve", with_stopped_sender, name="G", action="backout"),
    ]
)
ROUTES = {name: case.act.route for name, case in CASES.items() if hasattr(case.act, "route")} | {
    "send": ("put", {"name": "Q", "body": "m"}),
    "send to a dynamic queue": ("put", {"name": "dynamic.a", "body": "m"}),
    "receive": ("get", {"name": "Q"}),
    "browse": ("browse", {"name": "Q"}),
    "publish": ("publish", {"name": "t.a", "body": "m"}),
    "send through an alias": ("put", {"name": "TO.Q", "body": "m"}),
    "receive through an alias": ("get", {"name": "TO.Q"}),
    "publish through an alias": ("put", {"name": "TO.T", "body": "m"}),
    "bridge to a topic": ("put", {"name": "Q", "body": "m"}),
    "read $sys.undelivered": ("get", {"name": "$sys.undelivered"}),
}
# After these, the user cannot ask again.
FINAL = ["stop", "user_alter", "subscription_delete"]
DONE_ALREADY = [2046, 2085, 2100, 65550, 65554, 65555]
# These are refused to nobody, and show only what the user may view.
LISTS = ["queue_list", "topic_list", "subscription_list", "bridge_list", "transaction_list"]


@pytest.fixture
def secured(start_broker):
    broker = start_broker(dev=False)
    with broker.connect() as client:
        for name, attributes in {
            "Q": {},
            "dynamic.>": {},
            "TO.Q": {"type": "alias", "target": "Q"},
            "TO.T": {"type": "alias", "target": "topic://t.a"},
            "MODEL": {"type": "model"},
            "KEEP": {"type": "model", "definition_type": "permanent"},
        }.items():
            ask("queue_create", name=name, attributes=attributes)(client)
        ask("topic_create", name="t.>")(client)
    add_user(broker, "user")
    return broker


def all_but(case, need):
    """Every other right on the same object, and the same right on others."""
    right, *on = need.split()
    rights = {"view"} if not on else QUEUE_RIGHTS if on[0] == "queue" else TOPIC_RIGHTS
    others = rights - {right} - IMPLIED_BY.get(right, set())
    if case.then == 2085:
        others -= {"create"}
    elsewhere = [f"{right} {on[0]} other.>"] if on else ["administer queue >"]
    return elsewhere + ([" ".join([",".join(others), *on])] if others else [])


@pytest.mark.parametrize("name", CASES)
def test_an_operation_needs_its_rights(secured, name):
    case = CASES[name]
    if case.arrange:
        case.arrange(secured)

    def attempt(user):
        client = log_in(secured, user, name="app")
        client.broker = secured
        case.act(client)

    def attempt_over_http(user):
        operation, fields = ROUTES[name]
        Rest(secured, user and basic(user, PASSWORD)).call(operation, **fields)

    def is_denied(user, *words):
        for way in [attempt, attempt_over_http] if name in ROUTES else [attempt]:
            with denied(secured, f"user {user or 'anonymous'}", *words):
                way(user)

    is_denied(None, "lacks connect")
    # Once it may connect, it has none of the rights of everyone who has logged in.
    grant(secured, "anonymous", "connect")
    everyone = {"to": {"group": "all"}, "on": "manager", "rights": ["administer"]}
    secured.admin("grant", grant=everyone)
    is_denied(None, "lacks")
    secured.admin("revoke", grant=everyone)

    for number, need in enumerate(case.needs):
        user, (right, *on) = f"without{number}", need.split()
        held = [other for other in case.needs if other != need]
        add_user(secured, user, *held, *all_but(case, need))
        is_denied(user, f"lacks {right} on ", f"baton grant {right}", *on[:1])

    grant(secured, "user", *case.needs)
    if case.then:
        with pytest.raises(RefusedError) as caught:
            attempt("user")
        assert caught.value.info["reason-code"] == case.then
    else:
        attempt("user")
    if name in ROUTES and name not in FINAL:
        operation, fields = ROUTES[name]
        answer = Rest(secured, basic("user", PASSWORD)).attempt(operation, **fields)
        documented = Rest(secured).operations[operation][2]["responses"]
        # What has been done once may be impossible now.
        assert str(answer.status) in documented or answer.refusal[1] in {case.then, *DONE_ALREADY}


def test_the_table_has_every_admin_command(secured):
    cause = secured.connect().admin("unheard_of")["refused"]["cause"]
    commands = set(re.findall(r"`(\w+)`", cause)) - {"unheard_of"}
    assert {"status", "channel_rule_remove"} <= commands <= {*CASES, *LISTS, "figures"}


def test_lists_show_only_what_the_user_may_view(secured):
    leave_durable(secured)
    others_branch(secured)
    bridged("topic:t.a", "queue:Q")(secured)
    client = log_in(secured, "user")

    def counts():
        return [len(*client.admin(command).values()) for command in LISTS]

    assert counts() == [0, 0, 0, 0, 0]
    grant(secured, "user", "view queue Q", "view topic t.*")
    assert counts() == [1, 1, 1, 1, 0]
    grant(secured, "user", "view")
    assert counts() == [len(secured.admin(command)) for command in LISTS]


def test_so_do_the_figures(secured):
    leave_durable(secured)
    client = log_in(secured, "user")
    with denied(secured):
        client.sender("Q")

    def seen():
        figures = client.admin("figures")["figures"]
        queues = [it["topic"] or it["name"] for it in figures["queues"]]
        recent = [it["user"] for code in figures["refusals"] for it in code["recent"]]
        has_whole = any(figures[it] for it in ("stores", "channels", "refusals", "host"))
        return queues, [it["name"] for it in figures["topics"]], has_whole, recent

    assert seen() == ([], [], False, [])
    grant(secured, "user", "view queue Q", "view topic t.*")
    assert seen() == (["t.a", "Q"], ["t.a"], False, [])
    grant(secured, "user", "view")
    assert seen() == (["t.a", "$sys.undelivered", "Q", DEAD], ["t.>", "t.a"], True, [])
    grant(secured, "user", "administer")
    assert seen()[3] == ["user"]


def test_picking_where_a_consumer_could_not_needs_administer(secured):
    client = log_in(secured, "user")
    for name, attributes in {
        "STRICT": {"order": "strict"},
        "GROUPS": {"order": "group"},
        "ACTIVE": {"exclusive": True},
        "UNSHARED": {"share": False},
    }.items():
        secured.create(name, **attributes)
        secured.put(name, ["first", "second"])
        secured.connect().receiver(name)
        delete = ask("messages_delete", queue=name, positions=["4.1"])
        grant(secured, "user", f"receive queue {name}")
        with denied(secured, "lacks administer"):
            delete(client)
        grant(secured, "user", f"administer queue {name}")
        assert delete(client)["handled"]["done"] == 1


def test_a_leading_wildcard_gives_no_monitor_topic(secured):
    grant(secured, "user", "subscribe topic >", "subscribe topic #")
    with denied(secured, "lacks subscribe"):
        log_in(secured, "user").receiver("$sys.monitor.admin.change")


def test_a_retry_needs_the_right_to_put_each_letter(secured):
    secured.put("Q", ["m"])
    with secured.connect() as client:
        client.receiver("Q").get().reject()
    grant(secured, "user", f"receive queue {DEAD}")
    retry = ask("messages_retry", queue=DEAD, positions=["4.0"])
    [[_, refusal]] = retry(log_in(secured, "user"))["handled"]["left"]
    assert (refusal["code"], secured.depth(DEAD)) == (2035, 1)
    grant(secured, "user", "send queue Q")
    assert retry(log_in(secured, "user"))["handled"] == {"done": 1, "left": []}

    def audited():
        requests = [(it["user"], it.get("request", {})) for it in audit_records(secured)]
        return [user for user, it in requests if it.get("command") == "messages_retry"]

    eventually(audited, ["user", "user"])


def test_recovery_lists_the_branches_that_the_user_may_settle(secured):
    grant(secured, "user", "send queue Q")
    add_user(secured, "viewer", "view")
    prepare_branch(log_in(secured, "user"))
    secured.crash_and_restart()
    assert recover(log_in(secured, "viewer")) == []
    assert recover(secured.connect()) == [XID]
    client = log_in(secured, "user")
    assert recover(client) == [XID]
    xa(client, "commit")
    assert bodies(secured.browse("Q")) == ["m"]


def test_a_wildcard_needs_one_grant_over_all_that_it_matches(secured):
    grant(secured, "user", "subscribe topic t.a", "subscribe topic t.*")
    client = log_in(secured, "user")
    client.receiver("t.*")
    for wider in ("t.>", ">", "*.a", "topic://t/#"):
        with denied(secured, "covers all that the wildcard matches"):
            client.receiver(wider)


def test_a_leading_wildcard_leaves_out_the_queue_managers_own(secured):
    grant(secured, "user", "send,receive queue >")
    client, temporary = log_in(secured, "user"), secured.connect().temporary_queue()
    client.receiver("Q")
    for address in ("$sys.undelivered", temporary.address):
        with denied(secured):
            client.sender(address)


def test_a_user_needs_no_grant_for_its_own_temporary_queue(secured):
    replies = log_in(secured, "user").temporary_queue()
    other = log_in(secured, "user")
    other.sender(replies.address).send("m")
    assert replies.get().body == "m"
    grant(secured, "user", "receive queue $TMP$.>")
    with denied(secured, "only the connection that made"):
        other.receiver(replies.address)


def test_ending_a_durable_subscription_takes_more_than_using_it(secured):
    leave_durable(secured)
    grant(secured, "user", "use_durable topic t.a")
    client = log_in(secured, "user", name="app")
    link = find_subscription(client, "kept")
    link.close()
    assert link.link.remote_condition.info["reason-code"] == 2035
    assert secured.subscriptions("name") == [("kept",)]
    grant(secured, "user", "durable topic t.a")
    find_subscription(log_in(secured, "user", name="app"), "kept").close()
    assert secured.subscriptions("name") == []


def test_only_the_queue_managers_administrator_sets_secure_or_what_a_trigger_starts(secured):
    grant(secured, "user", "administer queue Q")
    for attributes in ({"SECURE": "false"}, {"PROCESS": "P"}, {"TRIGDATA": "d"}):
        with denied(secured, "lacks administer on the queue manager"):
            ask("queue_alter", name="Q", attributes=attributes)(log_in(secured, "user"))


def test_whoever_may_connect_may_look_up_a_factory_but_not_list_them(secured):
    with_entry("factory", "F")(secured)
    client = log_in(secured, "user")
    assert ask("entry_show", kind="factory", name="F")(client)["entry"]["name"] == "F"
    with denied(secured, "lacks view"):
        ask("entry_list", kind="factory")(client)


def test_a_refusal_makes_nothing_and_does_not_tell_what_exists(secured):
    secured.create("SECRET1")
    grant(secured, "user", "send queue SECRET2")
    client = log_in(secured, "user")
    for name in ("dynamic.a", "SECRET1", "SECRET3"):
        with denied(secured):
            client.sender(name)
    with pytest.raises(RefusedError, match="2085") as caught:
        client.sender("SECRET2")
    assert "SECRET1" not in caught.value.description
    assert "dynamic.a" not in [queue["name"] for queue in secured.admin("queue_list")]


def test_a_grant_of_create_makes_a_destination_on_first_use(secured):
    grant(secured, "user", "send,create queue app.>", "publish,create topic news.>")
    client = log_in(secured, "user")
    relay("app.a")(client)
    put("topic://news.a")(client)
    assert bodies(secured.browse("app.a")) == ["m"]
    assert secured.admin("topic_show", name="news.a")["defined"]


def test_a_revoked_right_stops_open_links_at_once(secured):
    rights = ["send queue Q", "receive queue Q", "subscribe topic t.>"]
    grant(secured, "user", *rights, "publish topic t.a")
    client = log_in(secured, "user")
    links = [client.sender("Q"), client.receiver("Q"), client.receiver("t.*")]
    anywhere, unaffected = client.sender(None), client.sender("t.a")
    anywhere.send(Message(body="m", address="Q"))
    links[1].get()
    for right, link in zip(rights, links, strict=True):
        revoke(secured, "user", right)
        with denied(secured, f"lacks {right.split()[0]}"):
            link.wait_for_detach()
    with denied(secured):
        anywhere.send(Message(body="late", address="Q"))
    unaffected.send("m")
    assert bodies(secured.browse("Q")) == ["m"]


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("group_alter", {"name": "G", "attributes": {"remove": "user"}}),
        ("group_delete", {"name": "G"}),
        ("user_alter", {"name": "user", "attributes": {"enabled": "false"}}),
        ("user_delete", {"name": "user"}),
        ("revoke", {"grant": GRANT | {"to": {"user": "user"}}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_so_does_every_other_way_to_lose_it(secured, command, arguments):
    made("group", "G", members="user")(secured)
    secured.admin(
        "grant", grant={"to": {"group": "G"}, "on": {"queue": "Q"}, "rights": ["receive"]}
    )
    link = log_in(secured, "user").receiver("Q")
    secured.admin(command, **arguments)
    with denied(secured):
        link.wait_for_detach()


def test_a_deleted_user_leaves_nothing_to_the_next_of_its_name(secured):
    grant(secured, "user", "send queue Q")
    made("group", "G", members="user,other")(secured)
    secured.admin("user_delete", name="user")
    secured.crash_and_restart()
    assert secured.admin("grant_list") == []
    assert secured.admin("group_show", name="G")["members"] == ["other"]


def test_secure_false_opens_messages_but_not_definitions(secured):
    secured.alter("dynamic.>", secure=False)
    secured.admin("topic_alter", name="t.>", attributes={"secure": "false"})
    made("topic", "t.closed", secure="true")(secured)
    client = log_in(secured, "user")
    link = client.receiver("dynamic.a")
    client.receiver("t.open.*")
    for act in (receive("t.*"), put("t.closed"), ask("queue_purge", name="dynamic.a")):
        with denied(secured):
            act(client)
    secured.alter("dynamic.>", secure="inherit")
    with denied(secured):
        link.wait_for_detach()


def test_authorization_disabled_lets_anyone_at_messages_but_not_definitions(secured):
    secured.admin("manager_alter", attributes={"authorization": "disabled"})
    client = secured.connect(user=None)
    put("Q")(client)
    with denied(secured):
        ask("queue_purge", name="Q")(client)
    with denied(secured, "lacks subscribe"):
        client.receiver("$sys.monitor.connection.*")
    secured.admin("manager_alter", attributes={"authorization": "enabled"})
    with denied(secured, "lacks connect"):
        client.wait_for_close()


def test_a_report_needs_a_temporary_queue_that_exists(secured):
    client = log_in(secured, "user")
    own = client.temporary_queue()
    put(own.address, reply_to=own.address, properties=COA)(client)
    with denied(secured, "$TMP$.>"):
        put(own.address, reply_to="$tmp.1.999", properties=COA)(client)
    assert secured.depth(DEAD) == 0


def test_a_command_whose_reply_is_not_allowed_is_not_carried_out(secured):
    secured.put("Q", ["m"])
    grant(secured, "user", "administer queue Q")
    purge = Message(reply_to="dynamic.r", body=json.dumps({"command": "queue_purge", "name": "Q"}))
    with denied(secured, "lacks send"):
        log_in(secured, "user").sender("$admin").send(purge)
    assert secured.depth("Q") == 1


def test_a_users_admin_replies_keep_to_the_queues_limits(secured):
    secured.alter("Q", max_depth=1)
    grant(secured, "user", "send queue Q")
    client = log_in(secured, "user")
    admin_reply_to_queue(client)
    with pytest.raises(RefusedError, match="2053"):
        admin_reply_to_queue(client)


def test_no_user_takes_every_branch(secured):
    client = log_in(secured, "user")
    link = client.sender("$xa")

    def start(number):
        properties = {"operation": "start", "xid": f"2:{number:04x}:"}
        link.send(Message(properties=properties), client.transaction())

    for number in range(2048):
        start(number)
    with pytest.raises(RefusedError, match="its share"):
        start(2048)
    add_user(secured, "other", "send queue Q")
    prepare_branch(log_in(secured, "other"))


def test_deleting_a_user_whose_connections_end_each_other(secured):
    add_user(secured, "other")
    grant(secured, "shared", "connect")
    made("channel", "C", user="shared")(secured)
    instance = {symbol("baton-instance"): "one"}
    sole = {"name": "id", "channel": "C", "capabilities": ["sole-connection-for-container"]}
    holder = log_in(secured, "user", **sole)
    log_in(secured, "user", channel="C", properties=instance)
    with ThreadPoolExecutor() as threads:
        contender = threads.submit(log_in, secured, "other", properties=instance, **sole)
        # The contender takes the second connection's place when it first asks.
        wait_until(lambda: secured.admin("channel_show", name="C")["connections"] == 1, "it")
        log_in(secured, "user", channel="C", properties=instance)
        secured.admin("user_delete", name="user")
        contender.result().temporary_queue()
    with pytest.raises(RefusedError):
        holder.wait_for_close()
