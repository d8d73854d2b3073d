"""IBM MQ's messaging routes, and its mqsc action."""

import random
import re
import uuid

import pytest
from proton import Message

from harness.access import PASSWORD, add_user
from harness.broker import shared_broker
from harness.rest import Rest, basic

TEXT = {"Content-Type": "text/plain;charset=utf-8"}
HEX_ID = "414d5120514d31" + "20" * 17


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ibm")
    with shared_broker(folder) as shared:
        yield shared


@pytest.fixture
def rest(broker):
    return Rest(broker, {"ibm-mq-rest-csrf-token": "any"})


@pytest.fixture
def queue():
    return f"Q.{uuid.uuid4().hex}"


def at(queue, version="v3", query=""):
    return f"/ibmmq/rest/{version}/messaging/qmgr/QM1/queue/{queue}/message{query}"


def descriptor(answer):
    headers = {name.lower(): value for name, value in answer.headers.items()}
    return {name.removeprefix("ibm-mq-md-"): it for name, it in headers.items() if "-md-" in name}


@pytest.mark.parametrize(("version", "prefix"), [("v2", ""), ("v3", "ID:")])
def test_put_browse_list_and_get(broker, rest, queue, version, prefix):
    plain = descriptor(rest.request("POST", at(queue, version), b"first", TEXT))["messageid"]
    assert re.fullmatch(prefix + "[0-9a-f]{48}", plain)
    headers = {
        "ibm-mq-md-correlationId": prefix + HEX_ID.upper(),
        "ibm-mq-md-persistence": "persistent",
        "ibm-mq-md-expiry": "60000",
        "ibm-mq-md-replyTo": "REPLIES@QM2",
    }
    assert rest.request("POST", at(queue, version), "铁砧".encode(), TEXT | headers).status == 201
    first, second = (each.message for each in broker.browse(queue))
    assert (first.durable, first.id) == (False, "ID:" + plain.removeprefix("ID:"))
    assert (second.durable, second.body, second.reply_to) == (True, "铁砧", "queue://QM2/REPLIES")

    listed = rest.request("GET", at(queue, version, "list")).json["messages"]
    assert listed[0] == {"messageId": plain, "format": "MQSTR"}
    assert [each.get("correlationId") for each in listed] == [None, prefix + HEX_ID]
    assert len(rest.request("GET", at(queue, version, "list?limit=1")).json["messages"]) == 1
    browsed = rest.request("GET", at(queue, version))
    assert (browsed.body, descriptor(browsed)["expiry"]) == (b"first", "unlimited")

    got = rest.request("DELETE", at(queue, version, f"?correlationId={prefix}{HEX_ID}"))
    said = descriptor(got)
    assert (got.body.decode(), said["replyto"], said["persistence"]) == (
        "铁砧",
        "REPLIES@QM2",
        "persistent",
    )
    assert 0 < int(said["expiry"]) <= 60_000
    assert rest.request("DELETE", at(queue, version, f"?messageId={plain}")).body == b"first"
    assert rest.request("DELETE", at(queue, version, "?wait=20")).status == 204
    assert rest.request("GET", at(queue, version)).status == 204


def test_version_3_has_priority_free_correlation_and_properties(broker, rest, queue):
    properties = 'n;5;integer,s;"a;b,\\"c";string,t;true;boolean,x;0.5;double'
    headers = {
        "ibm-mq-md-priority": "8",
        "ibm-mq-md-correlationId": "it's 1",
        "ibm-mq-usr": properties,
    }
    assert rest.request("POST", at(queue, "v2"), b"m", TEXT | headers).status == 400
    assert rest.request("POST", at(queue), b"m", TEXT | headers).status == 201
    [seen] = broker.browse(queue)
    assert seen.message.properties == {"n": 5, "s": 'a;b,"c', "t": True, "x": 0.5}
    got = rest.request("DELETE", at(queue, query="?correlationId=it's%201"))
    assert {name: got.headers[name] for name in headers} == headers


def test_printed_properties_parse_to_the_same(broker, rest, queue):
    seeded = random.Random(8)

    def text(least):
        return "".join(seeded.choices('ab ;,"\\=é', k=seeded.randint(least, 6)))

    def value():
        number = seeded.choice([seeded.randint(-(1 << 63), 1 << 62), seeded.uniform(-1e30, 1e30)])
        return seeded.choice([text(0), number, seeded.random() < 0.5])

    originals = [{text(1): value() for _ in range(seeded.randint(1, 5))} for _ in range(60)]
    broker.put(queue, [Message(body="m", properties=each) for each in originals])
    for _ in originals:
        printed = rest.request("DELETE", at(queue)).headers["ibm-mq-usr"]
        assert (
            rest.request("POST", at(f"{queue}.2"), b"", TEXT | {"ibm-mq-usr": printed}).status
            == 201
        )
    assert [each.message.properties for each in broker.browse(f"{queue}.2")] == originals


def test_a_producer_cannot_make_a_page_or_a_header(broker, rest, queue):
    page = Message(body=b"<script>1</script>", inferred=True, content_type="text/html")
    page.correlation_id = "a\r\nSet-Cookie: b"
    broker.put(queue, [page])
    got = rest.request("GET", at(queue))
    assert (got.body, got.headers["Content-Type"]) == (page.body, TEXT["Content-Type"])
    assert got.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in got.headers["Content-Security-Policy"]
    assert descriptor(got)["correlationid"] == r"a\r\nSet-Cookie: b"


def test_a_message_that_is_not_text_stays_unchanged(broker, rest, queue):
    broker.put(queue, [Message(body=b"\xff", inferred=True)])
    assert rest.request("DELETE", at(queue)).refusal == (409, 2110)
    assert rest.request("GET", at(queue, query="list")).json == {"messages": [{"format": ""}]}
    assert [(each.body, each.count) for each in broker.consume(queue)] == [(b"\xff", 0)]


def test_a_body_is_read_in_its_charset(broker, rest, queue):
    gbk = {"Content-Type": 'text/xml; charset="GBK"'}
    assert rest.request("POST", at(queue), "铁砧".encode("gbk"), gbk).status == 201
    assert rest.request("POST", at(queue), "铁砧".encode("gbk"), TEXT).status == 400
    for order in ("utf-16-be", "utf-16-le"):
        wide = {"Content-Type": "text/plain; charset=UTF-16"}
        assert rest.request("POST", at(queue), "\ufeff铁砧".encode(order), wide).status == 201
    # It could not be got again, at three bytes for each.
    euros = b"\x80" * (3 << 20), {"Content-Type": "text/plain; charset=windows-1252"}
    assert rest.request("POST", at(queue), *euros).refusal == (413, 2031)
    assert [each.body for each in broker.browse(queue)] == ["铁砧"] * 3


def test_a_topic_string_may_have_slashes(rest, client):
    subscriber = client.receiver("topic://prices/#")
    for topic in ("prices/fruit/fig", "prices%2Ffruit"):
        path = f"/ibmmq/rest/v2/messaging/qmgr/QM1/topic/{topic}/message"
        assert rest.request("POST", path, topic.encode(), TEXT).status == 201
        assert subscriber.get().body == topic


@pytest.mark.parametrize(
    ("path", "headers", "refusal"),
    [
        (at("X").replace("QM1", "QM2"), {}, (404, 2058)),
        (at("X", "v1"), {}, (404, 2046)),
        (at("X"), {"Content-Type": "image/png"}, (415, 2110)),
        (at("X"), {"ibm-mq-md-persistence": "yes"}, (400, 2046)),
        (at("X"), {"ibm-mq-md-priority": "10"}, (400, 2046)),
        (at("X"), {"ibm-mq-usr": "n;300;byte"}, (400, 2046)),
        (at("X"), {"ibm-mq-usr": 'n;"open'}, (400, 2046)),
        (at("X", "v2"), {"ibm-mq-md-correlationId": "short"}, (400, 2046)),
    ],
)
def test_a_mistake_puts_nothing(broker, rest, path, headers, refusal):
    assert rest.request("POST", path, b"m", TEXT | headers).refusal == refusal
    assert broker.admin("queue_list", pattern="X") == []


def test_the_queue_manager_and_installation_are_listed(rest):
    listed = rest.request("GET", "/ibmmq/rest/v2/admin/qmgr").json
    assert listed == {"qmgr": [{"name": "QM1", "state": "running"}]}
    [own] = rest.request("GET", "/ibmmq/rest/v3/admin/qmgr/QM1?status=*").json["qmgr"]
    assert own["status"]["connectionCount"] >= 1
    [installation] = rest.request("GET", "/ibmmq/rest/v3/admin/installation").json["installation"]
    assert installation["name"] == "Baton"


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_each_route_in_the_document_answers_as_it_says(rest, queue, version):
    bodies = {
        "ibm_log_in": {"username": "ann", "password": "any"},
        "ibm_mqsc": {"type": "runCommandJSON", "command": "display", "qualifier": "qmgr"},
        "ibm_put": b"m",
        "ibm_publish": b"m",
    }
    rest.request("POST", at(queue), b"m", TEXT)
    names = [name for name in rest.operations if name.startswith("ibm_")]
    assert len(names) == 12
    for name in names:
        (method, path, _), body = rest.operations[name], bodies.get(name)
        path = path.format(version=version, manager="QM1", queue=queue, topic="t")
        answer = rest.request(method, path, body, TEXT if body == b"m" else {})
        assert rest.conforming(name, answer).status < 300, name


MQSC = "/ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc"


def run_text(rest, command):
    return rest.request("POST", MQSC, {"type": "runCommand", "parameters": {"command": command}})


def run_json(rest, command, qualifier, **fields):
    action = {"type": "runCommandJSON", "command": command, "qualifier": qualifier}
    return rest.request("POST", MQSC, action | fields)


def test_run_command_answers_as_runmqsc_does(broker, rest):
    reply = run_text(rest, "define qlocal(plain) maxdepth(7)").json
    assert (reply["overallCompletionCode"], reply["overallReasonCode"]) == (0, 0)
    assert reply["commandResponse"][0]["text"][0].startswith("AMQ8006I")
    assert broker.show("PLAIN")["max_depth"] == 7
    [shown] = run_text(rest, "DIS QL(PLAIN) MAXDEPTH").json["commandResponse"]
    assert re.match(r"(?s)AMQ8409I.*QUEUE\(PLAIN\).*MAXDEPTH\(7\)", shown["text"][0])
    failed = run_text(rest, "DISPLAY QLOCAL(MISSING)")
    [response] = failed.json["commandResponse"]
    assert (failed.status, failed.json["overallReasonCode"]) == (200, 3008)
    assert (response["completionCode"], response["reasonCode"]) == (2, 2085)


def test_run_command_json_keeps_case_and_types(broker, rest):
    given = {"descr": "it's 12') PUT('disabled", "maxdepth": 9, "share": "no", "get": "enabled"}
    defined = run_json(
        rest, "define", "qlocal", name="json.a", parameters=given | {"replace": "yes"}
    )
    assert defined.json["commandResponse"][0]["message"][0].startswith("AMQ8006I")
    run_json(rest, "define", "qlocal", name="json.b", parameters={"descr": "12"})
    broker.put("json.a", ["m"])
    wanted = [*given, "curdepth", "put", "boqname"]
    shown = run_json(rest, "display", "qlocal", name="json.*", responseParameters=wanted)
    first, second = (each["parameters"] for each in shown.json["commandResponse"])
    assert first == given | {
        **{"queue": "json.a", "type": "QLOCAL", "curdepth": 1, "boqname": ""},
        **{"share": "NO", "get": "ENABLED", "put": "ENABLED"},
    }
    assert (second["descr"], second["share"]) == ("12", "YES")
    deep = run_json(rest, "display", "queue", name="json.*", parameters={"where": "curdepth gt 0"})
    assert [each["parameters"]["queue"] for each in deep.json["commandResponse"]] == ["json.a"]
    run_json(rest, "define", "namelist", name="N", parameters={"names": ["a", "B"]})
    [listed] = run_json(rest, "display", "namelist", name="N").json["commandResponse"]
    assert listed["parameters"]["names"] == ["a", "B"]


def test_json_cannot_add_to_its_command(broker, rest):
    for fields in [
        {"name": "X", "parameters": {"descr('a') maxdepth": 1}},
        {"name": "X')\nDEFINE QLOCAL('Y"},
        {"name": "X", "responseParameters": ["a b"]},
    ]:
        assert run_json(rest, "define", "qlocal", **fields).status == 400
    assert broker.admin("queue_list", pattern="X") == []


def test_mqsc_needs_the_header_and_the_users_own_rights(start_broker):
    secured = start_broker(dev=False)
    add_user(secured, "app", "view")
    rest = Rest(secured, basic("app", PASSWORD))
    assert run_text(rest, "DISPLAY QMGR").status == 403
    rest.headers["ibm-mq-rest-csrf-token"] = ""
    assert run_text(rest, "DISPLAY QMGR").json["overallReasonCode"] == 0
    [response] = run_text(rest, "DEFINE QLOCAL(X)").json["commandResponse"]
    assert response["reasonCode"] == 2035
