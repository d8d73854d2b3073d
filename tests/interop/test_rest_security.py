"""Who an HTTP client is, and what a web page or a crowd can do to the listener."""

import json
import select
import socket
import ssl
import subprocess
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519

from harness.access import PASSWORD, add_user, audit_records, denied, grant, revoke
from harness.broker import BINARY, Broker
from harness.errors import refused
from harness.rest import JSON, Rest, basic, http_port
from harness.self_signed import SelfSigned
from harness.waiting import eventually, wait_until
from harness.web_service import web_service

STATUS = "/api/v1/status"
IBM = "/ibmmq/rest/v3"
CSRF = {"ibm-mq-rest-csrf-token": ""}


def shared_broker(folder, *options, dev):
    broker = Broker(folder / "data", folder / "broker.log", options, dev)
    broker.start()
    broker.create("Q")
    yield broker
    broker.discard()
    assert "panicked" not in broker.log
    assert PASSWORD not in broker.log


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    yield from shared_broker(tmp_path_factory.mktemp("secured"), dev=False)


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    yield from shared_broker(tmp_path_factory.mktemp("dev"), "--http-host", "mq.test", dev=True)


def log_in(broker, user, password=PASSWORD, **headers):
    return Rest(broker, basic(user, password) | headers)


def test_only_health_needs_no_login(secured):
    rest = Rest(secured)
    assert rest.request("GET", "/healthz").status == 200
    for path in ("/api/v1/openapi.json", STATUS, f"{IBM}/admin/qmgr", f"{IBM}/admin/installation"):
        answer = rest.request("GET", path)
        assert answer.refusal == (401, 2035)
        assert answer.headers["WWW-Authenticate"].startswith("Basic")
    for header in ("Basic !", "Negotiate abc", "Bearer abc"):
        assert rest.request("GET", STATUS, headers={"Authorization": header}).status == 401


def test_each_request_on_a_connection_is_its_own_users(secured):
    add_user(secured, "viewer", "view")
    add_user(secured, "nobody")
    rest = Rest(secured)
    logins = [("viewer", PASSWORD), ("nobody", PASSWORD), ("viewer", PASSWORD), ("viewer", "wrong")]
    answers = [rest.request("GET", STATUS, headers=basic(*login)) for login in logins]
    assert [answer.status for answer in answers] == [200, 403, 200, 401]
    assert rest.request("GET", STATUS, headers=basic("viewer", PASSWORD)).status == 200
    assert rest.request("GET", STATUS).status == 401


@pytest.mark.parametrize(
    ("user", "change", "status"),
    [
        ("renewed", {"command": "user_alter", "attributes": {"password": "new"}}, 401),
        ("disabled", {"command": "user_alter", "attributes": {"enabled": "false"}}, 403),
        ("deleted", {"command": "user_delete"}, 401),
    ],
)
def test_a_login_stops_with_its_password_or_user(secured, user, change, status):
    add_user(secured, user, "view")
    kept, by_cookie = log_in(secured, user), Rest(secured)
    answer = by_cookie.request("POST", f"{IBM}/login", {"username": user, "password": PASSWORD})
    by_cookie.headers = {"Cookie": answer.headers["Set-Cookie"].split(";")[0]}

    def statuses():
        clients = (kept, by_cookie, log_in(secured, user))
        return [each.request("GET", f"{IBM}/login").status for each in clients]

    assert statuses() == [200] * 3
    secured.admin(name=user, **change)
    assert statuses() == [status] * 3


def test_a_cookie_serves_ibms_routes_until_its_logout(secured):
    add_user(secured, "cook", "view")
    rest, login = Rest(secured), f"{IBM}/login"
    assert rest.request("POST", login, {"username": "cook", "password": "wrong"}).status == 401
    line = rest.request("POST", login, {"username": "cook", "password": PASSWORD}).headers[
        "Set-Cookie"
    ]
    assert "HttpOnly; SameSite=Strict" in line
    rest.headers = {"Cookie": "other=1; " + line.split(";")[0]}
    assert rest.request("GET", login).json == {"user": [{"name": "cook", "role": ["MQWebUser"]}]}
    assert rest.request("GET", STATUS).status == 401
    assert rest.request("DELETE", login).status == 403
    assert rest.request("DELETE", login, headers=CSRF).status == 204
    assert rest.request("GET", login).status == 401


def test_a_revoked_right_ends_a_waiting_get(secured):
    add_user(secured, "reader", "receive queue Q")
    rest = log_in(secured, "reader")
    rest.begin("get", name="Q", wait_ms=120_000)
    secured.expect("Q", input_handles=1)
    revoke(secured, "reader", "receive queue Q")
    assert rest.finish().refusal == (403, 2035)


def test_a_model_is_named_as_one_only_to_who_may_use_it(secured):
    secured.create("MODEL", type="model")
    add_user(secured, "modeller", "browse queue MODEL")
    rest = log_in(secured, "modeller")
    assert rest.attempt("get", name="MODEL").refusal == (403, 2035)
    assert rest.attempt("browse", name="MODEL").refusal == (409, 2057)


def test_channels_map_block_and_limit(secured):
    add_user(secured, "mapped")
    grant(secured, "target", "connect", "view")
    secured.admin("channel_create", name="WEB", attributes={"max_connections": "1"})
    secured.admin("channel_rule_add", name="WEB", rule={"action": {"map": "target"}})
    first, second = (log_in(secured, "mapped", **{"Baton-Channel": "WEB"}) for _ in range(2))
    assert "target" in [each["user"] for each in first.call("connection_list")]
    assert second.attempt("status").refusal == (503, 2537)
    block = {"action": "block", "address": "127.0.0.0/8"}
    secured.admin("channel_rules_set", name="WEB", rules=[block])
    with denied(secured, "channel WEB"):
        first.call("status")


def test_the_audit_log_has_one_login_for_a_connection_and_its_changes(secured):
    add_user(secured, "audited", "administer")
    rest = log_in(secured, "audited")
    rest.call("status")
    rest.call("user_create", name="made", attributes={"password": PASSWORD})
    assert log_in(secured, "audited", "wrong").attempt("status").status == 401

    def events():
        return [each["event"] for each in audit_records(secured) if each["user"] == "audited"]

    eventually(events, ["login", "change", "refusal"])
    assert PASSWORD not in (secured.data / "audit.log").read_text()
    assert log_in(secured, "made").attempt("status").status == 403


def test_only_an_administrator_may_send_a_long_command(secured):
    add_user(secured, "brief")
    long = {"Content-Length": str(257 << 10), "Content-Type": "application/json"}
    assert log_in(secured, "brief").request("POST", "/api/v1/queues", headers=long).status == 413
    commands = [{"command": "queue_create", "name": "LONG"}]
    padded = json.dumps({"commands": commands}).encode() + b" " * (300 << 10)
    headers = {"Content-Type": "application/json"}
    assert (
        Rest.as_admin(secured).request("POST", "/api/v1/definitions", padded, headers).status == 204
    )


def test_a_long_put_needs_its_right_before_its_body_is_read(secured):
    add_user(secured, "rightless")
    rest = log_in(secured, "rightless", **CSRF, **JSON)
    for path in ("/api/v1/queues/Q/messages", f"{IBM}/messaging/qmgr/QM1/queue/Q/message"):
        for length in ({"Content-Length": "99999"}, {"Transfer-Encoding": "chunked"}):
            assert rest.request("POST", path, headers=length).refusal == (403, 2035)


def test_a_crowd_turns_out_only_those_who_have_not_logged_in(secured):
    waiting = Rest.as_admin(secured)
    waiting.begin("get", name="Q", wait_ms=120_000)
    secured.expect("Q", input_handles=1)
    crowd = [socket.create_connection(("127.0.0.1", http_port(secured))) for _ in range(80)]
    wait_until(lambda: len(select.select(crowd, [], [], 0)[0]) >= 16, "16 to be turned out", 8)
    Rest.as_admin(secured).call("put", name="Q", body="still here")
    assert waiting.finish().json["body"] == "still here"
    for each in crowd:
        each.close()


def test_a_remembered_password_is_no_way_round_the_throttle(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "ann", "view")
    log_in(broker, "ann").call("status")
    for _ in range(7):
        assert log_in(broker, "ann", "wrong").attempt("status").status == 401
    began = time.monotonic()
    log_in(broker, "ann").call("status")
    assert time.monotonic() - began >= 0.2


def test_tokens_and_outside_passwords(start_broker, tmp_path):
    key, tls = ed25519.Ed25519PrivateKey.generate(), SelfSigned(tmp_path)
    public = jwt.get_algorithm_by_name("EdDSA").to_jwk(key.public_key(), as_dict=True)
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [public]}))
    asked = []

    def decide(question):
        asked.append(question["user"])
        return {"allow": question["password"] == PASSWORD, "groups": ["traders"]}

    def bearer(seconds):
        claims = {"iss": "i", "aud": "a", "sub": "ann", "groups": ["traders"]}
        token = jwt.encode(claims | {"exp": int(time.time()) + seconds}, key, "EdDSA")
        return Rest(broker, {"Authorization": f"Bearer {token}"})

    with web_service(tls, decide) as url:
        (tmp_path / "baton.toml").write_text(
            '[auth.jwt]\nissuer = "i"\naudience = "a"\nkeys_file = "keys.json"\n'
            f'[auth.callout]\nurl = "{url}"\nca_file = "{tls.certificate}"\n'
        )
        broker = start_broker("--config", tmp_path / "baton.toml", dev=False)
        rights = {"to": {"group": "traders"}, "on": "manager", "rights": ["connect", "view"]}
        broker.admin("grant", grant=rights)
        outsider = log_in(broker, "bob")
        assert [outsider.attempt("status").status for _ in range(3)] == [200] * 3
        assert asked == ["bob"]
        assert log_in(broker, "bob", "wrong").attempt("status").status == 401
    assert log_in(broker, "bob").attempt("status").refusal == (503, 2059)
    assert bearer(-1).attempt("status").status == 401
    brief = bearer(3)
    brief.call("status")
    eventually(lambda: brief.attempt("status").status, 401)


def test_a_certificate_logs_in_until_it_is_revoked(start_broker, tmp_path):
    def cert(*words):
        subprocess.check_output([BINARY, "cert", *words, "--dir", tmp_path / "tls"])

    cert("init")
    broker = start_broker("--tls", tmp_path / "tls", dev=False)
    plain, certified = (ssl.create_default_context(cafile=tmp_path / "tls/ca.pem") for _ in "12")
    certified.load_cert_chain(tmp_path / "tls/app.pem", tmp_path / "tls/app.key")
    rights = {"to": {"user": "app"}, "on": "manager", "rights": ["connect", "administer"]}
    Rest.as_admin(broker, plain).call("grant", grant=rights)
    assert Rest(broker, tls=plain).attempt("status").status == 401
    rest = Rest(broker, {"Host": "any.name.test"}, certified)
    rest.call("queue_create", name="Q")
    rest.call("put", name="Q", body="x" * 300_000)
    assert len(rest.call("get", name="Q")["body"]) == 300_000
    assert rest.call("queue_show", name="Q")["depth"] == 0
    cert("revoke", "app")
    wait_until(lambda: rest.attempt("status").status != 200, "the revocation")
    assert rest.connection.sock is None


def test_a_standby_tells_admin_of_itself_and_everyone_where_to_go(sites, tmp_path):
    options = ["--standby", "--lease", "1s"]
    active = sites.define("QM1", *options, dev=False)
    active.start()
    add_user(active, "app", "view")
    standby = Broker(active.data, tmp_path / "standby.log", options, dev=False)
    sites.brokers.append(standby)
    standby.start()
    admin, app = Rest.as_admin(standby), log_in(standby, "app")
    assert admin.call("status")["role"] == "standby"
    for rest, operation, fields in [
        (app, "status", {}),
        (admin, "queue_list", {}),
        (admin, "put", {"name": "Q", "body": "m"}),
    ]:
        with refused(2543, 503) as caught:
            rest.call(operation, **fields)
        assert f"127.0.0.1:{active.port}" in caught.value.description
    active.stop()
    eventually(lambda: admin.attempt("status").json.get("role"), "active")
    app.call("status")


FROM_PAGES = [
    {"Origin": "http://other.test"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "https://127.0.0.1:PORT"},
    {"Origin": "http://127.0.0.1:PORT0"},
    {"Referer": "http://127.0.0.1:PORT@other.test/"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Host": "rebound.test:PORT", "Origin": "http://rebound.test:PORT"},
    {"Host": "127.0.0.1.rebound.test:PORT"},
]
FROM_OURSELVES = [
    {"Origin": "http://127.0.0.1:PORT", "Sec-Fetch-Site": "same-origin"},
    {"Host": "LOCALHOST:PORT", "Referer": "http://localhost:PORT/page"},
    {"Host": "[::1]:PORT", "Sec-Fetch-Site": "none"},
    {"Host": "mq.test", "Origin": "https://mq.test"},
]


def with_port(broker, headers):
    return {name: text.replace("PORT", str(http_port(broker))) for name, text in headers.items()}


@pytest.mark.parametrize("headers", FROM_PAGES, ids=str)
def test_a_page_on_another_origin_can_do_nothing(dev, headers):
    rest = Rest(dev, with_port(dev, headers) | CSRF)
    for method, path in [
        ("POST", "/api/v1/stop"),
        ("OPTIONS", "/api/v1/stop"),
        ("GET", "/api/v1/queues/UNMADE/messages"),
        ("GET", f"{IBM}/messaging/qmgr/QM1/queue/UNMADE/message"),
    ]:
        answer = rest.request(method, path)
        assert answer.refusal == (403, 2035)
        assert not any(name.lower().startswith("access-control") for name in answer.headers)
    assert dev.admin("queue_list", pattern="UNMADE") == []
    assert rest.request("GET", "/healthz").status == 200


@pytest.mark.parametrize("headers", FROM_OURSELVES, ids=str)
def test_a_page_on_its_own_origin_is_served(dev, headers):
    assert Rest(dev, with_port(dev, headers)).request("GET", STATUS).status == 200


@pytest.mark.parametrize(
    "media_type", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"]
)
def test_what_a_form_can_send_is_refused_by_its_type_alone(dev, media_type):
    for path, body, status in [
        ("/api/v1/stop", b"", 415),
        ("/api/v1/queues/Q/messages", b'{"body": "m"}', 415),
        (f"{IBM}/login", b'{"username": "a", "password": "b"}', 415),
        (f"{IBM}/messaging/qmgr/QM1/queue/Q/message", b"m", 403),
    ]:
        assert Rest(dev).request("POST", path, body, {"Content-Type": media_type}).status == status
    assert dev.depth("Q") == 0
