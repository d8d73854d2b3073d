"""Alerts on real faults, and their way to webhooks and mail servers."""

import re
import shlex
import socket
import subprocess

import pytest

from harness.alerting import configured, fill, mail_server, receivers, server_context, webhook
from harness.broker import BINARY, DEAD_LETTER_QUEUE, TOKEN
from harness.commands import baton
from harness.errors import RefusedError
from harness.self_signed import SelfSigned
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

SECRET = "s3cret-of-the-test"


def firing(broker):
    alerts = broker.admin("alert_list")["alerts"]
    return {(each["rule"], each["object"]): each for each in alerts if not each["pending"]}


def gist(notice):
    return notice["state"], notice["rule"], [each["object"] for each in notice["alerts"]]


def test_faults_raise_their_default_rules_and_the_remedies_end_them(start_broker, tmp_path):
    sooner = """
        rules.token_missing.for = "0s"
        rules.token_extra.for = "0s"
        rules.old_unit.above = "100ms"
        rules.channel_failing.for = "0s"
    """
    broker = start_broker(*configured(tmp_path, sooner))
    broker.create("ORDERS", order="strict", backout_threshold=1)
    broker.put("ORDERS", ["poison"])
    assert firing(broker) == {}

    with broker.connect() as worker:
        worker.receiver("ORDERS").get().modify(failed=True)
    fill(broker, "FULL")
    broker.create("NONE", token="true")
    broker.create("TWO", token="true")
    broker.put("TWO", [TOKEN, TOKEN])
    baton(broker, "channel", "create", "APPS")
    baton(broker, "channel", "stop", "APPS")
    slow = broker.connect()
    slow.sender("WORK").send("uncommitted", slow.transaction())
    # Which of each remedy's commands is to be run.
    commands = {
        ("queue_full", "FULL"): -1,
        ("queue_halted", "ORDERS"): 1,
        ("token_missing", "NONE"): 0,
        ("token_extra", "TWO"): 0,
        ("channel_stopped", "APPS"): 0,
        ("old_unit", ""): 0,
    }
    eventually(lambda: set(firing(broker)), set(commands))

    for key, alert in firing(broker).items():
        command = re.findall("`baton (.*?)`", alert["remedy"])[commands[key]]
        baton(broker, *shlex.split(command))
    eventually(lambda: set(firing(broker)), {("dead_letters", DEAD_LETTER_QUEUE)})

    broker.consume(DEAD_LETTER_QUEUE)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        baton(broker, "route", "create", "FAR", f"url=amqp://127.0.0.1:{closed.getsockname()[1]}")
        eventually(lambda: set(firing(broker)), {("channel_failing", "FAR")})


def test_a_webhook_hears_of_an_alert_whatever_other_receivers_do(start_broker, tmp_path):
    tls = SelfSigned(tmp_path)
    (tmp_path / "other").mkdir()
    SelfSigned(tmp_path / "other")
    with (
        webhook(tls) as (secure_url, secure),
        webhook(statuses=[503]) as (flaky_url, flaky),
        socket.create_server(("127.0.0.1", 0)) as mute,
        socket.socket() as closed,
    ):
        closed.bind(("127.0.0.1", 0))
        mute_url, closed_url = (f"http://127.0.0.1:{it.getsockname()[1]}" for it in (mute, closed))
        settings = f"""
            [alerts.receivers]
            a_hung = {{ webhook.url = "{mute_url}", timeout = "10m" }}
            late = {{ webhook.url = "{mute_url}/{SECRET}", timeout = "100ms", retries = 0 }}
            gone = {{ webhook.url = "{closed_url}/{SECRET}", retries = 0 }}
            flaky.webhook.url = "{flaky_url}"
            secure.webhook = {{ url_file = "url", token_file = "t", ca_file = "certificate.pem" }}
            untrusted.webhook = {{ url = "{secure_url}", ca_file = "other/certificate.pem" }}
        """
        options = configured(tmp_path, settings, url=f"{secure_url}/hook?key={SECRET}", t=SECRET)
        broker = start_broker(*options, "--log-level", "debug")
        fill(broker, "Q")

        notice = secure.next()
        assert gist(notice) == ("firing", "queue_full", ["Q"])
        assert (notice["manager"], notice["severity"], notice["count"]) == ("QM1", "critical", 1)
        assert "2 of 2 messages" in notice["text"]
        assert notice["path"] == f"/hook?key={SECRET}"
        assert notice["headers"]["Authorization"] == f"Bearer {SECRET}"
        assert len(broker.consume("Q")) == 2
        assert gist(secure.next()) == ("resolved", "queue_full", ["Q"])
        assert [flaky.next()["state"] for _ in range(2)] == ["firing", "resolved"]

        def counts():
            # A dropped alert is offered again for as long as it fires.
            statuses = receivers(broker).items()
            return {name: (it["sent"], min(it["dropped"], 2)) for name, it in statuses}

        expected = {"secure": (2, 0), "flaky": (2, 0), "late": (0, 2), "gone": (0, 2)}
        eventually(counts, expected | {"a_hung": (0, 0), "untrusted": (0, 0)})
        wait_until(lambda: receivers(broker)["untrusted"]["problem"], "the refusal")
        problems = {name: each["problem"] for name, each in receivers(broker).items()}
        assert (problems["flaky"], problems["late"]) == (None, "no answer in 100 ms")
        assert "cannot connect" in problems["gone"]
        assert "certificate" in problems["untrusted"]
        broker.stop()
        assert "the alert receiver gone fails" in broker.log
        assert SECRET not in broker.log + str(problems)


def test_a_receiver_that_was_down_hears_of_what_still_fires(start_broker, tmp_path):
    with webhook(statuses=[503]) as (url, inbox):
        settings = f'receivers.ops = {{ webhook.url = "{url}", retries = 0 }}'
        broker = start_broker(*configured(tmp_path, settings))
        fill(broker, "Q")
        assert gist(inbox.next()) == ("firing", "queue_full", ["Q"])
        assert receivers(broker)["ops"]["dropped"] == 1
        broker.consume("Q")
        assert gist(inbox.next()) == ("resolved", "queue_full", ["Q"])


def test_silences_outlast_a_restart_and_only_the_unacknowledged_escalates(start_broker, tmp_path):
    with webhook() as (team_url, team), webhook() as (boss_url, boss):
        settings = f"""
            rules.queue_full.escalate_after = "300ms"
            receivers.team.webhook.url = "{team_url}"
            receivers.boss = {{ webhook.url = "{boss_url}", only_escalated = true }}
        """
        broker = start_broker(*configured(tmp_path, settings))
        broker.admin("alert_silence", rule="queue_*", object="TEST.*", duration_ms=3_600_000)
        fill(broker, "TEST.A")
        fill(broker, "TEST.B")
        broker.crash_and_restart()
        assert [bool(it["silenced_until"]) for it in firing(broker).values()] == [True, True]

        client = broker.connect()
        misspelt = client.admin("alert_silence", rule="queue_ful", duration_ms=1000)
        assert misspelt["refused"]["code"] == 2085
        assert client.admin("alert_acknowledge", rule="old_unit")["refused"]["code"] == 2085
        broker.admin("alert_acknowledge", rule="queue_full", object="TEST.A")
        assert team.empty()
        ended = broker.admin("alert_silence", rule="queue_*", object="TEST.*", duration_ms=0)
        assert ended["silences"] == []
        assert gist(team.next()) == ("firing", "queue_full", ["TEST.A", "TEST.B"])
        assert gist(team.next()) == ("escalated", "queue_full", ["TEST.B"])
        assert gist(boss.next()) == ("escalated", "queue_full", ["TEST.B"])

        broker.consume("TEST.A")
        broker.consume("TEST.B")
        assert gist(boss.next()) == ("resolved", "queue_full", ["TEST.B"])


def test_a_rule_on_events_takes_them_from_the_queue_manager(start_broker, tmp_path):
    settings = 'rules.intruder = { event = "not_authorized", severity = "info" }'
    broker = start_broker(*configured(tmp_path, settings), dev=False)
    broker.admin("user_create", name="eve", attributes={"password": SECRET})
    with pytest.raises(RefusedError, match="2035"):
        broker.connect(user="eve", password=SECRET)

    [alert] = wait_until(lambda: firing(broker), "the alert").values()
    assert (alert["rule"], alert["severity"]) == ("intruder", "info")
    assert "eve" in alert["summary"]


def test_mail_goes_by_starttls_or_tls_and_names_stay_text(start_broker, tmp_path):
    context = server_context(SelfSigned(tmp_path))
    with (
        mail_server(SECRET, tls_context=context, require_starttls=True) as (upgrading, upgraded),
        mail_server(ssl_context=context) as (wrapping, wrapped),
        mail_server() as (plain, unencrypted),
    ):
        both = 'from = "Baton <baton@localhost>", to = ["ops@localhost", "ann@localhost"]'
        trusting = f'{both}, ca_file = "certificate.pem"'
        login = f'{trusting}, server = "{upgrading}", user = "baton"'
        settings = f"""
            rules.old_unit.above = "0s"
            [alerts.receivers]
            starttls.email = {{ {login}, password_file = "right" }}
            implicit.email = {{ {trusting}, server = "{wrapping}", tls = "implicit" }}
            plain.email = {{ {both}, server = "{plain}", tls = "none" }}
            refused.email = {{ {login}, password_file = "wrong" }}
            downgraded.email = {{ {trusting}, server = "{plain}" }}
        """
        broker = start_broker(*configured(tmp_path, settings, right=SECRET, wrong=f"not-{SECRET}"))
        client = broker.connect(name='zoë "x"\r\nBcc: eve@localhost')
        client.sender("Q").send("uncommitted", client.transaction())

        for inbox in (upgraded, wrapped, unencrypted):
            recipients, mail = inbox.next()
            assert (recipients, mail["Bcc"]) == (["ops@localhost", "ann@localhost"], None)
            assert mail["Subject"].startswith("WARNING QM1 old_unit: A unit of work has been open")
            assert mail["Subject"].endswith(r'(zoë "x"\r\nBcc: eve@localhost)')
            assert "`baton connection stop " in mail.get_content()
        for name, cause in [("refused", "535"), ("downgraded", "STARTTLS")]:
            problem = wait_until(lambda name=name: receivers(broker)[name]["problem"], name)
            assert cause in problem
            assert SECRET not in problem + broker.log


def test_a_misspelt_setting_stops_the_start(tmp_path):
    options = configured(tmp_path, 'rules.queue_full.severty = "info"')
    command = [BINARY, "serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", *options]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
    assert ended.returncode != 0
    assert "severty" in ended.stderr
