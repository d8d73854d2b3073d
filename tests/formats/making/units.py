"""What makes work happen once: duplicate ids, sessions, units across stores and XA branches."""

import time

from proton import Described, symbol, ulong

from harness.links import TRANSACTIONAL_STATE, Transaction
from making.book import Book, described
from making.queues import FOR_AGES
from making.topics import subscribe_durably
from opening.messages import Json, compose

OUTCOMES = {
    "accepted": Described(ulong(0x24), []),
    "released": Described(ulong(0x26), []),
    "failed": Described(ulong(0x27), [True]),
    "rejected": Described(ulong(0x25), [Described(ulong(0x1D), [symbol("test:no"), "its words"])]),
}


def work_all(book: Book, tag: str) -> None:
    repeat_ids(book, tag)
    number_work(book, tag)
    change_store(book, tag)
    leave_in_doubt(book, tag)
    settle_by_hand(book, tag)


def with_id(name: str) -> Json:
    return described(name, properties={"BATON_DEDUP_ID": name})


def repeat_ids(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.UNIQUE", f"dedup_window={FOR_AGES} dedup_max_ids=2 store=orders")
    book.put(queue, with_id("forgotten"), with_id("older"), with_id("newer"))
    book.send(queue, with_id("newer"))
    book.count(queue, duplicates=1)
    for name in ("older", "newer", "forgotten"):
        book.send_later(queue, with_id(name))
    book.expect(queue, with_id("forgotten"), only="after")


def forget_a_session(book: Book) -> None:
    """It forgets every session so far, so it must come first."""
    queue = book.queue("FORGOTTEN")
    book.ask("manager_alter", attributes={"outcome_retention": "1s"})
    book.put(queue, described("of a forgotten session", sequence=["forgotten", 1]))
    time.sleep(1.1)
    book.put(queue, described("of the next session", sequence=["next", 1]))
    book.ask("manager_alter", attributes={"outcome_retention": "1h"})


def number_work(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.NUMBERED")
    # Number 2 leaves a gap.
    numbered = [described(f"put {it}", sequence=[f"{tag} puts", it]) for it in (1, 3)]
    book.put(queue, *numbered)
    for message in numbered:
        book.send_later(queue, message)

    name = {"session": f"{tag} units", "sequence": 1}
    unit = book.client.transaction()
    book.put(queue, "of a named unit", unit=unit)
    book.send("$unit", {"properties": name}, unit=unit)
    unit.commit()
    # This is accepted only if the unit is known to have committed.
    book.send_later("$unit", {"properties": name | {"age": 0}})


def change_store(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.MOVED")
    book.send(queue, "moved with its count")
    receiver = book.receiver(queue)
    receiver.get().modify(failed=True)
    receiver.close()
    book.expect(queue, "moved with its count", count=1)
    book.alter("queue", queue, "store=orders")
    book.wait_for({"command": "store_show", "name": "$sys.failsafe"}, moving_out=0)


def span_stores(book: Book, tag: str) -> None:
    """It syncs every store, the asynchronous one too."""
    stores = {"FAILSAFE": "$sys.failsafe", "NONFAILSAFE": "$sys.nonfailsafe", "NAMED": "orders"}
    queues = [book.queue(f"{tag}.{name}", f"store={store}") for name, store in stores.items()]
    unit = book.client.transaction()
    for queue in queues:
        book.put(queue, "of a unit across stores", unit=unit)
    unit.commit()


def start_undecided_unit(book: Book, tag: str) -> None:
    """With `orders` out of reach, the other store is left with a prepared part."""
    unit = book.client.transaction()
    for queue in ("NONFAILSAFE", "NAMED"):
        book.send(f"{tag}.{queue}", "never decided", unit=unit)
    discharge = Described(symbol("amqp:discharge:list"), [unit.id, False])
    unit.coordinator.start(compose({"body": discharge}))
    book.client.flush()


def xa(operation: str, xid: str) -> Json:
    return {"properties": {"operation": operation, "xid": xid}}


def begin_branch(book: Book, name: str) -> tuple[str, Transaction]:
    xid = f"7:{name.encode().hex()}:01"
    unit = book.client.transaction()
    book.send("$xa", xa("start", xid), unit=unit)
    return xid, unit


def prepare(book: Book, xid: str, unit: Transaction, **listed: object) -> None:
    unit.commit()
    book.send("$xa", xa("prepare", xid))
    book.branches.append({"xid": xid, "user": "admin", "client_id": "maker", **listed})


def leave_in_doubt(book: Book, tag: str) -> None:
    dead = book.queue(f"{tag}.XA.DEAD")
    source = book.queue(f"{tag}.XA.IN", f"backout_queue={dead}")
    target = book.queue(f"{tag}.XA.OUT", f"store=orders dedup_window={FOR_AGES}")
    topic = f"{tag}.xa.out"
    book.define("topic_create", name=topic, attributes={"max_depth": "19"})
    subscription = subscribe_durably(book, f"{tag}.xa", topic)
    book.send(source, *OUTCOMES)

    xid, unit = begin_branch(book, f"{tag} in doubt")
    receiver = book.receiver(source)
    for delivery in receiver.take(len(OUTCOMES)):
        delivery.delivery.local.data = [unit.id, OUTCOMES[delivery.body]]
        delivery.answer(TRANSACTIONAL_STATE)
    book.send(target, with_id("prepared") | {"priority": 6}, unit=unit)
    book.send(f"topic://{topic}", "prepared publication", unit=unit)
    prepare(book, xid, unit, state="prepared", gets=len(OUTCOMES), puts=2)
    receiver.close()

    book.expect(source, *OUTCOMES, locked=True, only="before")
    book.send_later("$xa", xa("commit", xid))
    book.send_later(target, with_id("prepared"))
    book.expect(
        source, described("released", count=None), described("failed", count=1), only="after"
    )
    book.expect(
        dead, "rejected", properties={"BATON_DLQ_DETAIL": "its words (test:no)"}, only="after"
    )
    book.expect(target, with_id("prepared"), priority=6, only="after")
    subscription["messages"].append(described("prepared publication", only="after"))


def settle_by_hand(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.XA.BY.HAND")
    for verb, state in [("commit", "committed"), ("rollback", "rolled_back")]:
        xid, unit = begin_branch(book, f"{tag} {state}")
        book.send(queue, state, unit=unit)
        prepare(book, xid, unit, state=state)
        book.ask(f"transaction_{verb}", xid=xid)
        book.later("transaction_forget", xid=xid)
    book.expect(queue, "committed")
