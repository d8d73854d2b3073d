"""Every kind of stored subscription, and the publications that they share."""

from making.book import Book, described
from making.queues import FOR_AGES
from opening.messages import Json
from opening.verify import attach


def subscribe_durably(book: Book, name: str, topic: str, **options: object) -> Json:
    """The options are `selector` and `no_local`."""
    book.define("subscription_create", name=name, client_id=name, topic=topic, **options)
    link = {"name": name, "durable": True, **options}
    book.subscriptions.append({"client_id": name, "topic": topic, "link": link, "messages": []})
    return book.subscriptions[-1]


def publish_all(book: Book, tag: str) -> None:
    topic = f"{tag}.news"
    book.define("topic_create", name=topic, attributes={"dedup_window": FOR_AGES})
    picky = subscribe_durably(book, f"{tag}.picky", topic, selector="size > 1", no_local=True)

    name = f"{tag}.shared"
    book.define("subscription_create", name=name, topic=f"{tag}.*", shared=True)
    link = {"name": name, "durable": True, "capabilities": ["shared", "global"]}
    shared = {"client_id": name, "topic": f"{tag}.*", "link": link, "messages": []}

    # It is not durable, and is kept only because its subscriber is still there at the kill.
    connection = {"baton-fault-tolerant": True, "baton-instance": "the same instance"}
    link = {"name": "lingering", "no_local": True}
    lingering = {"client_id": f"{tag}.lingering", "topic": topic, "link": link, "messages": []}
    lingering["connection"] = connection
    attach(book.broker, lingering)
    book.subscriptions += [shared, lingering]

    copies = book.queue(f"{tag}.BRIDGED", f"dedup_window={FOR_AGES}")
    bridge = {"source": f"topic:{topic}", "target": f"queue:{copies}", "selector": "size < 2"}
    book.define("bridge_create", **bridge)

    # It is long enough for a backup to keep it once.
    small, large = (
        described(body, properties={"size": size, "BATON_DEDUP_ID": body[:5]})
        for size, body in [(1, "small"), (2, "large " * 50)]
    )
    book.send(f"topic://{topic}", small, large)
    book.expect(copies, small)
    for subscription, wanted in [
        (picky, [large]),
        (shared, [small, large]),
        (lingering, [small, large]),
    ]:
        subscription["messages"] = wanted
    # Every copy of these is a repeat, and is dropped.
    book.send_later(f"topic://{topic}", small)
    book.send_later(f"topic://{topic}", large)
