"""Every operation on every path, HTTP included: as anonymous, without the right, and with it."""

import re
from dataclasses import dataclass

import pytest
from proton import Message, symbol

from harness.access import PASSWORD, add_user, denied, grant, log_in
from harness.errors import RefusedError
from harness.operations import (
    COA,
    DEAD,
    GRANT,
    LISTS,
    XID,
    admin_reply_to_queue,
    ask,
    bridged,
    durable,
    entry,
    leave_durable,
    made,
    others_branch,
    put,
    receive,
    relay,
    with_entry,
    xa,
)
from harness.rest import Rest, basic
from harness.sources import find_subscription, subscribe, temporary_topic

QUEUE_RIGHTS = {"send", "receive", "browse", "create", "view", "administer"}
TOPIC_RIGHTS = {"publish", "subscribe", "durable", "use_durable", "create", "view", "administer"}
IMPLIED_BY = {"use_durable": {"durable"}, "create": {"administer"}, "view": {"administer"}}
GATEWAY = {"family": "channel", "name": "G"}


@dataclass
class Case:
    """`needs` are all needed, and are together enough. `arrange` is given the broker."""

    needs: list
    act: object
    arrange: object = None
    # What it fails with once it is allowed, if it must.
    then: int = None


def put_in_unit(client):
    unit = client.transaction()
    client.sender(None).send(Message(body="m", address="Q"), unit)
    unit.commit()


def control_workers(client):
    def configure(link):
        link.source.dynamic = True
        link.properties = {symbol("baton-token-queue"): "Q"}

    client.receiver(None, configure)


def others_temporary(open_it):
    def arrange(broker):
        broker.temporary = open_it(broker.connect()).address

    return arrange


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


def create_queue(**attributes):
    return ask("queue_create", name="NEW", attributes=attributes)


def administering(command, arrange=None, then=None, **arguments):
    return command, Case(["administer"], ask(command, **arguments), arrange, then)


def viewing(command, arrange=None, then=None, **arguments):
    return command, Case(["view"], ask(command, **arguments), arrange, then)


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
