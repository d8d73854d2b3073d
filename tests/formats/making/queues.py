"""Messages on queues, in every state that is stored."""

import time

from making.book import Book, described
from opening.messages import fence_of
from opening.verify import run

# The start of the year 2500.
FAR = 16_725_225_600
FOR_AGES = "180000d"
# Messages lapse this long after they are put, when the fixture has been made.
LAPSE_SECONDS = 120
CHUNK_BYTES = 256 << 10


def fill_all(book: Book, tag: str) -> None:
    put_plain(book, tag)
    put_timed(book, tag)
    back_out(book, tag)
    halt(book, tag)
    remove(book, tag)
    ask_for_more(book, tag)
    use_the_command_line(book, tag)


def put_plain(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.PLAIN")
    for priority in range(10):
        fields = {"id": f"ID:m{priority}", "correlation_id": f"c{priority}", "subject": "é"}
        fields |= {"group_id": f"g{priority}", "reply_to": "ANSWERS"}
        properties = {"text": "ü", "number": priority, "fraction": 0.5, "flag": True}
        book.put(
            queue, described(f"p{priority}", priority=priority, properties=properties, **fields)
        )
    book.put(queue, "", "last")
    # These go by the stored hashes.
    for selector, body in [("JMSMessageID = 'ID:m3'", "p3"), ("JMSCorrelationID = 'c6'", "p6")]:
        book.checks.append({"browse": queue, "selector": selector, "bodies": [body]})

    book.define("queue_create", name=f"{tag}.DYNAMIC.>", attributes={"max_depth": "18"})
    dynamic = book.list_queue(f"{tag}.DYNAMIC.ONE")
    book.put(dynamic, "keeps its queue alive")
    book.check({"dynamic": True, "max_depth": 18}, "queue_show", name=dynamic)


def put_long(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.LONG")
    # Each chunk differs from the others, and still compresses well.
    body = "".join(letter * (CHUNK_BYTES // 2) for letter in "abc")
    book.put(queue, body)
    unit = book.client.transaction()
    book.send(queue, body, unit=unit)
    unit.rollback()


def put_timed(book: Book, tag: str) -> None:
    soon = int(time.time()) + LAPSE_SECONDS
    queue = book.queue(f"{tag}.EXPIRING")
    book.put(queue, described("lasts", expires_at=FAR), described("lapses", expires_at=soon))
    book.send(queue, described("has expired", expires_at=time.time() + 0.1))
    book.count(queue, expired=1)

    delayed = book.queue(f"{tag}.DELAYED")
    book.send(delayed, described("has come due", priority=8, due_at=time.time() + 0.1))
    book.expect(delayed, "has come due", priority=8)
    book.put(delayed, described("comes due", priority=7, due_at=soon))
    book.put(delayed, described("stays delayed", due_at=FAR))

    book.put(book.queue(f"{tag}.IMPOSED", f"expiration={FOR_AGES}"), "has its queue's lifetime")
    book.wait_for_queue(queue, expired=1)
    browser = book.client.browser(delayed)
    browser.take(1)
    browser.close()


def back_out(book: Book, tag: str) -> None:
    dead = book.queue(f"{tag}.DEAD")
    queue = book.queue(f"{tag}.FAILING", f"backout_threshold=3 backout_queue={dead}")
    book.send(queue, "poison", "failed twice", "untouched")
    receiver = book.receiver(queue)
    for _ in range(3 + 2):
        receiver.get().modify(failed=True)
    receiver.close()
    book.expect(queue, described("failed twice", count=2), "untouched")
    book.count(queue, dead_lettered=1)
    why = {"BATON_DLQ_REASON": "2362 MQRC_BACKOUT_THRESHOLD_REACHED", "BATON_DLQ_SOURCE": queue}
    book.expect(dead, "poison", properties=why)

    suspects = book.queue(f"{tag}.SUSPECTS")
    book.send(suspects, "one", "other")
    crashing = book.broker.connect()
    crashing.receiver(suspects).take(2)
    crashing.vanish()
    book.wait_for_queue(suspects, held=0)
    book.expect(suspects, "one", "other", count=1)


def hold_until_the_kill(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.HELD")
    book.send(queue, "was delivered")
    book.receiver(queue).get()
    book.expect(queue, "was delivered", count=1)


def halt(book: Book, tag: str) -> None:
    for order, group in [("strict", None), ("group", "account 7")]:
        queue = book.queue(f"{tag}.{order.upper()}", f"order={order} backout_threshold=1", False)
        messages = [described(it, id=f"ID:{it}", group_id=group) for it in ("first", "second")]
        book.send(queue, *messages)
        receiver = book.receiver(queue)
        delivery = receiver.get()
        book.queues[queue]["fence"] = fence_of(delivery)
        delivery.modify(failed=True)
        receiver.close()
        book.expect(queue, messages[0] | {"count": 1}, messages[1])
        halts = [{"group": group, "message_id": "ID:first", "sequence": 0, "deliveries": 1}]
        book.check({"halts": halts}, "queue_show", name=queue)
        book.later("queue_resume", name=queue, action="retry", group=group)


def remove(book: Book, tag: str) -> None:
    queue = book.queue(f"{tag}.PURGED")
    book.send(queue, "held through the purge", "purged", "purged too")
    receiver = book.receiver(queue)
    held = receiver.get()
    book.ask("queue_purge", name=queue)
    held.release()
    receiver.close()
    book.expect(queue, "held through the purge")
    book.count(queue, purged=2)

    queue = book.queue(f"{tag}.OVERFLOWING", "max_depth=1 overflow_policy=discard_old", False)
    book.send(queue, "discarded")
    book.put(queue, "newest")
    book.count(queue, discarded=1)


def ask_for_more(book: Book, tag: str) -> None:
    """Reports, the sender's name, and the other extras of a message."""
    queue = book.queue(f"{tag}.REPORTED", "sender_name=true trace=body")
    reports = book.queue(f"{tag}.REPORTS", takes_more=False)
    wishes = {"JMS_IBM_Report_COA": 0x700, "JMS_IBM_Report_COD": 0x3800}
    wishes |= {"JMS_TIBCO_PRESERVE_UNDELIVERED": True}
    book.send(queue, described("original", id="ID:original", reply_to=reports, properties=wishes))
    book.expect(queue, "original", properties={"JMS_TIBCO_SENDER": "admin"})
    report = described("original", correlation_id="ID:original")
    book.expect(reports, report, properties={"JMS_IBM_Feedback": 259})
    book.expect(reports, report, properties={"JMS_IBM_Feedback": 260}, only="after")


def use_the_command_line(book: Book, tag: str) -> None:
    """Its client has formats of its own, for tokens and for compressed bodies."""
    token = book.queue(f"{tag}.TOKEN", "token=true", takes_more=False)
    work = book.queue(f"{tag}.WORK")
    run(book.broker, "token", "init", token, "--data", "carried")
    run(book.broker, "put", work, "compressed " * 20, "--compress")
    book.expect(token, "BATON-TOKEN\ncarried")
    book.expect(work, "compressed", opaque=True, only="before")
    handler = 'cat; echo "$BATON_TOKEN_DATA"'
    words = ["consume", work, "--token", token, "--count", "1", "--exec", handler]
    book.steps.append({"run": words, "prints": "compressed " * 20 + "carried\n"})
