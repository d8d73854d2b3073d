"""Admin commands under /api/v1, and the answers to bad requests."""

import re
import uuid

import pytest

from harness.broker import shared_broker
from harness.rest import JSON, Rest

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


def example(document, schema):
    if "$ref" in schema:
        return example(document, document["components"]["schemas"][schema["$ref"].split("/")[-1]])
    if choices := schema.get("oneOf", schema.get("anyOf")):
        return example(document, choices[0])
    if "const" in schema:
        return schema["const"]
    if values := schema.get("enum", schema.get("examples")):
        return values[-1]
    if schema["type"] == "object":
        return {name: example(document, it) for name, it in schema.get("properties", {}).items()}
    if schema["type"] == "array":
        return [example(document, schema["items"])]
    return {"string": "x", "integer": schema.get("maximum"), "boolean": True}[schema["type"]]


def test_the_routes_have_every_command_with_its_own_fields(rest, client):
    """The parser of commands is asked, by a mistake that it reports only after all others."""

    def complaint(command):
        request = {"commands": [command, {"command": "unheard_of"}]}
        return client.admin("apply", **request)["refused"]["cause"]

    def named(cause):
        return set(re.findall(r"`(\w+)`", cause)) - {"unheard_of"}

    schemas = rest.document["components"]["schemas"]["Command"]["anyOf"]
    examples = [example(rest.document, schema) for schema in schemas]
    names = {each["command"] for each in examples}
    assert names == named(complaint({"command": "status"}))
    assert names <= set(rest.operations)
    for schema, whole in zip(schemas, examples, strict=True):
        assert "unknown variant `unheard_of`" in complaint(whole), whole
        cause = complaint(whole | {"unheard_of": 1})
        assert set(whole) - {"command"} == (named(cause) if "unknown field" in cause else set())
        for field in set(whole) - {"command"}:
            cause = complaint({key: it for key, it in whole.items() if key != field})
            assert ("missing field" in cause) == (field in schema["required"]), (whole, field)


def test_every_query_answers_as_the_document_says(broker, rest, queue):
    rest.call("topic_create", name="shown")
    rest.call("subscription_create", name="shown", topic="shown", shared=True)
    rest.call("bridge_create", source="topic:shown", target=f"queue:{queue}")
    rest.call("user_create", name="shown")
    rest.call("group_create", name="shown")
    rest.call("grant", grant={"to": {"user": "shown"}, "on": "manager", "rights": ["view"]})
    rest.call("channel_create", name="shown")
    rest.call("channel_rule_add", name="shown", rule={"action": "block"})
    for name in ("topic", "subscription", "bridge", "user", "group", "grant", "channel"):
        assert rest.call(f"{name}_list")
    for name in ("queue_list", "store_list", "connection_list", "definitions", "manager_show"):
        assert rest.call(name)
    with pytest.raises(ValueError, match="required"):
        rest.conforming("queue_show", rest.attempt("status"))


def test_commands_answer_as_they_do_over_amqp(broker, rest):
    name = "a/b%c"
    made = rest.call("queue_create", name=name, attributes={"max_depth": "2"})
    assert made == broker.show(name) == rest.call("queue_show", name=name)
    assert rest.call("queue_list", pattern="a/*") == [made]
    assert (
        rest.request("POST", "/api/v1/commands", {"command": "queue_show", "name": name}).json
        == made
    )
    rest.call("queue_alter", name=name, attributes={"max_depth": "1"})
    rest.call("put", name=name, body="m")
    assert rest.attempt("put", name=name, body="m").refusal == (409, 2053)
    assert rest.attempt("queue_delete", name=name).refusal == (409, 2055)
    assert rest.call("queue_purge", name=name) == {"purged": 1}
    assert rest.call("queue_delete", name=name, purge=True) is None
    assert rest.attempt("queue_show", name=name).refusal == (404, 2085)


def test_attributes_may_be_given_as_they_are_shown(rest, queue):
    def shown():
        return [rest.call("queue_show", name=queue)[name] for name in ("max_depth", "get")]

    rest.call("queue_alter", name=queue, attributes={"max_depth": 5, "get": False})
    assert shown() == [5, False]
    alter = {"command": "queue_alter", "name": queue, "attributes": {"max_depth": 6, "get": True}}
    rest.call("command", command="apply", commands=[alter])
    assert shown() == [6, True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_json_may_have_a_byte_order_mark(rest, queue, encoding):
    saved = '\ufeff{\r\n\t"body": "铁砧"\r\n}'.encode(encoding)
    assert rest.request("POST", f"/api/v1/queues/{queue}/messages", saved, JSON).status == 201
    assert rest.call("get", name=queue)["body"] == "铁砧"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/queues", {"name": "X", "atributes": {}}, 400, "`atributes` is not among"),
        ("POST", "/queues", {}, 400, "missing field `name`"),
        ("POST", "/queues", {"name": 1}, 400, "`name` is a string"),
        ("POST", "/queues", {"name": "X", "attributes": {"put": None}}, 400, "attribute `put`"),
        ("POST", "/channels/X/reset", {"sequence": "1"}, 400, "`sequence` must be a whole"),
        ("POST", "/queues", '{"name": "铁"}'.encode("gbk"), 400, "not UTF-8"),
        ("POST", "/queues", b"{", 400, "not the JSON expected"),
        ("PATCH", "/queues/X", {"name": "Y", "attributes": {}}, 400, "`name` is not among"),
        ("POST", "/queues/X/purge", {"command": "stop"}, 400, "`command` is not among"),
        ("DELETE", "/queues/X?purge=maybe", None, 400, "true or false"),
        ("DELETE", "/queues/X", {"purge": True}, 400, "takes no body"),
        ("GET", "/queues/X/messages", {"selector": "a = 1"}, 400, "takes no body"),
        ("GET", "/queues/%FF", None, 400, "not UTF-8"),
        ("DELETE", "/queues/X/messages/next?mesage_id=1", None, 400, "`mesage_id` is not among"),
        ("DELETE", "/queues/X/messages/next?wait_ms=120001", None, 400, "0 to 120000"),
        ("GET", "/queues/X/messages?message_id=a&selector=1=1)OR(1=1", None, 400, ")"),
        ("POST", "/queues/X/messages", {"body": "!", "body_encoding": "base64"}, 400, "base64"),
        ("POST", "/queues/X/messages", {"body": "", "priority": 10}, 400, "0 to 9"),
        ("POST", "/queues/X/messages", {"body": "", "properties": {"a": []}}, 400, "a boolean"),
        ("GET", "/nothing", None, 404, "nothing has this path"),
        ("PUT", "/queues", None, 405, "method"),
    ],
)
def test_a_mistake_is_named(rest, method, path, body, status, cause):
    answer = rest.request(method, "/api/v1" + path, body, JSON)
    assert answer.status == status
    assert cause in answer.json["error"]["cause"]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", "/api/v1/nothing", {}, 404),
        ("POST", "/api/v1/queues/X/messages", {"Content-Type": "image/png"}, 415),
        ("POST", "/api/v1/queues", {"Origin": "null"}, 403),
        ("POST", "/ibmmq/rest/v2/messaging/qmgr/QM1/queue/X/message", {}, 403),
        ("GET", "/healthz", {}, 200),
    ],
)
def test_an_answer_that_leaves_a_body_unread_says_that_it_is_the_last(
    rest, method, path, headers, status
):
    early = rest.request(method, path, headers=headers | {"Content-Length": "1"})
    assert (early.status, early.headers["Connection"]) == (status, "close")
    after = rest.request("POST", "/api/v1/commands", {"command": "status"})
    assert (after.status, after.headers["Connection"]) == (200, None)
    assert after.headers["Keep-Alive"] == "timeout=10"


def test_a_client_that_sends_everything_before_it_reads_gets_its_refusal(rest):
    # No socket's buffers take so much.
    long = b" " * (16 * MIB)
    assert rest.request("POST", "/api/v1/queues/X/messages", long, JSON).refusal == (413, 2031)
    assert rest.request("POST", "/api/v1/queues", long, {"Long": "x" * 99_000}).status == 431
