"""The routes that the console leans on: its files, its login, paging, dead letters and prompts."""

import base64
import uuid

import pytest
from proton import Message

from harness.access import PASSWORD, add_user
from harness.broker import DEAD_LETTER_QUEUE, REPOSITORY, shared_broker
from harness.rest import Rest, http_port

FILES = REPOSITORY / "crates/baton-server/console"
CONSOLE = {"Baton-Console": "1"}
NAMED = ["--http-host", "proxy.test"]
FROM_A_MAIL = {"Sec-Fetch-Site": "cross-site", "Referer": "https://mail.test/inbox"}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest-console")
    with shared_broker(folder, *NAMED, dev=False) as shared:
        add_user(shared, "viewer", "view")
        yield shared


@pytest.fixture(scope="module")
def rest(broker):
    return Rest.as_admin(broker)


@pytest.fixture
def queue(rest):
    return rest.call("queue_create", name=f"Q.{uuid.uuid4().hex.upper()}")["name"]


def test_every_file_is_served_without_a_login_under_a_strict_policy(broker):
    visitor = Rest(broker)
    page = visitor.request("GET", "/")
    assert (page.status, page.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self'" in policy
    assert "unsafe" not in policy
    files = [it for it in FILES.rglob("*") if it.suffix in (".js", ".css", ".svg")]
    assert files
    for path in files:
        assert visitor.request("GET", f"/console/{path.relative_to(FILES)}").status == 200, path


def test_a_link_from_another_site_opens_the_page_and_nothing_else(broker, rest):
    def status(path, **more):
        return rest.request("GET", path, headers=FROM_A_MAIL | more).status

    assert status("/", **{"Sec-Fetch-Dest": "document"}) == 200
    assert status("/", **{"Sec-Fetch-Dest": "iframe"}) == 403
    assert [status(it) for it in ("/api/v1/status", "/metrics", "/console/main.js")] == [403] * 3
    broker_by_another_name = {"Host": "rebound.test"}
    assert rest.request("GET", "/", headers=broker_by_another_name).status == 403


def test_a_cookie_serves_the_api_until_its_logout(broker):
    browser = Rest(broker, CONSOLE)
    failures = broker.admin("figures")["failed_logins"]
    for refusal in (
        browser.attempt("login"),
        browser.attempt("log_in", user="viewer", password="x"),
    ):
        assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (
            401,
            'Cookie realm="Baton"',
        )
    assert broker.admin("figures")["failed_logins"] == failures + 1
    line = browser.attempt("log_in", user="viewer", password=PASSWORD).headers["Set-Cookie"]
    assert line.startswith(f"baton-{http_port(broker)}=")
    assert line.endswith("; Path=/api/v1; Max-Age=43200; HttpOnly; SameSite=Strict")
    browser.headers = CONSOLE | {"Cookie": line.split(";")[0]}
    me = {"user": "viewer", "manager": "QM1", "administrator": False, "dev": False}
    assert browser.call("login") == me | {"by_cookie": True}
    assert browser.attempt("queue_create", name="NOT.MINE").refusal == (403, 2035)
    assert browser.request("GET", "/api/v1/status", headers=FROM_A_MAIL).status == 403
    assert "2035" in browser.call("ems", text="create queue NOT.MINE")["output"]
    assert "Max-Age=0" in browser.attempt("log_out").headers["Set-Cookie"]
    assert browser.attempt("status").status == 401


def test_the_cookie_is_secure_behind_a_proxy_that_speaks_tls(broker):
    browser = Rest(broker, {"Host": "proxy.test", "Origin": "https://proxy.test"})
    line = browser.attempt("log_in", user="viewer", password=PASSWORD).headers["Set-Cookie"]
    assert line.endswith("; SameSite=Strict; Secure")


def test_pages_follow_each_other_across_priorities_and_removals(broker, rest, queue):
    broker.put(queue, [Message(body=n, priority=9 if n >= 6 else 4) for n in range(9)])
    pages, after = [], {}
    while page := rest.call("browse", name=queue, limit=2, **after):
        pages.append([each["body"] for each in page])
        after = {"after": page[-1]["position"]}
        assert rest.call("messages_delete", queue=queue, positions=[after["after"]])["done"] == 1
    assert pages == [[6, 7], [8, 0], [1, 2], [3, 4], [5]]
    assert "not a position" in rest.attempt("browse", name=queue, after="x").json["error"]["cause"]


def test_a_body_is_cut_in_a_list_and_whole_by_its_position(broker, rest, queue):
    long = "x" * 600_000
    broker.put(queue, ["铁砧", Message(body=b"\xff" * 9, inferred=True), "ab", long, "last"])
    listed = rest.call("browse", name=queue, body_bytes=4)
    assert [(each["body"], each["cut"]) for each in listed] == [
        ("铁", True),
        (base64.b64encode(b"\xff" * 4).decode(), True),
        ("ab", False),
        (None, False),
        ("last", False),
    ]
    assert listed[3]["size"] > len(long)
    position = listed[3]["position"]
    assert rest.call("peek", name=queue, position=position)["body"] == long
    rest.call("messages_delete", queue=queue, positions=[position])
    assert rest.attempt("peek", name=queue, position=position).refusal == (404, 2033)


def test_dead_letters_are_counted_by_reason_and_source(broker, rest, queue):
    broker.put(queue, "ab")
    with broker.connect() as client:
        for each in client.receiver(queue).take(2):
            each.reject()
    broker.put(DEAD_LETTER_QUEUE, ["put by hand"])
    broker.expect(DEAD_LETTER_QUEUE, depth=3)
    counted = rest.call("dead_letters", name=DEAD_LETTER_QUEUE)
    reason = rest.call("browse", name=DEAD_LETTER_QUEUE)[0]["properties"]["BATON_DLQ_REASON"]
    groups = [(it["reason"], it["source"], it["count"]) for it in counted["groups"]]
    assert (groups, counted["complete"]) == ([(reason, queue, 2), (None, None, 1)], True)


def test_brief_figures_have_only_the_deepest_or_the_named_queue(broker, rest, queue):
    broker.put(queue, range(50))
    rest.call("topic_create", name="news")

    def names(kind, **choice):
        return [each["name"] for each in rest.call("brief_figures", **choice)[kind]]

    assert names("queues", limit=1) == [queue]
    assert names("queues", queue=DEAD_LETTER_QUEUE) == [DEAD_LETTER_QUEUE]
    assert names("topics") == []
    assert "news" in names("topics", topics=True)
    assert rest.call("figures", latency=True)["host"]["cores"] > 0
    assert rest.call("alert_list")["silences"] == []
    assert rest.call("log_level") == {"log_level": "info"}


def test_the_prompts_answer_as_their_shells_do(broker, rest, queue):
    broker.put(queue, "ab")
    shown = rest.call("mqsc", text=f"DISPLAY QLOCAL({queue}) +\n CURDEPTH")
    assert ("CURDEPTH(2)" in shown["output"], shown["failed"]) == (True, False)
    assert rest.call("mqsc", text="DISPLAY NONSENSE")["failed"]
    assert rest.call("ems", text=f"purge queue {queue}")["needs_confirmation"]
    assert broker.depth(queue) == 2
    assert not rest.call("ems", text=f"purge queue {queue}", confirmed=True)["failed"]
    assert broker.depth(queue) == 0
    assert rest.attempt("ems", text="show queues\nshutdown").status == 400
