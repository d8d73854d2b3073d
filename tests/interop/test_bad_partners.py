"""What a far end sends that no queue manager would: each gets an error, and harms nothing."""

import itertools
import struct
import zlib
from types import SimpleNamespace

import pytest
from proton import Message

from harness.access import add_user, grant, log_in
from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.gateways import Gateway, interests
from harness.links import bodies, encoded
from harness.partner import advert, open_adverts, open_link, open_raw_link, waybill, with_waybill
from harness.reports import asking
from harness.sites import Sites, dead_letters
from harness.sources import consumed, subscribe
from harness.waiting import eventually

LAST_NUMBER = 2**64 - 1
sources = itertools.count(1)


@pytest.fixture(scope="module")
def b(tmp_path_factory):
    """It has the receiver X.B and routes to X and Y, all of which wait to be dialled."""
    with Sites(tmp_path_factory.mktemp("partners")) as sites:
        [broker] = sites.start("B", dev=False)
        broker.create("Q", **{"global": True})
        broker.admin("topic_create", name="g.>", attributes={"global": "true"})
        Gateway(broker, "channel", "X.B").create(type="receiver", partner_user="X")
        for name in "XY":
            Gateway(broker, "route", name).create()
        add_user(broker, "X", "send queue Q", "publish topic g.>")
        add_user(broker, "Y")
        yield broker
        # All that it has stored can be read back.
        broker.crash_and_restart()


@pytest.fixture(autouse=True)
def emptied(b):
    for name in ("Q", DEAD_LETTER_QUEUE):
        b.admin("queue_purge", name=name)


def as_channel(b, **options):
    return open_link(log_in(b, "X"), "X.B", source=next(sources), reset=0, **options)


def as_route(b, name="X", **hello):
    client = log_in(b, name, name=name)
    open_adverts(client)
    return open_link(client, None, **{"source": next(sources), "origin": name} | hello)


def test_a_sound_message_is_taken_once(b):
    link = as_channel(b)
    link.send_all(with_waybill(waybill(number), body=number) for number in (1, 2, 2, 1, 3))
    assert bodies(b.consume("Q")) == [1, 2, 3]


def test_a_malformed_hello_is_refused(b):
    client = log_in(b, "X")
    for hello in (None, 7, "", "{", "[]", '{"channel": "X.B"}', "[" * 5000):
        with refused(2110):
            open_raw_link(client, hello)
    for fields in ({"source": -1}, {"source": 2**64}, {"reset": "x"}, {"onward": None}):
        with refused(2110):
            open_link(client, "X.B", **fields)
    for name, fields in (("", {}), ("é" * 5000, {}), (None, {}), ("X.B", {"onward": ["Y"]})):
        with refused(2540):
            open_link(client, name, **fields)


def test_a_path_that_leads_nowhere_is_refused(b):
    for onward, code in ((["Y"], 2537), ([""], 2537), (["B"], 2537), (["X"] * 40, 2540)):
        with refused(code):
            as_route(b, onward=onward)


@pytest.mark.parametrize("open_as", [as_channel, as_route])
def test_a_malformed_waybill_ends_the_link(b, open_as):
    number = struct.pack(">Q", 1)
    waybills = ["text", b"", number, number + b"\0", number + b"\0{", number + b"\0\xff\xfe"]
    headings = [{"managers": []}, {"managers": ["B", "B"]}, {"name": ""}, {"name": "Q" * 2000}]
    headings += [{"cargo": "ballast"}, {"hops": 256}, {"origin": ""}]
    headings += [{"cargo": {"dry": {"refusal": None}}, "managers": []}]
    waybills += [waybill(1, **heading) for heading in headings]
    for message in [b"junk", Message(body="no waybill"), *map(with_waybill, waybills)]:
        with refused(2110):
            open_as(b).send(message)
    link = open_as(b)
    with refused(2110):
        link.send(with_waybill(waybill(1)), link.client.transaction())
    assert (b.depth("Q"), b.depth(DEAD_LETTER_QUEUE)) == (0, 0)


def test_junk_or_a_bomb_on_a_compressed_link_ends_it(b):
    bomb = zlib.compress(bytes(encoded(with_waybill(waybill(1), body="x" * 20_000_000))), wbits=-15)
    for payload in (b"\xff" * 20, bomb):
        with refused(2110):
            as_channel(b, deflate=True).send(payload)
    assert b.depth("Q") == 0


@pytest.mark.parametrize("open_as", [as_channel, as_route])
def test_a_heading_that_makes_no_sense_here_is_dead_lettered(b, open_as):
    headings = [{"name": name} for name in ("$admin", "$route.Y", "$tmp.1", "a b\n\0", ">")]
    headings += [{"managers": [name]} for name in ("\n", "Q", "$route.Y", "é" * 500)]
    headings += [{"cargo": cargo} for cargo in ("supply", "return")]
    headings += [{"hops": 255}, {"cargo": "publication", "name": "g.>"}]
    link = open_as(b)
    for number, heading in enumerate(headings, 1):
        link.send(with_waybill(waybill(number, **heading), body=number))
    letters = dead_letters(b, len(headings))
    assert [body for body, *_ in letters] == list(range(1, len(headings) + 1))
    assert b.depth("Q") == 0


def test_not_even_an_administrator_puts_to_a_subscription_over_a_channel(b):
    subscriber = subscribe(b.connect(name="app"), "g.private", "kept", durable=True)
    [name] = [it["name"] for it in b.admin("queue_list", pattern="$sub.*")] or ["$sub.1"]
    link = open_link(b.connect(), "X.B", source=next(sources), reset=0)
    link.send(with_waybill(waybill(1, name=name)))
    assert consumed(subscriber) == []
    assert b.depth(DEAD_LETTER_QUEUE) == 1
    subscriber.close()


def test_extreme_numbers_overflow_nothing(b):
    link = open_link(log_in(b, "X"), "X.B", source=LAST_NUMBER, reset=LAST_NUMBER)
    link.send(with_waybill(waybill(LAST_NUMBER)))
    demand = {"demand": {"into": "\n", "count": 2**32 - 1, "is_more": True}}
    dry = {"dry": {"refusal": [2**31 - 1, "é" * 5000]}}
    nobody = {"cargo": "publication", "name": "g.t", "managers": []}
    link = as_route(b)
    for number, heading in enumerate([{"cargo": demand}, {"cargo": dry}, nobody, {}], 1):
        link.send(with_waybill(waybill(number, **heading)))
    assert b.depth("Q") == 2


def test_a_malformed_advert_ends_its_link(b):
    unsound = [{}, {"version": "x"}, {"version": str(LAST_NUMBER)}]
    entries = [{"route A@B": "true "}, {"route A": "maybe "}, {"topic 0": "true a..>.b"}]
    entries += [{"topic 0": "true g.t", "selector 0": "price >"}]
    unsound += [{"version": "2"} | entry for entry in entries]
    messages = [b"junk", Message(body=7), Message(body="[" * 5000), Message(body="x" * (5 << 20))]
    for message in messages + [advert("X", settings) for settings in unsound]:
        link = open_adverts(log_in(b, "X", name="X"))
        link.start(message, settled=True)
        with refused(2110):
            link.wait_for_detach()


def test_a_far_fetched_advert_does_no_harm(b):
    link = open_adverts(log_in(b, "X", name="X"))
    latest = str(LAST_NUMBER - 3)
    for server, settings in (
        ("B", {"version": latest}),
        ("", {"version": "2"}),
        ("Z", {"version": latest, "route Z": "true ", "route X": "true ", "route B": "true "}),
        ("X", {"version": "2", "route X": "true ", "route Z": "true z", "topic 0": "false g.t"}),
    ):
        link.start(advert(server, settings), settled=True)
    eventually(lambda: interests(b, SimpleNamespace(name="X")), ["g.t"])
    # Each makes B renew its own advert, whose version is now near the end.
    for _ in range(3):
        as_route(b).send(with_waybill(waybill(1)))
    assert b.depth("Q") == 3


def test_the_right_to_receive_does_not_let_a_neighbour_put(b):
    grant(b, "Y", "receive queue Q")
    as_route(b, "Y").send(with_waybill(waybill(1, cargo="return", origin="Y")))
    assert b.depth("Q") == 0


def test_a_neighbour_needs_a_grant_on_a_queue_manager_behind_a_channel(b):
    b.create("BEYOND", usage="xmit")
    as_route(b).send(with_waybill(waybill(1, managers=["BEYOND"])))
    assert b.depth("BEYOND") == 0
    assert dead_letters(b, 1) == [("cargo", 2035, "queue://BEYOND/Q")]


def test_one_neighbour_cannot_silence_another(b):
    source = next(sources)
    with refused(2087):
        as_route(b, "Y", source=source, origin="X")
    as_route(b, "Y", source=source).send(with_waybill(waybill(LAST_NUMBER)))
    as_route(b, "X", source=source).send(with_waybill(waybill(1)))
    assert b.depth("Q") == 1


def test_a_partner_cannot_send_reports_where_it_may_not_put(b):
    b.create("BANK", usage="xmit")
    forged = asking("COA", reply_to="queue://BANK/PAYROLL")
    forged.instructions = with_waybill(waybill(1, origin="BANK")).instructions
    for link in (as_channel(b), as_route(b)):
        link.send(forged)
    assert [reason for _, reason, _ in dead_letters(b, 2)] == [2035, 2035]
    assert b.depth("BANK") == 0
