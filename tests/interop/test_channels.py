"""Client channels: named entry points with limits, a fixed user and rules."""

import pytest

from harness.access import add_user, denied, grant, log_in, run_as_owner
from harness.errors import refused
from harness.links import counted


@pytest.fixture
def secured(start_broker):
    broker = start_broker(dev=False)
    broker.create("Q")
    add_user(broker, "app", "send,receive queue Q")
    channel(broker, "create APPS")
    return broker


def channel(broker, words):
    ended = run_as_owner(broker, f"baton channel {words}")
    assert ended.returncode == 0, ended
    return ended.stdout


def seen_as(broker, client):
    listed = broker.admin("connection_list")
    [it] = (each for each in listed if each["client_id"] == client.name)
    return it["channel"], it["user"]


@pytest.mark.parametrize(
    ("hostname", "expected"), [("APPS", "APPS"), ("apps", "APPS"), ("mq.example", "DEFAULT")]
)
def test_the_hostname_picks_the_channel(secured, hostname, expected):
    assert seen_as(secured, log_in(secured, "app", channel=hostname)) == (expected, "app")


def test_stopping_drops_its_connections_and_backs_out_their_work(secured):
    secured.put("Q", ["held"])
    client, other = log_in(secured, "app", channel="APPS"), log_in(secured, "app")
    unit = client.transaction()
    client.receiver("Q").get(unit)
    client.sender("Q").send("uncommitted", unit)
    channel(secured, "stop APPS")
    with refused(2537, about="APPS"):
        client.wait_for_close()
    assert counted(other.receiver("Q").drain()) == [("held", 1)]

    secured.crash_and_restart()
    with refused(2537):
        log_in(secured, "app", channel="APPS")
    channel(secured, "start APPS")
    client = log_in(secured, "app", channel="APPS")
    channel(secured, "delete APPS")
    with refused(2537):
        client.wait_for_close()


def test_it_has_a_limit_and_may_need_tls(secured):
    channel(secured, "alter APPS MAXINST=1")
    first = log_in(secured, "app", channel="APPS")
    with refused(2537):
        log_in(secured, "app", channel="APPS")
    first.close()
    second = log_in(secured, "app", channel="APPS")
    channel(secured, "alter APPS require_tls=true")
    with denied(secured, "needs TLS"):
        second.wait_for_close()
    with denied(secured, "needs TLS"):
        log_in(secured, "app", channel="APPS")


def test_a_fixed_user_has_only_its_own_rights_and_is_not_for_strangers(secured):
    grant(secured, "fixed", "connect", "browse queue Q")
    channel(secured, "alter APPS user=fixed")
    client = log_in(secured, "app", channel="APPS")
    client.browser("Q")
    with denied(secured, "user fixed, logged in as app"):
        client.sender("Q")
    with denied(secured, "user anonymous"):
        log_in(secured, None, channel="APPS")
    channel(secured, "alter APPS map_anonymous=true")
    assert seen_as(secured, log_in(secured, None, channel="APPS")) == ("APPS", "fixed")


def test_the_first_rule_that_matches_decides(secured):
    add_user(secured, "batch1")
    add_user(secured, "other")
    early = log_in(secured, "other", channel="APPS")
    channel(secured, "rule add APPS --block")
    with denied(secured, "rule 1 of channel APPS: block"):
        early.wait_for_close()
    assert "--number 1" in run_as_owner(secured, "baton channel rule add APPS --allow").stderr
    channel(secured, "rule add APPS --number 1 --allow --user app --address 127.0.0.0/8")
    channel(secured, "rule add APPS --number 1 --map app --user 'batch*'")
    channel(secured, "rule add APPS --number 1 --block --address 10.0.0.0/8")
    channel(secured, "rule add APPS --number 1 --map app --subject 'CN=*'")
    secured.crash_and_restart()

    assert "rule 3: map to app if user is batch*" in channel(secured, "show APPS")
    for user in ("app", "batch1"):
        assert seen_as(secured, log_in(secured, user, channel="APPS")) == ("APPS", "app")
    for user in ("other", None):
        with denied(secured, "rule 5 of channel APPS"):
            log_in(secured, user, channel="APPS")
    channel(secured, "rule remove APPS 5")
    log_in(secured, "other", channel="APPS")


def test_nothing_locks_the_owner_out(secured):
    secured.admin("manager_alter", attributes={"max_connections": "1", "max_links": "2"})
    held = log_in(secured, "app", channel="APPS")
    for words in ("alter DEFAULT require_tls=true user=x", "rule add DEFAULT --block"):
        channel(secured, words)
    channel(secured, "stop DEFAULT")
    assert "stopped" in channel(secured, "list")
    assert run_as_owner(secured, "baton channel delete DEFAULT").returncode == 1
    held.close()


def test_whoever_stops_their_own_channel_gets_the_answer_first(secured):
    grant(secured, "app", "administer")
    client = log_in(secured, "app", channel="APPS")
    assert client.admin("channel_stop", name="APPS")["channel"]["stopped"]
    with refused(2537):
        client.wait_for_close()
