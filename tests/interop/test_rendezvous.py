"""The transport to Rendezvous, between Proton and a stand-in daemon."""

import re
import struct
import zlib
from array import array

import pytest
from proton import UNDESCRIBED, Array, Data, Message, byte, decimal32, float32, int32, short, symbol

from harness import rendezvous as rv
from harness.access import add_user
from harness.broker import DEAD_LETTER_QUEUE
from harness.links import bodies
from harness.sources import consumed, temporary_topic
from harness.waiting import eventually, wait_until

BARE = {"export_headers": "false", "export_properties": "false"}
LIMIT = 16 << 20


@pytest.fixture
def daemon():
    stand_in = rv.Daemon()
    yield stand_in
    stand_in.close()


def command(broker, verb, name="RV", **arguments):
    return broker.admin(f"gateway_{verb}", family="transport", name=name, **arguments)


def status(broker):
    return command(broker, "show")


def problem(broker):
    return (status(broker)["problem"] or {}).get("cause", "")


def await_problem(broker, words):
    wait_until(lambda: words in problem(broker), words)


def await_counts(broker, **expected):
    eventually(lambda: {name: status(broker)["counts"].get(name, 0) for name in expected}, expected)


def await_running(broker, name="RV"):
    eventually(lambda: command(broker, "show", name)["state"], "running")


def define(broker, daemon, name="RV", **attributes):
    """Leaves the transport stopped."""
    usual = {"type": "tibrv", "daemon": f"tcp:127.0.0.1:{daemon.port}", "short_interval": "20ms"}
    command(broker, "create", name, attributes=usual | {"heartbeat": "20s"} | attributes)
    command(broker, "stop", name)


def start(broker, daemon, queues=None, topics=None, **attributes):
    """Each destination comes with `import`, `export` or both."""
    define(broker, daemon, **attributes)
    for kind, destinations in [("queue", queues), ("topic", topics)]:
        for name, directions in (destinations or {}).items():
            settings = dict.fromkeys(directions.split(), "RV")
            broker.admin(f"{kind}_create", name=name, attributes=settings)
    command(broker, "start")
    await_running(broker)


def plain(value):
    """With its type's name, since Proton's integers all compare equal."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Array):
        return Data.type_name(value.type), list(value.elements)
    if isinstance(value, memoryview | bytes):
        return bytes(value)
    return value if isinstance(value, str | bool) else (type(value).__name__, value)


def dead_letters(client, count):
    letters = client.receiver(DEAD_LETTER_QUEUE).take(count)
    return letters, [each.message.properties["BATON_DLQ_DETAIL"] for each in letters]


def test_every_type_of_field_is_imported(broker, client, daemon):
    start(broker, daemon, {"a.b": "import"}, service="7474", network=";239.1.1.1")
    assert (daemon.login["service"], daemon.login["network"]) == ("7474", ";239.1.1.1")
    daemon.send(rv.OBSERVED["every_type"])

    message = client.receiver("a.b").get().message
    assert plain(message.body) == {
        "bool": True,
        "i8": ("byte", -8),
        "u8": ("short", 200),
        "i16": ("short", -1600),
        "u16": ("int32", 60_000),
        "i32": ("int32", -320_000),
        "u32": ("int", 4_000_000_000),
        "i64": ("int", -6_400_000_000),
        "u64": ("int", 6_400_000_000),
        "f32": ("float32", 1.5),
        "f64": ("float", -2.25),
        "port": ("short", 7500),
        "address": ("int32", 0x7F000001),
        "time": ("int", 1_700_000_000_123),
        "text": "Grüße",
        "opaque": b"\0\1\xff",
        "xml": b"<a>b</a>",
        "numbered": ("int32", 7),
        "twice": "first",
        "twice#2": "second",
        "nested": {"name": "inner", "deeper": {"level": ("int32", 2)}},
        "i8s": b"\xff\2",
        "u8s": ("short", [255, 2]),
        "i16s": ("short", [-1, 2]),
        "u16s": ("int", [65535, 2]),
        "i32s": ("int", [-1, 2]),
        "u32s": ("long", [2**32 - 1, 2]),
        "i64s": ("long", [-1, 2]),
        "u64s": ("long", [1, 2]),
        "f32s": ("float", [0.5, 2]),
        "f64s": ("double", [0.25, 2]),
        "texts": ("string", ["a", "bc"]),
        "messages": [{"n": ("int32", 1)}, {"n": ("int32", 2)}],
    }
    assert message.properties["JMS_TIBCO_IMPORTED"] is True
    assert (message.address, message.reply_to, message.durable) == ("a.b", "answers.here", False)
    assert message.id.startswith("ID:7F000001.")


def test_no_field_is_lost_to_another_of_its_name_or_to_a_body(broker, client, daemon):
    start(broker, daemon, {"Q": "import"})
    biggest = (rv.UNSIGNED, b"\xff" * 8)
    # The stand-in's dict cannot repeat a name, but an unnamed field is `#0`.
    daemon.publish(
        "Q", {"#0": "named", "": "unnamed", "#0#2": "taken", "JMSText": "t", "u": biggest}
    )
    expected = {"#0": "named", "#0#3": "unnamed", "#0#2": "taken", "JMSText": "t", "u": -1}
    assert client.receiver("Q").get().body == expected


def test_patterns_import_once_and_delivery_modes_apply(broker, client, daemon):
    topics = {"p.>": "import", "p.*": "import", "m/#": "import", "x.#.y": "import"}
    start(broker, daemon, {"p.q": "import"}, topics, queue_import_dm="TIBEMS_PERSISTENT")
    await_problem(broker, "a # before its end")
    subscriber = client.receiver("topic://#")
    subjects = ["p.a", "p.a.b", "m", "m.n.o", "p.q"]
    for subject in ["other", *subjects]:
        daemon.publish(subject, {"JMSText": subject})

    await_counts(broker, received=6)
    heard = [(it.message.address, it.body, it.message.durable) for it in subscriber.drain()]
    assert heard == [(subject, subject, False) for subject in subjects]
    assert client.browser("p.q").get().message.durable
    broker.crash_and_restart()
    assert bodies(broker.browse("queue://p.q")) == ["p.q"]


def test_a_map_is_exported_with_headers_and_properties(broker, daemon):
    start(broker, daemon, topics={"prices.>": "export"})
    body = {
        "byte": byte(-1),
        "short": short(2),
        "real": float32(1.5),
        "null": None,
        "nested": {"bytes": b"\0\1"},
        "ints": Array(UNDESCRIBED, Data.INT, int32(1), int32(-1)),
        "texts": ["a", "bc"],
        "maps": [{"n": int32(1)}],
    }
    message = Message(body=body, durable=True, priority=7, properties={"desk": "fx"}, group_id="g")
    message.id, message.correlation_id, message.subject = "ID:1", "c", "quote"
    message.reply_to, message.creation_time, message.group_sequence = "topic://answers/eu", 1, 3
    broker.put("topic://prices/eu", [message])

    exported = daemon.next()
    assert exported.fields["JMSProperties"].pop("BATON_VIA").startswith("QM1/RV#")
    assert exported == rv.Publication(
        "prices.eu",
        "answers.eu",
        {
            "JMSHeaders": {
                "JMSDeliveryMode": (rv.UNSIGNED, b"\2"),
                "JMSPriority": (rv.UNSIGNED, b"\7"),
                "JMSTimestamp": (rv.UNSIGNED, struct.pack(">Q", 1000)),
                "JMSType": "quote",
                "JMSMessageID": "ID:1",
                "JMSCorrelationID": "c",
                "JMSRedelivered": (rv.BOOL, b"\0"),
            },
            "JMSProperties": {"desk": "fx", "JMSXGroupID": "g", "JMSXGroupSeq": rv.i32(3)},
            "byte": (rv.SIGNED, b"\xff"),
            "short": (rv.SIGNED, b"\0\2"),
            "real": (rv.REAL, struct.pack(">f", 1.5)),
            "nested": {"bytes": b"\0\1"},
            "ints": (rv.I32_ARRAY, struct.pack(">ii", 1, -1)),
            "texts": (rv.STRING_ARRAY, b"\0\0\0\2a\0bc\0"),
            "maps": (rv.MESSAGE_ARRAY, b"\0\0\0\1" + rv.encode({"n": rv.i32(1)})),
        },
    )
    await_counts(broker, sent=1)


def test_other_bodies_go_out_and_come_back(broker, client, daemon):
    start(broker, daemon, {"OUT": "export", "IN": "import"})
    long = array("I", range(200_000)).tobytes()
    java = Message(body=b"\xac\xed", inferred=True)
    java.content_type = "application/x-java-serialized-object"
    cases = [
        (Message(body="text"), "JMSText", 5),
        (Message(body=long, inferred=True), "JMSBytes", 3),
        (java, "JMSObject", 1),
        (Message(body=[1, "two"], inferred=True), "JMSStream", 4),
    ]
    imported = client.receiver("IN")
    for message, field, jms_type in cases:
        message.correlation_id, message.priority, message.properties = field, 6, {"n": jms_type}
        broker.put("OUT", [message])
        fields = daemon.next().fields
        assert list(fields) == ["JMSHeaders", "JMSProperties", field]
        daemon.publish("IN", fields)
        back = imported.get()
        assert plain(back.body) == plain(message.body)
        assert back.message.annotations["x-opt-jms-msg-type"] == jms_type
        assert (back.message.correlation_id, back.message.priority) == (field, 6)
        assert back.message.properties["n"] == jms_type


def test_headers_and_properties_can_be_left_out_and_compression_is_undone(broker, daemon):
    start(broker, daemon, {"Q": "export"}, **BARE)
    packed = Message(
        body=zlib.compress(b"\0\x53\x77\xa1\5anvil"), inferred=True, properties={"a": 1}
    )
    packed.content_encoding = "x-baton-deflate"
    packed.annotations = {symbol("x-opt-jms-msg-type"): byte(3)}
    broker.put("Q", [packed, Message(body=None, correlation_id="c")])
    assert [daemon.next().fields for _ in range(2)] == [{"JMSText": "anvil"}, {}]


def test_an_export_stays_until_its_receipt_and_goes_again_without_one(broker, daemon):
    start(broker, daemon, {"Q": "export"}, {"t": "export"})
    daemon.is_mute = True
    numbers = [str(number) for number in range(50)]
    broker.put("Q", numbers)
    broker.put("topic://t", ["published"])
    assert len([daemon.next() for _ in range(51)]) == 51
    assert (broker.depth("Q"), status(broker)["counts"].get("sent", 0)) == (50, 0)

    broker.kill()
    daemon.is_mute = False
    broker.start()
    again = [daemon.next() for _ in range(51)]
    assert [each.fields["JMSText"] for each in again if each.subject == "Q"] == numbers
    assert {each.fields["JMSHeaders"]["JMSRedelivered"] for each in again} == {(rv.BOOL, b"\1")}
    await_counts(broker, sent=51)
    assert (broker.depth("Q"), status(broker)["backlog"]) == (0, 0)


def test_a_subject_that_is_imported_and_exported_does_not_loop(broker, client, daemon):
    start(broker, daemon, {"q": "import export"}, {"t.>": "import export"}, **BARE)
    subscriber = client.receiver("topic://t.>")
    for subject, address in [("t.a", "topic://t.a"), ("q", "q")]:
        daemon.publish(subject, {"JMSText": "theirs"})
        await_counts(broker, received=1 if subject == "t.a" else 2)
        broker.put(address, ["ours", "ours"])
        assert [daemon.next().fields for _ in range(2)] == [{"JMSText": "ours"}] * 2
    await_counts(broker, sent=4, received=2)

    # Once the echoes are past, the same bytes are somebody else's.
    daemon.publish("t.a", {"JMSText": "ours"})
    await_counts(broker, sent=4, received=3)
    assert consumed(subscriber) == ["theirs", "ours", "ours", "ours"]
    assert bodies(broker.browse("q")) == ["theirs"]
    assert daemon.heard.empty()


def test_a_publication_that_returns_by_another_transport_stops(broker, client, daemon):
    other = rv.Daemon()
    try:
        start(broker, daemon, topics={"t": "import"})
        define(broker, other, "OTHER")
        broker.admin("topic_alter", name="t", attributes={"export": "OTHER"})
        command(broker, "start", "OTHER")
        subscriber = client.receiver("topic://t")
        daemon.publish("t", {"JMSText": "once"})
        daemon.publish("t", other.next().fields)
        await_counts(broker, received=1, returned=1)
        assert consumed(subscriber) == ["once"]

        broker.put("topic://t", ["ours"])
        daemon.publish("t", other.next().fields)
        await_counts(broker, received=1, returned=2)
        assert consumed(subscriber) == ["ours"]
    finally:
        other.close()


def test_requests_find_their_replies_in_both_directions(broker, client, daemon):
    start(broker, daemon, {"ASK": "export", "SERVE": "import"}, {"_INBOX.>": "export"}, **BARE)
    for replies in [client.temporary_queue(), temporary_topic(client)]:
        broker.put("ASK", [Message(body="?", reply_to=replies.address)])
        inbox = daemon.next().reply
        assert inbox.startswith("_INBOX.")
        daemon.publish(inbox, {"JMSText": "!"})
        assert replies.get().body == "!"
    replies.close()
    daemon.publish(inbox, {"JMSText": "too late"})
    assert bodies(dead_letters(client, 1)[0]) == ["too late"]

    daemon.publish("SERVE", {"JMSText": "?"}, reply="_INBOX.0A000001.77.2")
    broker.put(f"topic://{client.receiver('SERVE').get().message.reply_to}", ["!"])
    assert daemon.next() == rv.Publication("_INBOX.0A000001.77.2", None, {"JMSText": "!"})


def test_an_export_without_a_rendezvous_form_is_dead_lettered(broker, client, daemon):
    start(broker, daemon, {"Q": "export"}, {"t.>": "export"}, **BARE)
    # A list of two million nulls would take 64 MB once decoded.
    nulls = b"\0\x53\x77\xd0" + struct.pack(">II", 2_000_004, 2_000_000) + b"\x40" * 2_000_000
    cases = {
        "price: an AMQP Decimal32": {"price": decimal32(1)},
        "not a string": {1: "one"},
        "more than one type": {"mixed": [1, "a"]},
        "NUL": "a\0b",
        "reply-to": Message(body="x", reply_to="a..b"),
    }
    broker.put("Q", [*cases.values(), "fine"])
    assert daemon.next().fields == {"JMSText": "fine"}
    broker.put("topic://t.a..b", ["no subject"])
    _, details = dead_letters(client, 6)
    for words, detail in zip([*cases, "empty word"], details, strict=True):
        assert words in detail
    assert "cannot be exported" in problem(broker)

    broker.put("Q", [nulls, Message(body=bytes(LIMIT + (2 << 20)), inferred=True)])
    await_counts(broker, dead_lettered=8, sent=1)
    assert (broker.depth("Q"), broker.depth(DEAD_LETTER_QUEUE)) == (0, 8)


def test_an_export_that_no_dead_letter_queue_takes_stays_and_is_shown(broker, daemon):
    start(broker, daemon, {"Q": "export"})
    broker.alter(DEAD_LETTER_QUEUE, put="false")
    broker.put("Q", ["a\0b"])
    await_problem(broker, "neither exported nor dead-lettered")
    assert (broker.depth("Q"), status(broker)["counts"].get("dead_lettered", 0)) == (1, 0)


def test_a_request_for_reports_does_not_cross(broker, client, daemon):
    start(broker, daemon, {"IN": "import", "OUT": "export"})
    broker.create("REPORTS")
    asking = {"JMSProperties": {"JMS_IBM_Report_COA": rv.i32(7 << 8)}, "JMSText": "asks"}
    daemon.publish("IN", asking, reply="queue://REPORTS")
    assert "JMS_IBM_Report_COA" not in client.receiver("IN").get().message.properties
    assert broker.depth("REPORTS") == 0

    properties = {"JMS_IBM_Report_COA": int32(7 << 8), "kept": "yes"}
    broker.put("OUT", [Message(body="asks", reply_to="REPORTS", properties=properties)])
    assert daemon.next().fields["JMSProperties"] == {"kept": "yes"}


def test_an_import_that_cannot_be_put_is_dead_lettered_or_counted(broker, client, daemon):
    start(broker, daemon, {"Q": "import"}, {"*.t": "import"})
    broker.alter("Q", max_depth=1)
    bad = {"n": (rv.SIGNED, b"abc")}
    for fields in [bad, {"JMSStream": b"EMS's own"}, {"JMSText": "fits"}, {"JMSText": "full"}]:
        daemon.publish("Q", fields)
    daemon.publish("$sys.t", {"JMSText": "reserved"})

    letters, details = dead_letters(client, 4)
    assert bodies(letters)[0] == rv.encode(bad)
    assert bodies(letters)[2:] == ["full", "reserved"]
    assert ("3 bytes" in details[0], "JMSStream" in details[1]) == (True, True)
    assert letters[2].message.properties["BATON_DLQ_REASON"].startswith("2053")
    assert letters[2].message.properties["BATON_DLQ_SOURCE"] == "Q"

    daemon.publish("Q", {"JMSBytes": bytes(LIMIT + 2000)})
    await_problem(broker, "an import was lost: it cannot be read: it is longer")
    broker.alter(DEAD_LETTER_QUEUE, max_depth=4)
    daemon.publish("Q", {"JMSText": "nowhere"})
    await_counts(broker, received=1, dead_lettered=4, lost=2)
    assert status(broker)["state"] == "running"


def test_flow_control_does_not_hold_up_imports(broker, daemon):
    start(broker, daemon, {"Q": "import"}, queue_import_dm="persistent")
    broker.alter("Q", flow_control=100)
    for number in range(100):
        daemon.publish("Q", {"n": rv.i32(number)})
    broker.expect("Q", depth=100)


def test_advisories_are_counted_and_shown_as_text(broker, daemon):
    start(broker, daemon)
    for name, fields, shown in [
        ("ERROR.SYSTEM.DATALOSS.INBOUND.BCAST", {"lost": rv.i32(3)}, "INBOUND.BCAST (lost=3)"),
        ("ERROR.SYSTEM.CLIENT.SLOWCONSUMER", {"reason": "time limit"}, "reason=time limit"),
        ("WARN.SYSTEM.CLIENT.FASTPRODUCER", {"a": "b\nforged"}, "b\\nforged"),
    ]:
        daemon.publish(f"_RV.{name}", fields, mtype="A")
        await_problem(broker, shown)
    await_counts(broker, data_loss_advisories=1, slow_consumer_advisories=1, other_advisories=1)
    wait_until(lambda: "DATALOSS" in broker.log, "the log")


def test_a_daemon_that_falls_silent_or_refuses_is_tried_again(broker, client, daemon):
    start(broker, daemon, {"IN": "import", "OUT": "export"}, heartbeat="500ms", **BARE)
    daemon.is_mute = True
    wait_until(lambda: re.search("silent|did not return", problem(broker)), "it to be noticed")
    daemon.refuses = True
    await_problem(broker, "the service is in use on another network")
    broker.put("OUT", ["kept"])

    command(broker, "alter", attributes={"heartbeat": "20s"})
    daemon.refuses = daemon.is_mute = False
    assert daemon.next().fields == {"JMSText": "kept"}
    daemon.publish("IN", {"JMSText": "heard"})
    assert client.receiver("IN").get().body == "heard"


def test_a_queue_that_cannot_be_exported_keeps_its_messages_and_stops_no_other(broker, daemon):
    define(broker, daemon, **BARE)
    broker.create("BOTH", order="strict", export="RV", **{"import": "RV"})
    broker.create("GOOD", export="RV")
    for name in ["BOTH", "GOOD"]:
        broker.put(name, [name])
    command(broker, "start")
    assert daemon.next().subject == "GOOD"
    await_problem(broker, "it is ordered")

    broker.alter("BOTH", order="priority")
    assert daemon.next().subject == "BOTH"
    eventually(lambda: problem(broker), "")


def test_the_local_users_grants_apply(start_broker, daemon):
    broker = start_broker(dev=False)
    add_user(broker, "rv", "send queue OPEN", f"send queue {DEAD_LETTER_QUEUE}")
    start(broker, daemon, {"OPEN": "import", "SHUT": "import"}, local_user="rv")
    for name in ["SHUT", "OPEN"]:
        daemon.publish(name, {})
    await_counts(broker, received=1, dead_lettered=1)
    assert (broker.depth("OPEN"), broker.depth("SHUT")) == (1, 0)
