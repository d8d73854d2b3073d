"""A channel and a route to a partner, both stopped with messages on their way."""

import signal

from harness.gateways import await_interest
from making.book import Book, described, settings
from making.topics import subscribe_durably
from opening.messages import Json
from opening.site import PASSWORD

UNKNOWN_CHANNEL_NAME = 2540


def gateway(book: Book, family: str, name: str, attributes: str, to: Book | None = None) -> Json:
    """With `to`, it dials that queue manager as its administrator."""
    identity = {"family": family, "name": name}
    kept = settings(attributes)
    if to:
        kept |= settings(f"url={to.broker.url} user=admin short_interval=20ms")
    login = {"password": PASSWORD} if to else {}
    book.ask("gateway_create", **identity, attributes=kept | login)
    book.definitions.append({"command": "gateway_create", **identity, "attributes": kept})
    return identity


def showing(identity: Json) -> Json:
    return {"command": "gateway_show", **identity}


def stop_for_now(near: Book, identity: Json, far: Book, **drained: object) -> None:
    """A later release starts it again, and it then comes to have these values."""
    near.define("gateway_stop", **identity)
    near.steps.append({"point": identity, "at": far.broker.name})
    near.later("gateway_start", **identity)
    near.steps.append(
        {"ask": showing(identity), "has": {"state": "running", "backlog": 0, **drained}}
    )


def connect(near: Book, far: Book, strands_a_message: bool) -> None:
    """It leaves the far end frozen, and fit only to be killed."""
    here, there = near.broker.name, far.broker.name
    arrivals = far.queue("ARRIVALS", takes_more=False)
    routed = far.queue("ROUTED", "global=true", takes_more=False)
    run_out_of_retries(near, far)

    transmission = near.queue(f"{there}.XMIT", "usage=xmit", takes_more=False)
    remote = f"{there}.ARRIVALS"
    attributes = (
        f"type=remote remote_name={arrivals} remote_manager={there} xmit_queue={transmission}"
    )
    near.define("queue_create", name=remote, attributes=settings(attributes))
    receiver = gateway(far, "channel", f"TO.{there}", "type=receiver")
    sender = gateway(near, "channel", f"TO.{there}", f"type=sender xmit_queue={transmission}", far)
    arrived = [described("arrived", priority=7), described("arrived too")]
    near.send(remote, *arrived)
    far.expect(arrivals, *arrived)
    near.wait_for(showing(sender), sequence=2, backlog=0)

    gateway(far, "route", here, "partner_user=admin")
    route = gateway(near, "route", there, "partner_user=admin", far)
    topic = f"{there}.news"
    for book in (near, far):
        book.define("topic_create", name=topic, attributes={"global": "true"})
    subscription = subscribe_durably(far, "far", topic, selector="size > 1")
    await_interest(near.broker, far.broker, topic)
    interests = [{"topic": topic, "selector": "size > 1", "durable": True}]
    near.check({"reaches": [{"server": there, "interests": interests}]}, "gateway_show", **route)
    crossed, waiting = (described(it, properties={"size": 2}) for it in ("crossed", "waiting"))
    near.send(f"topic://{topic}", crossed)
    near.wait_for(showing(route), backlog=0)

    if strands_a_message:
        strand(near, far)
    owned = routed_queue(near, far, f"{there}.OWNED")
    far.receiver(owned).grant(1)
    near.wait_for_queue(owned, input_handles=1)

    assert far.broker.process
    far.broker.process.send_signal(signal.SIGSTOP)
    near.send(remote, "in doubt")
    near.expect(transmission, "in doubt", count=None, only="before")
    far.expect(arrivals, "in doubt", count=None, only="after")
    near.wait_for(showing(sender), in_doubt=1)
    near.check({"sequence": 2, "in_doubt": 1}, "gateway_show", **sender)
    far.check({"sequence": 2}, "gateway_show", **receiver)
    stop_for_now(near, sender, far, sequence=3, in_doubt=0)

    near.send(owned, "supplied")
    far.expect(owned, "supplied", only="after")
    near.send(f"topic://{topic}", waiting)
    subscription["messages"] += [crossed, waiting | {"only": "after"}]
    near.send(f"queue://{there}/{routed}", "routed")
    far.expect(routed, "routed", only="after")
    near.wait_for(showing(route), backlog=3)
    near.check({"backlog": 3}, "gateway_show", **route)
    stop_for_now(near, route, far)


def routed_queue(owner: Book, other: Book, name: str) -> str:
    owner.queue(name, "global=true", takes_more=False)
    other.ask("queue_create", name=f"{name}@{owner.broker.name}")
    attributes = {"type": "remote", "remote_manager": owner.broker.name}
    other.definitions.append({"command": "queue_create", "name": name, "attributes": attributes})
    return other.list_queue(name, takes_more=False, is_browsed=False)


def strand(owner: Book, other: Book) -> None:
    """Leaves a message on a routed queue without a consumer, from where it will be sent back."""
    queue = routed_queue(owner, other, "STRANDED")
    owner.send(queue, "returned")
    receiver = other.receiver(queue)
    receiver.get().release()
    receiver.close()
    owner.wait_for(
        {"command": "gateway_show", "family": "route", "name": other.broker.name}, backlog=0
    )
    owner.expect(queue, "returned", only="after")


def await_return(other: Book, owner: str) -> None:
    route = {"family": "route", "name": owner}
    other.wait_for_queue("STRANDED", depth=0)
    other.check({"backlog": 1}, "gateway_show", **route)


def run_out_of_retries(near: Book, far: Book) -> None:
    """A channel that has stopped by itself keeps the reason."""
    name = f"{far.broker.name}.UNKNOWN"
    near.define("queue_create", name=name, attributes={"usage": "xmit"})
    attributes = f"type=sender xmit_queue={name} short_retries=0 long_retries=0"
    channel = gateway(near, "channel", name, attributes, far)
    near.wait_for(showing(channel), state="stopped")
    near.definitions.append({"command": "gateway_stop", **channel})
    near.check({"problem": {"code": UNKNOWN_CHANNEL_NAME}}, "gateway_show", **channel)
