"""`baton diagnose` on refused clients, and what it shows to whom."""

import json

import pytest

from harness.access import PASSWORD, add_user, log_in
from harness.broker import BINARY, DEAD_LETTER_QUEUE
from harness.diagnosis import (
    ODD_NAME,
    evidence,
    findings,
    mend,
    named,
    only,
    place,
    report,
    run,
)
from harness.errors import RefusedError, refused
from harness.waiting import eventually


def test_a_missing_grant_failing_logins_and_a_malformed_message(start_broker):
    broker = start_broker(dev=False)
    broker.create(ODD_NAME)
    add_user(broker, "app")
    client = log_in(broker, "app")
    with refused(2035):
        client.sender(ODD_NAME)
    mend(only(broker, "missing_grant", "app"))
    sender = client.sender(ODD_NAME)
    assert findings(broker) == []

    with refused(2110):
        sender.send(b"not a message")
    finding = only(broker, "malformed_message", "app")
    assert f"127.0.0.1:{client.socket.getsockname()[1]}" in evidence(finding)

    for _ in range(3):
        with pytest.raises(RefusedError):
            broker.connect(user="app", password="the-new-password")
    expected = [("failing_logins", "app"), ("malformed_message", "app")]
    eventually(lambda: named(findings(broker)), expected)
    mend(findings(broker)[0], input="the-new-password\n")
    broker.connect(user="app", password="the-new-password")
    assert findings(broker, "--since", "1ms") == []


def test_a_client_cannot_have_a_sweeping_grant_or_a_control_code_printed(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app")
    client = log_in(broker, "app")
    for address in ("topic://>", "$sys.undelivered", DEAD_LETTER_QUEUE, "a\x1b[2J\x9b2J\nb"):
        with refused(2035):
            client.receiver(address)
    found = findings(broker)
    assert [it["commands"][0]["command"].split()[-2:] for it in found] == [["grant", "list"]] * 4
    for form in ([], ["--json"]):
        text = run(BINARY, "diagnose", "--interval", "50ms", *place(broker), *form).stdout
        assert ("2J" in text, "\x1b" in text, "\x9b" in text) == (True, False, False)


def test_a_disabled_user_and_a_queue_manager_that_is_stopping(start_broker):
    broker = start_broker("--stop-timeout", "10m", dev=False)
    add_user(broker, "app")
    broker.admin("user_alter", name="app", attributes={"enabled": "false"})
    for _ in range(3):
        with pytest.raises(RefusedError):
            log_in(broker, "app")
    finding = only(broker, "failing_logins", "app")
    assert "disabled" in evidence(finding)
    mend(finding)
    log_in(broker, "app")

    broker.create("WORK")
    busy = broker.connect()
    busy.sender("WORK").send("job", busy.transaction())
    broker.quiesce()
    finding = only(broker, "manager_down", "QM1", "--since", "1ms")
    assert "1 unit of work" in evidence(finding)
    mend(finding)
    assert broker.wait_for_exit() == 0


def test_a_viewer_learns_what_it_was_not_shown_and_no_password_is_printed(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "ops", "view")
    broker.put(DEAD_LETTER_QUEUE, ["stray"])
    shown = report("--url", f"amqp://ops:{PASSWORD}@127.0.0.1:{broker.port}")
    assert ("dead_letter_backlog", DEAD_LETTER_QUEUE) in named(shown["findings"])
    assert "only administrators" in shown["unexamined"][0]
    assert PASSWORD not in json.dumps(shown)
    only(broker, "dead_letter_backlog", DEAD_LETTER_QUEUE)
    [wrong] = report("--url", f"amqp://ops:wrong@127.0.0.1:{broker.port}")["findings"]
    assert wrong["kind"] == "connection_refused"
