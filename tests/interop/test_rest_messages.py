"""Putting, browsing and getting under /api/v1."""

import base64
import json
import select
import socket
import struct
import subprocess
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from proton import Message, ulong

from harness.broker import BINARY, shared_broker
from harness.errors import refused
from harness.links import bodies, counted
from harness.rest import Rest
from harness.waiting import eventually

MIB = 1 << 20


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    with shared_broker(folder) as shared:
        yield shared


@pytest.fixture
def rest(broker):
    client = Rest(broker)
    yield client
    client.vanish()


@pytest.fixture
def queue(rest):
    return rest.call("queue_create", name=f"Q.{uuid.uuid4().hex}")["name"]


def test_every_field_of_a_message_crosses_to_amqp_and_back(broker, rest, queue):
    sent = {
        "body": "铁砧",
        "properties": {"n": 1, "big": 1 << 40, "x": 0.5, "yes": True, "s": "text"},
        "priority": 7,
        "persistent": False,
        "message_id": "it's mine",
        "correlation_id": "ID:AMQP_ULONG:7",
        "reply_to": "REPLIES",
        "group": "g",
    }
    assert rest.call("put", name=queue, ttl_ms=60_000, **sent) == {"message_id": "it's mine"}
    [seen] = [each.message for each in broker.browse(queue)]
    assert (seen.body, seen.properties, seen.priority) == ("铁砧", sent["properties"], 7)
    assert (seen.durable, seen.correlation_id, seen.group_id) == (False, 7, "g")
    got = rest.call("get", name=queue, message_id="it's mine")
    assert {key: got[key] for key in sent} == sent
    assert 0 < got["ttl_ms"] <= 60_000
    assert rest.call("get", name=queue) is None
    assert broker.depth(queue) == 0


def test_browsing_selects_and_leaves_the_messages(broker, rest, queue):
    broker.put(queue, [Message(body={"n": n}, properties={"n": n}, id=ulong(n)) for n in range(30)])

    def browsed(**choice):
        return [each["body"]["n"] for each in rest.call("browse", name=queue, **choice)]

    assert browsed() == list(range(10))
    assert browsed(limit=1000) == list(range(30))
    assert browsed(selector="n > 27") == [28, 29]
    assert browsed(message_id="ID:AMQP_ULONG:5") == [5]
    assert rest.call("get", name=queue, selector="n = 3")["body"] == {"n": 3}
    broker.expect(queue, depth=29)


def test_a_publication_reaches_a_subscriber(rest, client):
    subscriber = client.receiver("topic://news.>")
    rest.call("publish", name="news/today", body="extra")
    assert subscriber.get().body == "extra"


def test_bodies_up_to_the_limit_pass_and_a_longer_one_stays(broker, rest, queue):
    path, whole = f"/api/v1/queues/{queue}/messages", b"\xff" + bytes(range(255)) * 4200
    octets = {"Content-Type": "application/octet-stream"}
    assert rest.request("POST", path, whole, octets).status == 201
    assert base64.b64decode(rest.call("get", name=queue)["body"]) == whole
    announced = octets | {"Content-Length": str(8 * MIB + 1)}
    assert Rest(broker).request("POST", path, headers=announced).refusal == (413, 2031)
    broker.put(queue, [Message(body=bytes(9 * MIB), inferred=True)])
    assert rest.attempt("get", name=queue).refusal == (409, 2080)
    [listed] = rest.call("browse", name=queue)
    assert (listed["body_encoding"], listed["delivery_count"]) == ("omitted", 0)


def test_a_compressed_body_is_inflated_within_the_limit(broker, rest, queue):
    def compressed(length):
        section = b"\x00\x53\x75\xb0" + length.to_bytes(4) + b"a" * length
        return Message(
            body=zlib.compress(section), inferred=True, content_encoding="x-baton-deflate"
        )

    broker.put(queue, [compressed(300), compressed(9 * MIB)])
    assert rest.call("get", name=queue)["body"] == "a" * 300
    assert rest.attempt("get", name=queue).refusal == (409, 2080)


def test_keys_within_keys_do_not_swell(broker, rest, queue):
    value, depth = b"\xa1\x01k", 16
    for _ in range(depth):
        value = b"\xc1" + bytes([len(value) + 2, 2]) + value + b"\x40"
    broker.put(queue, [b"\x00\x53\x77" + value])
    key = "{" * (depth - 1) + '"k"' + ":null}" * (depth - 1)
    assert rest.call("get", name=queue)["body"] == {key: None}


def test_a_malformed_message_hides_no_other_and_stays(broker, rest, queue):
    not_utf8 = b"\xa1\x02\xff\xfe"
    in_property = b"\x00\x53\x74\xc1\x08\x02\xa1\x01a" + not_utf8 + b"\x00\x53\x77\x40"
    in_list = b"\x00\x53\x77\xc0\x05\x01" + not_utf8
    broker.put(queue, [b"\x00\x53\x77" + not_utf8, in_property, in_list, "good"])
    shown = [(it["body_encoding"], it["body"]) for it in rest.call("browse", name=queue)]
    assert shown == [("base64", "//4="), ("omitted", None), ("omitted", None), ("utf-8", "good")]
    assert rest.call("get", name=queue)["body"] == "//4="
    assert rest.attempt("get", name=queue).refusal == (409, 2110)
    broker.expect(queue, depth=3, held=0)


def test_a_get_waits_for_a_message_or_its_time(broker, rest, queue):
    assert rest.call("get", name=queue, wait_ms=50) is None
    rest.begin("get", name=queue, wait_ms=30_000)
    broker.expect(queue, input_handles=1)
    broker.put(queue, ["late"])
    assert rest.finish().json["body"] == "late"
    broker.expect(queue, depth=0, input_handles=0)


def test_getters_share_a_queue_without_loss_or_repeats(broker, queue):
    broker.put(queue, map(str, range(200)))

    def drain(rest):
        return [each["body"] for each in iter(lambda: rest.call("get", name=queue), None)]

    with ThreadPoolExecutor() as threads:
        shares = list(threads.map(drain, [Rest(broker) for _ in range(4)]))
    assert sorted(int(body) for share in shares for body in share) == list(range(200))
    broker.expect(queue, depth=0)


def test_a_client_that_leaves_while_it_waits_takes_nothing(broker, rest, queue):
    rest.begin("get", name=queue, wait_ms=120_000)
    broker.expect(queue, input_handles=1)
    rest.vanish()
    broker.expect(queue, input_handles=0)
    broker.put(queue, ["kept"])
    assert counted(broker.browse(queue)) == [("kept", 0)]


def test_a_client_that_leaves_in_the_middle_of_the_answer_takes_nothing(broker, rest, queue):
    broker.put(queue, ["x" * (8 * MIB)])
    rest.begin("get", name=queue)
    # No socket's buffers take so much.
    assert rest.connection.sock.recv(12) == b"HTTP/1.1 200"
    assert broker.depth(queue) == 1
    rest.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    rest.vanish()
    broker.expect(queue, input_handles=0, depth=1)
    again = rest.call("get", name=queue)
    assert (len(again["body"]), again["delivery_count"]) == (8 * MIB, 1)


def test_answers_count_as_they_are_written_against_the_room_for_long_ones(broker, rest, queue):
    broker.put(f"{queue}.long", ["x" * (7 * MIB)])
    # JSON has six bytes for each of these.
    broker.put(queue, ["\x01" * (3 * MIB // 2)])
    slow = [Rest(broker) for _ in range(8)]
    for each in slow:
        each.begin("browse", name=f"{queue}.long")
        assert each.connection.sock.recv(12) == b"HTTP/1.1 200"
    for operation in ("browse", "get"):
        assert rest.attempt(operation, name=queue).refusal == (503, 2102)
    assert rest.call("queue_show", name=queue)["depth"] == 1
    for each in slow:
        each.vanish()
    eventually(lambda: rest.attempt("get", name=queue).status, 200)


def test_flow_control_holds_back_the_answer_to_a_put(broker, rest, queue):
    broker.alter(queue, flow_control=100)
    rest.begin("put", name=queue, body="x" * 200)
    broker.expect(queue, depth=1)
    # A later put is answered only once this one is durable too.
    broker.put(f"{queue}.later", [Message(body="m", durable=True)])
    assert select.select([rest.connection.sock], [], [], 0)[0] == []
    broker.consume(queue)
    assert rest.finish().status == 201


@pytest.mark.parametrize("kind", ["temporary", "permanent"])
def test_a_model_is_refused_and_makes_no_queue(broker, rest, kind):
    broker.create(kind, type="model", definition_type=kind)
    for name in (kind, f"{kind}@QM1"):
        for operation, fields in [("put", {"body": "m"}), ("get", {}), ("browse", {})]:
            with refused(2057):
                rest.call(operation, name=name, **fields)
    assert broker.admin("queue_list", pattern="AMQ.*") == []


def test_a_put_outlasts_a_crash_and_a_stop_is_answered(start_broker):
    own = start_broker()
    Rest(own).call("put", name="Q", body="safe")
    own.crash_and_restart()
    assert bodies(own.browse("Q")) == ["safe"]
    waiting = Rest(own)
    waiting.begin("get", name="EMPTY", wait_ms=120_000)
    eventually(
        lambda: [it["input_handles"] for it in own.admin("queue_list", pattern="EMPTY")], [1]
    )
    assert Rest(own).call("stop") is None
    assert waiting.finish().refusal == (503, 2161)
    assert own.wait_for_exit() == 0


def test_the_command_line_prints_the_same_message(broker, rest, queue):
    rest.call("put", name=queue, body="m", properties={"n": 1}, correlation_id="c")
    command = [BINARY, "browse", queue, "--json", "--url", broker.url]
    printed = json.loads(subprocess.check_output(command))
    got = rest.call("get", name=queue)
    assert printed in (got, [got])
