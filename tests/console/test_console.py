"""The console's main flows. One browser and one broker serve them all."""

import json
from urllib.parse import urlencode

import pytest
from browser import Browser
from proton import Message
from selenium.webdriver import Keys

from harness import gateways, groups
from harness.access import PASSWORD, add_user
from harness.broker import DEAD_LETTER_QUEUE, TOKEN, shared_broker
from harness.errors import refused
from harness.links import bodies
from harness.rest import Rest, http_port
from harness.sites import Sites
from harness.waiting import eventually, wait_until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
ROWS = "tbody tr"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    # The test's clients are silent while it waits for the browser.
    with shared_broker(folder, "--idle-timeout", "10m", dev=False) as shared:
        yield shared


def home(broker):
    return f"http://127.0.0.1:{http_port(broker)}/"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.driver.quit()


@pytest.fixture
def page(browser, broker):
    """The console, with `admin` logged in."""
    if browser.driver.current_url.split("#")[0] != home(broker):
        browser.driver.get(home(broker))
    wait_until(lambda: browser.texts(".login, .me"), "the console")
    if browser.texts(".login"):
        browser.submit("Log in", user="admin", password=broker.secret)
    browser.see("admin", ".me")
    yield browser
    assert browser.errors() == []
    assert browser.run("return document.querySelectorAll('main img, dialog img').length") == 0


def open_queue(page, name):
    page.go("queue?" + urlencode({"name": name}))
    page.see(name, "h1")


def test_a_login_has_its_users_rights_until_the_logout(page, broker):
    broker.create("GUARDED")
    add_user(broker, "viewer", "view")
    open_queue(page, "GUARDED")
    page.run("document.body.className = 'old'")
    page.click("Log out")
    page.see("Log in to Baton", "body:not(.old)")
    page.submit("Log in", user="viewer", password="wrong")
    page.see("The login failed", "[role=alert]")
    page.submit("Log in", password=PASSWORD)
    page.see("lacks the right `browse`", ".messages")
    assert page.run("return document.cookie") == ""
    page.click("Purge")
    page.submit("Purge")
    page.see("2035 NOT_AUTHORIZED", "dialog")
    page.see("Ask an administrator", "dialog")
    broker.admin("user_delete", name="viewer")
    page.go("queues")
    page.see("Log in to Baton")


def test_the_overview_leads_with_problems_and_draws_the_traffic(page, broker):
    broker.create("BRIMMING", max_depth=2)
    broker.put("BRIMMING", "ab")
    page.go("overview")
    page.see("BRIMMING", ".problems")
    assert page.texts("main h2")[0].startswith("Current problems")
    line = "return document.querySelector('.chart .line')?.getAttribute('d')"
    wait_until(lambda: page.run(line), "a line in the first chart")
    page.click("Acknowledge", beside="BRIMMING")
    page.see("acknowledged by admin")
    page.click("Silence", beside="BRIMMING")
    page.submit("Silence")
    page.see("silent until")
    page.click("All alerts")
    page.click("End", beside="BRIMMING")
    page.see("No silences")
    page.click("Open", beside="BRIMMING")
    page.see("BRIMMING", "h1")


def test_a_queue_is_made_filled_read_and_deleted_with_markup_as_text(page, broker):
    page.go("queues")
    page.click("New queue")
    page.submit("Create", name="MADE", attributes="max_dpeth=9")
    page.see("max_dpeth", "dialog [role=alert]")
    page.submit("Create", attributes=f"description={MARKUP}")
    page.click("MADE")
    page.see(MARKUP, ".heading")
    page.click("Put a message")
    page.submit("Put", body=MARKUP, properties=f"n=7\n<i>={MARKUP}")
    page.see(MARKUP, ROWS)
    [put] = broker.browse("MADE")
    assert (put.body, put.message.properties) == (MARKUP, {"n": 7, "<i>": MARKUP})
    page.click(page.texts(".messages .link")[0])
    page.see(f"<i>{MARKUP}", "dialog .facts")
    assert page.texts(".body") == [MARKUP]
    assert page.run("return document.querySelectorAll('dialog :is(img, b, i)').length") == 0
    page.press(Keys.ESCAPE)
    page.see("1", ".tile:first-child strong")
    page.click("Delete queue")
    assert page.focused() == "Cancel"
    page.submit("Delete")
    page.see("Queues", "h1")
    assert broker.admin("queue_list", pattern="MADE") == []


def test_a_whole_body_shows_as_json_text_and_hex(page, broker):
    body = '{"id":9007199254740993,"s":"a,\\"{","e":[{},[{"n":1}]],"pad":"' + "x" * 70_000 + 'END"}'
    broker.create("BODIES")
    broker.put("BODIES", [body])
    open_queue(page, "BODIES")
    page.click(wait_until(lambda: page.texts(".messages .link"), "a row")[0])
    page.click("Show the rest")
    assert page.texts(".body") == [json.dumps(json.loads(body), indent=2)]
    page.click("Text")
    page.see(body[:60], ".body")
    page.click("Hex")
    page.see('00000000  7b 22 69 64 22 3a 39 30 30 37 31 39 39 32 35 34  {"id":9007199254', ".body")


def test_messages_are_paged_selected_moved_and_deleted(page, broker):
    for name in ("FROM", "TO"):
        broker.create(name)
    broker.put("FROM", [Message(body=f"m{n}.", properties={"n": n}) for n in range(30)])

    def shown():
        return page.texts(".messages td .mono")

    open_queue(page, "FROM")
    page.click("Next")
    eventually(shown, [f"m{n}." for n in range(25, 30)])
    page.enter(".finder input", "n >")
    page.see("2459", ".messages")
    page.enter(".finder input", "n < 3")
    eventually(shown, ["m0.", "m1.", "m2."])
    page.click("Choose " + page.texts(".messages .link")[1])
    page.click("Move")
    page.submit("Move", to="TO")
    eventually(shown, ["m0.", "m2."])
    page.click("Choose all")
    page.click("Delete")
    page.submit("Delete")
    page.see("No messages match")
    assert (bodies(broker.browse("TO")), broker.depth("FROM")) == (["m1."], 27)


def test_an_old_page_cannot_act_on_what_has_taken_a_position_or_a_number(browser, tmp_path):
    def refuse_to_delete(replace):
        browser.see("old", ROWS)
        browser.click("Choose all")
        browser.click("Delete")
        replace()
        broker.put("Q", ["new"])
        browser.submit("Delete")
        browser.see("Browse the queue again", "dialog")
        browser.click("Cancel")
        assert "new" in bodies(broker.browse("Q"))

    with Sites(tmp_path) as sites:
        [broker] = sites.start("A", "--idle-timeout", "10m")
        broker.command[broker.command.index("--http") + 1] = f"127.0.0.1:{http_port(broker)}"
        broker.put("Q", ["old"])
        browser.driver.get(home(broker) + "#/queue?name=Q")
        refuse_to_delete(broker.crash_and_restart)
        browser.click("Browse")
        browser.see("new", ROWS)
        refuse_to_delete(lambda: broker.admin("queue_delete", name="Q", purge=True))

        worker = broker.connect(name="worker")
        browser.go("connections")
        browser.click("Stop", beside="worker")
        worker.close()
        broker.crash_and_restart()
        browser.submit("Stop")
        browser.see("Nothing was stopped", "dialog")
        browser.driver.get("about:blank")
    assert browser.errors() == []


def test_a_halted_queue_is_resumed_and_its_dead_letter_retried(page, broker):
    broker.create("HALTED", order="strict", backout_threshold=1)
    broker.put("HALTED", ["poison", "next"])
    with broker.connect(name="worker-7") as client:
        client.receiver("HALTED").get().modify(failed=True)
    open_queue(page, "HALTED")
    page.see("worker-7", ".notice")
    page.click("Resume: dead-letter it")
    page.submit("Dead-letter")
    broker.expect(DEAD_LETTER_QUEUE, depth=1)
    page.go("dead-letters")
    page.see("poison", ".messages")
    page.click("Retry all", beside="HALTED")
    page.submit("Retry")
    page.see("No dead letters")
    assert bodies(broker.browse("HALTED")) == ["next", "poison"]


@pytest.mark.parametrize(
    ("name", "attributes", "holds"),
    [("TURNS", {"order": "strict"}, "has the turn"), ("TOKEN", {"token": True}, "holds the token")],
)
def test_it_shows_who_holds_and_who_waits_and_stops_the_holder(
    page, broker, name, attributes, holds
):
    broker.create(name, **attributes)
    broker.put(name, [TOKEN])
    holder, waiter = broker.connect(name=f"{name} {MARKUP}"), broker.connect(name=f"{name}-waiter")
    held = holder.receiver(name)
    held.get(holder.transaction())
    waiting = waiter.receiver(name)
    waiting.grant(1)
    page.go("connections?view=units")
    page.see(f"{name} {MARKUP}", ROWS)
    open_queue(page, name)
    page.see("waits", ROWS)
    first, second = page.texts(ROWS)[:2]
    assert (first.startswith(holds), MARKUP in first, f"{name}-waiter" in second) == (True,) * 3
    page.click("Stop", beside=MARKUP)
    page.submit("Stop")
    assert waiting.next().body == TOKEN
    with refused(2202):
        holder.wait_for_close()
    waiter.close()


def test_users_and_grants_are_made_checked_and_revoked(page, broker):
    page.go("access")
    page.click("New user")
    page.submit("Create", name="ann", password=PASSWORD)
    page.see("password", ROWS)
    page.click("Grants")
    page.click("New grant")
    page.submit("Grant", name="ann", object="orders.>", rights="send, browse")
    page.see("user annqueue orders.>sendbrowse", ROWS)
    page.click("Check a right")
    page.submit("Check", user="ann", right="receive", object="orders.eu")
    page.see("baton grant receive --queue orders.eu --user ann", "dialog")
    page.click("Close")
    page.click("Revoke", beside="user ann")
    page.submit("Revoke")
    eventually(lambda: [it for it in broker.admin("grant_list") if it["to"] == {"user": "ann"}], [])


def test_a_publication_is_traced_to_its_subscription(page, broker):
    topic = "<img.news&amp;"
    broker.admin("topic_create", name=topic, attributes={"trace": "basic"})
    broker.admin("subscription_create", name=MARKUP, topic=topic, shared=True)
    page.go("topics")
    page.click("Publish", beside=topic)
    page.submit("Publish", body="extra")
    [receipt] = wait_until(
        lambda: [it for it in page.texts(".toast") if "Published ID:" in it], "a receipt"
    )
    page.go("subscriptions")
    page.click(MARKUP)
    page.see(f"{MARKUP} on {topic}", "h1")
    page.click("Trace")
    page.enter(".finder input", receipt.split()[-1])
    page.see(topic, ".steps")


def test_the_prompts_run_commands_and_ask_before_they_destroy(page, broker):
    page.go("prompt")
    page.enter("textarea", "DEFINE QLOCAL(TYPED) DESCR('<b>x</b>')")
    page.see("AMQ8006I", "[role=log]")
    page.enter("textarea", "DELETE QLOCAL(TYPED)")
    page.click("Cancel")
    page.see("Nothing was done", "[role=log]")
    assert broker.show("TYPED")["description"] == "<b>x</b>"
    page.go("prompt?view=ems")
    page.enter("textarea", "delete queue TYPED")
    # The question comes from the broker, and until then the prompt's own button has that name.
    page.see("Run this command?", "dialog")
    page.submit("Run")
    page.see("has been deleted", "[role=log]")
    assert broker.admin("queue_list", pattern="TYPED") == []


def test_the_keyboard_reaches_a_queue_among_many_and_a_refresh_keeps_its_focus(page, broker):
    commands = [{"command": "queue_create", "name": f"MANY.{n}"} for n in range(300)]
    Rest.as_admin(broker).call("apply", commands=commands)
    page.go("stores")
    page.see("$sys.failsafe", ROWS)
    page.press("g", "q")
    page.see("1–50 of 3")  # noqa: RUF001
    assert len(page.texts(ROWS)) == 50
    page.press("/", "many.29", Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    assert (len(page.texts(ROWS)), page.focused()) == (11, "MANY.290")
    broker.put("MANY.290", "m")
    eventually(lambda: page.texts(f"{ROWS} a")[0], "MANY.290")
    page.press(Keys.ENTER)
    page.see("MANY.290", "h1")


def test_a_hidden_tab_asks_nothing_until_it_is_shown(page):
    page.run(
        """Object.defineProperty(document, "hidden", { value: true, configurable: true });
        const real = fetch;
        window.asked = [];
        window.fetch = (url, options) => (asked.push(url), real(url, options));"""
    )
    page.go("access?view=groups")
    assert "api/v1/groups" not in page.run("return asked")
    page.run('delete document.hidden; document.dispatchEvent(new Event("visibilitychange"))')
    assert "api/v1/groups" in page.run("return asked")
    page.see("No groups")


def test_the_theme_follows_the_switch(page):
    def background():
        return page.run("return getComputedStyle(document.documentElement).backgroundColor")

    first = background()
    page.click("Switch between light and dark")
    assert background() != first
    page.click("Switch between light and dark")
    assert background() == first


def test_a_link_leads_to_development_mode_and_its_map(browser, tmp_path):
    with Sites(tmp_path) as sites:
        near, far = sites.start("AB")
        sender, _ = gateways.channel(near, far)
        near.admin("bridge_create", source="topic:news", target="topic:copies")
        # A link leads there from another site, and to a queue that a browse would create.
        link = home(near) + "#/queue?name=UNMADE"
        browser.driver.get(f"data:text/html,<a href='{link.replace('#', '%23')}'>Look</a>")
        browser.click("Look")
        browser.see("2085", "[role=alert]")
        assert near.admin("queue_list", pattern="UNMADE") == []
        browser.go("network")
        for text in ("A.B", "copies"):
            browser.see(text, ".map")
        browser.click("Stop", beside="A.B")
        browser.submit("Stop")
        sender.expect(state="stopped")
        browser.see("stopped", ".map")
        browser.driver.get("about:blank")
    assert browser.errors() == []


def test_a_group_and_the_loss_of_its_node(browser, tmp_path):
    """On a busy machine another node may take over at any time, so nothing here minds that."""
    with Sites(tmp_path) as sites:
        node = groups.active(groups.start_group(sites, "QM1"))
        browser.driver.get(home(node) + "#/replicas")
        eventually(lambda: sorted(browser.texts("h2 .badge")), ["active", "standby", "standby"])
        node.kill()
        browser.see("The queue manager does not answer", "[role=alert]")
        browser.driver.get("about:blank")
    assert browser.errors() == []
