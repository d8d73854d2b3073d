"""What a refusal tells the client, the log and the audit log, and what `auth check` foretells."""

import json
import stat

import pytest
from proton import Message

from harness.access import (
    PASSWORD,
    add_user,
    audit_records,
    explanation,
    log_in,
    run_as_owner,
)
from harness.errors import RefusedError, refused


@pytest.fixture
def secured(start_broker):
    broker = start_broker(dev=False)
    broker.create("Q")
    return broker


@pytest.mark.parametrize("user", ["app", "-o'; touch made; '$(touch made)"])
def test_the_log_gives_the_command_that_allows_it(secured, user, tmp_path):
    add_user(secured, user)
    client = log_in(secured, user)
    with refused(2035, about="Q") as caught:
        client.sender("Q")
    line = explanation(secured, caught.value)
    for part in (f"user {user}, by password, at 127.0.0.1:", "lacks send on queue Q: no grant"):
        assert part in line
    command = line.partition("To allow it: ")[2]
    check = {"user": user, "right": "send", "on": {"queue": "Q"}}
    assert secured.admin("auth_check", **check)["command"] == command

    assert run_as_owner(secured, command, cwd=tmp_path).returncode == 0
    client.sender("Q").send("m")
    assert secured.admin("auth_check", **check)["allowed"]
    assert not (tmp_path / "made").exists()


def test_a_client_that_keeps_trying_does_not_fill_the_log(secured):
    add_user(secured, "app")
    anywhere = log_in(secured, "app").sender(None)
    for name in ["Q"] * 100 + [f"Q{number}" for number in range(200)]:
        with refused(2035) as caught:
            anywhere.send(Message(address=name))
        assert "lacks send" in explanation(secured, caught.value)
    assert secured.log.count("lacks send") == 64


def test_the_command_line_from_nothing_to_a_group(secured):
    def baton(words, status=0, **options):
        ended = run_as_owner(secured, f"baton {words}", **options)
        assert ended.returncode == status, ended
        return ended.stdout + ended.stderr

    baton("user create ann --password-from -", input=PASSWORD + "\r\n")
    baton("group create traders members=ann,bob")
    baton("grant connect --group traders")
    baton("grant send,browse --queue 'Q' --group traders")
    baton("revoke browse --queue Q --group traders")
    assert "no grant of browse" in baton("revoke browse --queue Q --group traders", 1)
    assert "no right `publish`" in baton("grant publish --queue Q --user ann", 1)
    assert "--user or --group" in baton("grant connect", 2)
    secured.crash_and_restart()

    log_in(secured, "ann").sender("Q").send("m")
    assert "the grant of send on queue Q to group traders" in baton("auth check ann send Q")
    assert "baton grant browse --queue Q --user ann" in baton("auth check ann browse Q", 1)
    assert "group traders" in baton("auth check cho send Q --group traders")
    assert "on topic Q" in baton("auth check ann publish Q", 1)
    assert [each["rights"] for each in json.loads(baton("grant list --json"))] == [
        ["connect"],
        ["send"],
    ]
    [ann] = json.loads(baton("user list --json"))
    assert (ann["groups"], ann["has_password"], ann["connections"]) == (["traders"], True, 1)
    assert "ann,bob" in baton("group show traders")


def test_the_audit_log_has_logins_refusals_and_changes(secured):
    add_user(secured, "app")
    with pytest.raises(RefusedError):
        secured.connect(user="app", password="wrong")
    with refused(2035) as caught:
        log_in(secured, "app").receiver("Q")
    secured.connect().admin("queue_delete", name="MISSING")
    secured.admin("queue_list")
    secured.stop()

    records = audit_records(secured)
    assert stat.S_IMODE((secured.data / "audit.log").stat().st_mode) == 0o600
    changes = [each for each in records if each["event"] == "change"]
    assert [(each["request"]["command"], each["failure"]) for each in changes] == [
        ("queue_create", None),
        ("user_create", None),
        ("grant", None),
        ("queue_delete", "2085 MQRC_UNKNOWN_OBJECT_NAME"),
    ]
    failed, login, refusal = (each for each in records if each["user"] == "app")
    assert (failed["event"], login["event"], refusal["event"]) == ("refusal", "login", "refusal")
    assert (refusal["right"], refusal["object"]) == ("receive", {"queue": "Q"})
    assert refusal["reference"] in caught.value.description


def test_a_password_is_kept_and_shown_nowhere(secured):
    add_user(secured, "app")
    said = [
        run_as_owner(secured, f"baton user {words}")
        for words in (
            f"alter app password={PASSWORD} --json",
            f"alter app pasword={PASSWORD}",
            f"alter app {PASSWORD}",
            f"alter app verifier={PASSWORD}",
            f"create app password={PASSWORD}",
            "show app",
            "list --json",
        )
    ]
    assert [each.returncode for each in said] == [0, 1, 2, 1, 1, 0, 0]
    with pytest.raises(RefusedError):
        secured.connect(user="app", password=PASSWORD + "x")
    log_in(secured, "app").close()
    secured.stop()

    shown = "".join(each.stdout + each.stderr for each in said)
    shown += secured.log + (secured.data / "audit.log").read_text()
    assert not [it for it in (PASSWORD, secured.secret, "SCRAM-SHA-256$4") if it in shown]
    stored = b"".join(path.read_bytes() for path in secured.data.rglob("*") if path.is_file())
    assert b"SCRAM-SHA-256$" in stored
    assert PASSWORD.encode() not in stored


def test_a_strangers_name_stays_text(secured):
    with pytest.raises(RefusedError):
        secured.connect(user="eve\n\x1b[2J\x9bforged", password="p")
    add_user(secured, "app")
    with refused(2035):
        log_in(secured, "app", name="id\n\x1b[2Jforged").sender("a\n\x1b[2Jforged")
    secured.stop()
    for text in (secured.log, (secured.data / "audit.log").read_text()):
        assert "forged" in text
        assert not [it for it in ("\x1b", "\x9b", "\nforged") if it in text]


def test_a_huge_command_takes_little_of_the_audit_log(secured):
    secured.connect().admin("queue_create", name="N", attributes={"description": "x" * 200_000})
    secured.stop()
    assert (secured.data / "audit.log").stat().st_size < 20_000
    assert audit_records(secured)[-1]["request"]["name"] == "N"
