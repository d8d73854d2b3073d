"""Channels and routes between brokers, made and watched by admin commands."""

from typing import Any

from harness.broker import Broker, as_text
from harness.waiting import eventually, wait_until

QUICK_RETRY = {"short_interval": "20ms", "short_retries": 100_000}


class Gateway:
    """One end of a channel or a route."""

    def __init__(self, broker: Broker, family: str, name: str) -> None:
        self.broker = broker
        self.identity = {"family": family, "name": name}

    def create(self, **attributes: object) -> "Gateway":
        self.ask("create", attributes=as_text(attributes))
        return self

    def alter(self, **attributes: object) -> None:
        self.ask("alter", attributes=as_text(attributes))

    def ask(self, verb: str, **arguments: object) -> Any:
        command, arguments = self._request(verb, arguments)
        return self.broker.admin(command, **arguments)

    def refusal(self, verb: str, **arguments: object) -> int:
        """The reason code of a command that must fail."""
        command, arguments = self._request(verb, arguments)
        return refusal(self.broker, command, **arguments)

    def _request(self, verb: str, arguments: dict[str, object]) -> tuple[str, dict[str, object]]:
        if verb in ("reset", "resolve"):
            return f"channel_{verb}", arguments | {"name": self.identity["name"]}
        return f"gateway_{verb}", arguments | self.identity

    def status(self) -> dict[str, Any]:
        """With its counts beside its other fields, and its problem's `code`."""
        shown = self.ask("show")
        return shown | shown["counts"] | {"code": (shown["problem"] or {}).get("code")}

    def expect(self, **expected: object) -> dict[str, Any]:
        """Returns the status once it has these values."""
        latest: dict[str, Any] = {}

        def read() -> dict[str, object]:
            latest.clear()
            latest.update(self.status())
            return {key: latest.get(key) for key in expected}

        try:
            eventually(read, expected)
        except AssertionError as error:
            error.add_note(f"on {self.broker.name}: {latest}")
            raise
        return latest


def refusal(broker: Broker, command: str, **arguments: object) -> int:
    with broker.connect() as client:
        reply = client.admin(command, **arguments)
    assert "refused" in reply, reply
    assert reply["refused"]["cause"], reply
    assert reply["refused"]["remedy"], reply
    return reply["refused"]["code"]


def channel(near: Broker, far: Broker, **attributes: object) -> tuple[Gateway, Gateway]:
    """The sender and the receiver of NEAR.FAR, whose transmission queue is FAR unless given."""
    name = f"{near.name}.{far.name}"
    receiving = {"type": "receiver", "message_retry": "200ms"}
    for key in ("message_retry", "dead_letters", "partner_user", "require_tls"):
        if key in attributes:
            receiving[key] = attributes.pop(key)
    sending = {"type": "sender", "url": far.url, "xmit_queue": far.name} | QUICK_RETRY | attributes
    near.create(sending["xmit_queue"], usage="xmit")
    receiver = Gateway(far, "channel", name).create(**receiving)
    return Gateway(near, "channel", name).create(**sending), receiver


def remote_queue(broker: Broker, name: str, managers: str, **attributes: object) -> None:
    """Its name there is the same unless given."""
    broker.create(
        name, **{"type": "remote", "remote_manager": managers, "remote_name": name} | attributes
    )


def route(near: Broker, far: Broker, url: str = "", **both: object) -> tuple[Gateway, Gateway]:
    """Both ends of a route that is up. The first dials."""
    both = {"message_retry": "200ms"} | QUICK_RETRY | both
    passive = Gateway(far, "route", near.name).create(**both)
    active = Gateway(near, "route", far.name).create(url=url or far.url, **both)
    for end in (active, passive):
        end.expect(state="running")
    return active, passive


def reach(broker: Broker, server: Broker) -> dict[str, Any]:
    """What one server knows of another."""
    routes = broker.admin("gateway_list", family="route")
    known = [it for each in routes for it in each["reaches"] if it["server"] == server.name]
    return known[0] if known else {"path": None, "interests": []}


def await_path(broker: Broker, *path: Broker) -> None:
    eventually(lambda: reach(broker, path[-1])["path"], [it.name for it in path])


def interests(publisher: Broker, subscriber: Broker) -> list[str]:
    return [each["topic"] for each in reach(publisher, subscriber)["interests"]]


def await_interest(publisher: Broker, subscriber: Broker, *topics: str) -> None:
    """Waits until the one sends those topics to the other."""
    wait_until(lambda: {*topics} <= {*interests(publisher, subscriber)}, f"interest in {topics}")
