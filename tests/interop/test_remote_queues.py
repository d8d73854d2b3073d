"""What applications see of queues on other queue managers, over channels that stay up."""

import random
import uuid

import pytest
from proton import Message, symbol

from harness.errors import refused
from harness.gateways import channel, remote_queue
from harness.links import bodies, counted
from harness.raw_peer import composite, encode
from harness.reports import FULL_DATA, asking, feedback
from harness.sites import Sites, arrivals, dead_letters
from harness.sources import consumed, subscribe
from test_delivery_delay import after, delayed, has_come
from test_messages import (
    APPLICATION_PROPERTIES,
    DATA,
    DURABLE,
    ENCODINGS,
    FOOTER,
    MESSAGE_ANNOTATIONS,
    PROPERTIES,
    SEQUENCE,
    VALUE,
    section,
    without_header,
)
from test_sections import SECTION_BYTES, to_be_joined


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """A - B - C. A reaches C by an alias, and C reaches all others by its default."""
    with Sites(tmp_path_factory.mktemp("line")) as sites:
        a, b, c = sites.start("ABC")
        for near, far in ((a, b), (b, a), (b, c), (c, b)):
            channel(near, far, compression=far is c)
        a.create("C", type="remote", remote_manager="C", xmit_queue="B")
        c.admin("manager_alter", attributes={"default_xmit_queue": "B"})
        yield a, b, c


def test_every_section_and_encoding_arrives_byte_for_byte(line):
    a, _, c = line
    preamble = (
        section(MESSAGE_ANNOTATIONS, {symbol("x-opt-note"): 1})
        + encode(composite(PROPERTIES, uuid.UUID(int=7), None, "to", "subject", None, b"id"))
        + section(APPLICATION_PROPERTIES, {"z": 1.5, "a": None, "m": "text"})
    )
    footer = section(FOOTER, {symbol("x-opt-digest"): b"\x01\x02"})
    sent = [
        preamble,
        preamble + section(DATA, b"one") + section(DATA, b"") + section(DATA, b"three") + footer,
        preamble + section(SEQUENCE, [1, "a"]) + section(SEQUENCE, []) + footer,
        *(bytes([0, 0x53, VALUE]) + bytes.fromhex(text) for text in ENCODINGS.values()),
    ]
    a.put("queue://C/BYTES", [DURABLE + message for message in sent])
    assert [without_header(it.encoded) for it in arrivals(c, "BYTES", len(sent))] == sent


def test_a_reply_to_gains_its_queue_manager_and_the_other_properties_stay(line):
    a, _, c = line
    fields = {"id": "ID:1", "correlation_id": 7, "subject": "s", "content_type": "text/plain"}
    fields |= {"group_id": "g", "group_sequence": 3, "reply_to_group_id": "r", "priority": 6}
    replies = {
        "R": "queue://A/R",
        "queue:///R?priority=2": "queue://A/R?priority=2",
        "queue://A/R": "queue://A/R",
        "queue://B/R": "queue://B/R",
        "topic://news": "topic://news",
    }
    a.put("queue://C/FIELDS", [Message(body=it, reply_to=it, **fields) for it in replies])
    received = arrivals(c, "FIELDS", len(replies))
    assert {it.body: it.message.reply_to for it in received} == replies
    for each in received:
        assert {name: getattr(each.message, name) for name in fields} == fields


def test_priority_persistence_and_the_addresss_options_hold_at_the_far_end(line):
    a, _, c = line
    levels = [4, 0, 9, 4, 9, 1]
    sent = [Message(body=n, priority=level, durable=n % 2 == 0) for n, level in enumerate(levels)]
    a.put("queue://C/RANKED", sent)
    a.put("queue://C/RANKED?persistence=2&priority=7", [Message(body="imposed")])
    c.expect("RANKED", depth=7)
    received = [(it.body, it.message.priority, it.message.durable) for it in c.consume("RANKED")]
    assert received == [
        (2, 9, True),
        (4, 9, True),
        ("imposed", 7, True),
        (0, 4, True),
        (3, 4, False),
        (5, 1, False),
        (1, 0, False),
    ]


def test_expiry_and_delay_hold_at_the_far_end(line):
    a, _, c = line
    due = after(0.5)
    sent = [delayed("due", due), delayed("distant", after(3600)), Message(body="lasting", ttl=600)]
    a.put("queue://C/TIMED", sent)
    a.put("queue://C/BRIEF", [Message(body="brief", ttl=0.5)])
    received = {it.body: it.message for it in arrivals(c, "TIMED", 2)}
    assert has_come(due)
    assert received.keys() == {"due", "lasting"}
    assert 500 < received["lasting"].ttl <= 600
    assert c.depth("TIMED") == 1
    c.expect("BRIEF", depth=0, expired=1)


def test_a_group_is_held_by_one_consumer_at_the_far_end(line):
    a, _, c = line
    c.create("GROUPED", order="group")
    a.put("queue://C/GROUPED", [Message(body=it, group_id=it[0]) for it in ("x1", "x2", "y1")])
    c.expect("GROUPED", depth=3)
    with c.connect() as one, c.connect() as other:
        assert [it.receiver("GROUPED").get().body for it in (one, other)] == ["x1", "y1"]


def test_the_far_queue_drops_duplicates_and_the_way_there_does_not(line):
    a, _, c = line

    def named(body):
        return Message(body=body, durable=True, properties={"BATON_DEDUP_ID": "same"})

    a.put("queue://C/ONCE", [named("first"), named("repeat"), "last"])
    a.put("queue://C/ALSO", [named("elsewhere")])
    assert bodies(arrivals(c, "ONCE", 2)) == ["first", "last"]
    assert bodies(arrivals(c, "ALSO", 1)) == ["elsewhere"]
    assert c.show("ONCE")["duplicates"] == 1


@pytest.mark.parametrize("durable", [True, False], ids=["persistent", "non-persistent"])
def test_long_messages_keep_their_place_among_short_ones(line, durable):
    a, _, c = line
    chance = random.Random(1)
    lengths = (1, (256 << 10) - 60, 256 << 10, 2, 900_000, 3)
    sent = [chance.randbytes(length) for length in lengths] + [bytes(1_500_000)]
    fields = {"durable": durable, "inferred": True, "reply_to": "R"}
    a.put("queue://C/LONG", [Message(body=body, **fields) for body in sent])
    intact = bodies(arrivals(c, "LONG", len(sent))) == sent
    assert intact


def test_sections_are_joined_for_the_far_consumer(line):
    a, b, _ = line
    sections = [random.Random(4).randbytes(length) for length in (SECTION_BYTES, SECTION_BYTES, 5)]
    a.put("queue://B/JOINED", [to_be_joined(sections)])
    intact = bodies(arrivals(b, "JOINED", 1)) == [b"".join(sections)]
    assert intact


def test_every_kind_of_name_leads_to_the_same_queue(line):
    a, b, c = line
    remote_queue(a, "DEFINED", "C", remote_name="END")
    remote_queue(a, "EXPLICIT", "C", remote_name="END", xmit_queue="B")
    a.create("ALIAS", type="alias", target="DEFINED")
    a.create("NICKNAME", type="remote", remote_manager="C")
    # B passes these on by definitions of its own.
    remote_queue(b, "ONWARD", "C", remote_name="END")
    a.create("FORMER", type="remote", remote_manager="FORMER", xmit_queue="B")
    b.create("FORMER", type="remote", remote_manager="C")
    c.create("FAR.ALIAS", type="alias", target="END")
    a.admin("bridge_create", source="topic:bridged", target="queue:DEFINED")
    names = ["DEFINED", "EXPLICIT", "ALIAS", "queue://NICKNAME/END", "queue://B/ONWARD"]
    names += ["queue://FORMER/END", "queue://C/FAR.ALIAS", "topic://bridged"]
    with a.connect() as client:
        for name in names:
            client.sender(name).send(name)
            client.sender(None).send(Message(address=name, body=name, durable=True))
    received = arrivals(c, "END", 2 * len(names))
    assert counted(received) == [(name, 0) for name in names for _ in range(2)]


def test_an_alias_of_the_queue_manager_itself_leads_to_its_own_queues(line):
    a, b, _ = line
    a.create("HEAD.OFFICE", type="remote", remote_manager="HEAD.OFFICE", xmit_queue="B")
    b.create("HEAD.OFFICE", type="remote", remote_manager="B")
    b.put("queue://HEAD.OFFICE/OWN", ["from here"])
    a.put("queue://HEAD.OFFICE/OWN", ["from afar"])
    assert bodies(arrivals(b, "OWN", 2)) == ["from here", "from afar"]


def test_an_arrival_is_published_or_bridged_as_a_local_put_would_be(line):
    a, b, _ = line
    b.create("PUBLISH", type="alias", target="topic://news")
    b.admin("bridge_create", source="queue:SOURCE", target="queue:COPY")
    with b.connect() as client:
        news = subscribe(client, "news")
        a.put("queue://B/PUBLISH", ["published"])
        a.put("queue://B/SOURCE", ["copied"])
        assert bodies(arrivals(b, "COPY", 1) + arrivals(b, "SOURCE", 1)) == ["copied", "copied"]
        assert consumed(news) == ["published"]


@pytest.mark.parametrize("temporary", [False, True], ids=["lasting", "temporary"])
def test_a_reply_finds_its_way_back_over_two_hops(line, temporary):
    a, _, c = line
    with a.connect() as client:
        replies = client.temporary_queue() if temporary else client.receiver("REPLIES")
        client.sender("queue://C/SERVICE").send(Message(body="ping", reply_to=replies.address))
        [request] = arrivals(c, "SERVICE", 1)
        c.put(request.message.reply_to, ["pong"])
        reply = replies.get()
        reply.accept()
        assert reply.body == "pong"


def test_a_reply_to_a_temporary_queue_that_has_gone_is_dead_lettered(line):
    a, b, _ = line
    with a.connect() as client:
        gone = client.temporary_queue().address
    b.put(f"queue://A/{gone}", ["too late"])
    assert dead_letters(a, 1) == [("too late", 2085, gone)]


@pytest.mark.parametrize("length", [10, 600_000], ids=["short", "chunked"])
def test_arrival_and_delivery_are_reported_once_from_the_far_end(line, length):
    a, _, c = line
    text = "x" * length
    with a.connect() as client:
        reports = client.temporary_queue()
        request = asking("COA", "COD", data=FULL_DATA, body=text, reply_to=reports.address)
        client.sender("queue://C/WATCHED").send(request)
        arrived = reports.get()
        assert c.depth("WATCHED") == 1
        c.consume("WATCHED")
        c.put(f"queue://A/{reports.address}", ["last"])
        delivered, last = reports.take(2)
    assert (feedback([arrived, delivered]), last.body) == ([259, 260], "last")
    for report in (arrived, delivered):
        assert (report.body == text, report.message.correlation_id) == (True, "ID:1")


def test_exceptions_and_expiry_are_reported_from_afar(line):
    a, b, c = line
    c.create("SMALL", max_length=100)
    a.create("NOWHERE", type="remote", remote_manager="NOWHERE", xmit_queue="B")
    text = "x" * 200
    a.put("queue://C/SMALL", [asking("Exception", "COA", body=text)])
    assert feedback(arrivals(a, "REPORTS", 1)) == [2030]
    a.put("queue://NOWHERE/Q", [asking("Exception")])
    assert feedback(arrivals(a, "REPORTS", 1)) == [2087]
    a.put("queue://C/UNREAD", [asking("Expiration", ttl=0.2)])
    assert feedback(arrivals(a, "REPORTS", 1)) == [258]
    assert dead_letters(c, 1) == [(text, 2030, "SMALL")]
    assert dead_letters(b, 1) == [("body", 2087, "queue://NOWHERE/Q")]


def test_a_message_that_asks_to_be_discarded_is_reported_and_still_dead_lettered(line):
    a, b, _ = line
    b.create("TINY", max_length=1)
    a.put("queue://B/TINY", [asking("Exception", flags=0x8000000), "kept"])
    assert feedback(arrivals(a, "REPORTS", 1)) == [2030]
    assert dead_letters(b, 2) == [("body", 2030, "TINY"), ("kept", 2030, "TINY")]


def test_a_unit_of_work_sends_at_its_commit_and_in_order_of_commits(line):
    a, b, _ = line
    with a.connect() as client:
        sender = client.sender("queue://B/UNITS")
        first, second, undone = (client.transaction() for _ in range(3))
        sender.send_all(["first 1", "first 2"], first)
        sender.send("undone", undone)
        sender.send("second", second)
        sender.send("outside")
        assert bodies(arrivals(b, "UNITS", 1)) == ["outside"]
        undone.rollback()
        second.commit()
        first.commit()
    assert bodies(arrivals(b, "UNITS", 3)) == ["second", "first 1", "first 2"]


def test_a_circle_of_definitions_ends_on_a_dead_letter_queue(line):
    a, b, _ = line
    remote_queue(a, "ROUND", "B")
    remote_queue(b, "ROUND", "A")
    a.put("ROUND", ["dizzy"])
    assert dead_letters(b, 1) == [("dizzy", 65543, "ROUND")]


def test_a_circle_within_one_queue_manager_is_refused(line):
    a, _, _ = line
    a.create("HEN", type="remote", remote_manager="EGG")
    a.create("EGG", type="remote", remote_manager="HEN")
    remote_queue(a, "SELF", "A")
    for address in ("queue://HEN/Q", "SELF"):
        with refused(65543):
            a.put(address, ["dizzy"])


def test_what_leads_nowhere_is_refused_at_the_open(line):
    a, _, _ = line
    a.create("PLAIN")
    remote_queue(a, "LOST", "UNHEARD.OF")
    remote_queue(a, "NO.XMIT", "B", xmit_queue="MISSING")
    remote_queue(a, "NOT.XMIT", "B", xmit_queue="PLAIN")
    remote_queue(a, "THERE", "B")
    codes = {"queue://UNHEARD.OF/Q": 2087, "LOST": 2087, "queue://PLAIN/Q": 2087}
    codes |= {"NO.XMIT": 2196, "NOT.XMIT": 2092, "B": 2260, "C": 2057}
    with a.connect() as client:
        for address, code in codes.items():
            with refused(code):
                client.sender(address)
            with refused(code):
                client.sender(None).send(Message(address=address))
        for address in ("THERE", "queue://B/Q"):
            for open_for_input in (client.receiver, client.browser):
                with refused(2045):
                    open_for_input(address)


def test_a_remote_queue_has_its_own_inhibit_and_may_be_pointed_elsewhere(line):
    a, b, c = line
    remote_queue(a, "MOVING", "B")
    with a.connect() as client:
        sender = client.sender("MOVING")
        sender.send("to B")
        a.alter("MOVING", remote_manager="C")
        sender.send("to C")
        a.alter("MOVING", put="disabled")
        with refused(2051, about="MOVING"):
            sender.send("refused")
    assert bodies(arrivals(b, "MOVING", 1) + arrivals(c, "MOVING", 1)) == ["to B", "to C"]
