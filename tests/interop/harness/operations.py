"""What a client may try, for the tests of who is allowed to."""

import json

from proton import Message, int32

from harness.access import add_user
from harness.errors import RefusedError
from harness.sources import subscribe

XID = "1:01:02"
GRANT = {"to": {"user": "x"}, "on": "manager", "rights": ["connect"]}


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


def receive(address):
    return lambda client: client.receiver(address)


def durable(topic, **options):
    return lambda client: subscribe(client, topic, "kept", durable=True, **options).detach()


def leave_durable(broker):
    with broker.connect(name="app") as client:
        durable("t.a")(client)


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


def admin_reply_to_queue(client):
    client.sender("$admin").send(Message(reply_to="Q", body=json.dumps({"command": "topic_list"})))


def bridged(source, target):
    return lambda broker: broker.admin("bridge_create", source=source, target=target)


def made(kind, name, **attributes):
    return lambda broker: broker.admin(f"{kind}_create", name=name, attributes=attributes)


def entry(kind, name, **attributes):
    return {"kind": kind, "name": name, "attributes": attributes}


def with_entry(kind, name):
    return lambda broker: broker.admin("entry_put", entry=entry(kind, name))


COA = {"JMS_IBM_Report_COA": int32(1 << 8)}
DEAD = "SYSTEM.DEAD.LETTER.QUEUE"
# These are refused to nobody, and show only what the user may view.
LISTS = ["queue_list", "topic_list", "subscription_list", "bridge_list", "transaction_list"]


def furnish(broker):
    """Something of each kind to try them on, and `user`, who may only connect."""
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
