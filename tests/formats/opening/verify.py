"""Comparing a running queue manager with its part of `expected.json`.

That has `definitions`, as the commands that made them; `queues` and `subscriptions`, with their
messages; `checks`, which change nothing; and `steps`, which go on using it.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

from harness.broker import Broker
from harness.client import Client
from harness.links import Received, Receiver, bodies
from harness.sources import select, subscribe
from harness.waiting import DEADLINE_SECONDS, POLL_SECONDS, wait_until
from opening.messages import Json, assert_are, available, compose, fence_of, has_expired, queued
from opening.site import Site, offline

# A later release may bring more of its own objects.
BUILT_IN = ("$", "SYSTEM.")
COUNTERS = ("expired", "purged", "dead_lettered", "discarded", "duplicates")


def includes(found: Any, expected: Any) -> bool:
    """A later release may tell more about an object, but must still tell this."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return all(key in found and includes(found[key], it) for key, it in expected.items())
    if isinstance(expected, list) and isinstance(found, list):
        return len(found) == len(expected) and all(map(includes, found, expected))
    return bool(found == expected)


def await_including(read: Callable[[], Any], expected: Any, what: object) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not includes(found := read(), expected):
        assert time.monotonic() < deadline, f"{what}: expected {expected}, found {found}"
        time.sleep(POLL_SECONDS)


def ask(client: Client, request: Json) -> Any:
    reply = client.admin(**request)
    if reply == "done":
        return None
    [(kind, content)] = reply.items()
    assert kind != "refused", f"{content}, for {request}"
    return content


def attach(broker: Broker, subscriber: Json) -> Receiver:
    client = broker.connect(name=subscriber["client_id"], properties=subscriber.get("connection"))
    link: Receiver = subscribe(client, subscriber["topic"], **subscriber["link"])
    return link


def steady_time(book: Json) -> float:
    """A time such that no message lapses during a test. Only a fixture just made has to wait."""

    def lapses() -> Iterator[float]:
        for holder in [*book["queues"].values(), *book["subscriptions"]]:
            for message in holder["messages"]:
                yield from (message[key] for key in message.keys() & {"due_at", "expires_at"})

    def is_steady() -> bool:
        return not any(0 < at - time.time() < DEADLINE_SECONDS for at in lapses())

    wait_until(is_steady, "messages to lapse", 4 * DEADLINE_SECONDS)
    return time.time()


def is_built_in(definition: Json) -> bool:
    name: str = definition.get("name", "")
    return definition["command"] == "manager_alter" or name.startswith(BUILT_IN)


def check_definitions(client: Client, expected: list[Json]) -> None:
    found = ask(client, {"command": "definitions"})["commands"]
    for definition in expected:
        same = next((it for it in found if includes(it, definition)), None)
        alike = [it for it in found if it.get("name", "") == definition.get("name")]
        assert same, f"not defined as it was: {definition}; of that name: {alike}"
        found.remove(same)
    others = [it for it in found if not is_built_in(it)]
    assert not others, f"never defined: {others}"


def check_contents(site: Site, name: str, book: Json, now: float) -> None:
    """It changes nothing."""
    with site.manager(name).connect() as client:
        check_definitions(client, book["definitions"])
        check_depths(client, book, lambda messages: len(queued(messages, "before", now)))
        for address, queue in book["queues"].items():
            counters = dict.fromkeys(COUNTERS, 0) | queue["counters"]
            counters["expired"] += sum(has_expired(it, now) for it in queue["messages"])
            perform(site, name, client, {"ask": show(address), "has": counters})
            if queue["is_browsed"]:
                expected = available(queued(queue["messages"], "before", now), now)
                assert_are(client.browser(address).drain(), expected, address)
        for check in book["checks"]:
            perform(site, name, client, check)


def take_steps(site: Site, name: str, book: Json) -> None:
    with site.manager(name).connect() as client:
        for step in book["steps"]:
            perform(site, name, client, step)


def consume_all(broker: Broker, book: Json, now: float) -> None:
    def consume(receiver: Receiver, holder: Json, place: str) -> None:
        expected = available(queued(holder["messages"], "after", now), now)
        receiver.grant(len(expected))
        deliveries: list[Received] = []
        while len(deliveries) < len(expected):
            deliveries.append(receiver.next())
            deliveries[-1].accept()
        assert_are(deliveries, expected, place)
        if "fence" in holder:
            assert fence_of(deliveries[0]) > holder["fence"], place

    def undue(messages: list[Json]) -> int:
        left = queued(messages, "after", now)
        return len(left) - len(available(left, now))

    with broker.connect() as client:
        for address, queue in book["queues"].items():
            if available(queued(queue["messages"], "after", now), now):
                consume(client.receiver(address), queue, address)
        for subscription in book["subscriptions"]:
            consume(attach(broker, subscription), subscription, subscription["client_id"])
        check_depths(client, book, undue)


def show(queue: str) -> Json:
    return {"command": "queue_show", "name": queue}


def check_depths(client: Client, book: Json, depth_of: Callable[[list[Json]], int]) -> None:
    """Also that no other queue or subscription has a message."""

    def read() -> list[list[Any]]:
        queues = ask(client, {"command": "queue_list"})
        own = [it for it in queues if not it["name"].startswith("$")]
        found = [[it["name"], it["depth"]] for it in own if it["depth"]]
        listed = ask(client, {"command": "subscription_list"})
        return sorted(found + [[it["topic"], it["depth"]] for it in listed])

    depths = [[name, depth_of(it["messages"])] for name, it in book["queues"].items()]
    expected = [it for it in depths if it[1]]
    expected += [[it["topic"], depth_of(it["messages"])] for it in book["subscriptions"]]
    await_including(read, sorted(expected), "depths")


def perform(site: Site, name: str, client: Client, action: Json) -> None:
    match action:
        case {"ask": request, "has": expected}:
            await_including(lambda: ask(client, request), expected, request)
        case {"ask": request}:
            ask(client, request)
        case {"point": gateway, "at": other}:
            attributes = {"url": site.manager(other).url}
            ask(client, {"command": "gateway_alter", **gateway, "attributes": attributes})
        case {"send": address, "message": message}:
            client.sender(address).send(compose(message))
        case {"browse": queue, "selector": selector, "bodies": expected}:
            assert bodies(select(client, queue, selector, browse=True).drain()) == expected, action
        case {"login": user, "password": password}:
            site.manager(name).connect(user=user, password=password).close()
        case {"run": words, "prints": expected}:
            assert run(site.manager(name), *words) == expected, words
        case _:
            raise AssertionError(f"unknown action {action}")


def run(broker: Broker, *words: Any) -> str:
    """Runs a command as the administrator, and returns what it prints."""
    login = ["--login", "admin", "--password-file", broker.data / "admin.secret"]
    finished = offline(*words, "--url", broker.url, *login)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
