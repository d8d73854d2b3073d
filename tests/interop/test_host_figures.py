"""What the server adds to the engine's figures: the host, the stores' writes and the group."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from cryptography import x509
from proton import Message

from harness.access import add_user, log_in
from harness.alerting import configured, fill, webhook
from harness.commands import baton
from harness.errors import refused
from harness.groups import active, start_group
from harness.raw_peer import frame
from harness.rest import Rest
from harness.self_signed import SelfSigned
from harness.waiting import eventually, wait_until


def stores(broker):
    return {it["name"]: it for it in broker.admin("figures")["stores"]}


def writes(broker):
    return {name: sum(it["syncs"]["counts"]) for name, it in stores(broker).items()}


def test_the_host_is_as_the_system_tells(start_broker, tmp_path):
    own = SelfSigned(tmp_path)
    settings = f"[tls]\ncertificate = '{own.certificate}'\nkey = '{own.key}'\n"
    (tmp_path / "baton.toml").write_text(settings)
    broker = start_broker("--config", tmp_path / "baton.toml", dev=False)
    # The owner's listener has no TLS.
    broker.port = int((broker.data / "local.url").read_text().rpartition(":")[2])
    client, process = broker.connect(), Path(f"/proc/{broker.process.pid}")

    def host():
        return client.admin("figures")["figures"]["host"]

    wait_until(lambda: host()["open_files"] == len(os.listdir(process / "fd")), "the count")
    found, disk = host(), shutil.disk_usage(broker.data)
    resident = int((process / "statm").read_text().split()[1]) * resource.getpagesize()
    assert found["resident_bytes"] == pytest.approx(resident, rel=0.3)
    assert resident < found["memory_bytes"]
    ticks = sum(map(int, (process / "stat").read_text().rpartition(") ")[2].split()[11:13]))
    assert found["cpu_ms"] == pytest.approx(ticks * 1000 / os.sysconf("SC_CLK_TCK"), abs=50)
    assert found["max_open_files"] == resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert found["disk_bytes"] == disk.total
    assert found["disk_free_bytes"] == pytest.approx(disk.free, abs=2 << 30)
    certificate = x509.load_pem_x509_certificate(own.certificate.read_bytes())
    expiry = certificate.not_valid_after_utc.timestamp() * 1000
    subject = certificate.subject.rfc4514_string()
    assert found["certificates"] == [{"subject": subject, "expires_at": expiry}]


def test_a_user_without_view_is_not_told_of_the_host(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app", "view queue Q")
    figures = log_in(broker, "app").admin("figures")["figures"]
    assert (figures["host"], figures["stores"]) == (None, [])


def test_a_password_in_an_unreadable_command_is_not_kept(start_broker):
    broker = start_broker("--log-level", "debug")
    reply = broker.connect().admin("user_create", name="app", attributes="password=hunter2")
    assert "hunter2" in reply["refused"]["cause"]
    figures = broker.admin("figures")
    assert [(it["code"], len(it["recent"])) for it in figures["refusals"]] == [(2110, 1)]
    broker.stop()
    assert "hunter2" not in str(figures) + broker.log


def test_each_store_times_its_own_writes_and_the_servers_refusals_count(broker, client, peer):
    broker.admin("store_create", name="own", attributes={})
    broker.create("Q", store="own")
    sender = client.sender("Q")
    sender.send(Message(durable=True))
    before = writes(broker)
    for _ in range(20):
        sender.send(Message(durable=True))
    after = writes(broker)
    assert after["own"] - before["own"] >= 20 > after["$sys.failsafe"] - before["$sys.failsafe"]
    assert stores(broker)["own"]["syncs"]["sum_us"] > 0
    eventually(lambda: stores(broker)["own"]["writing_ms"], 0)

    with refused(2152):
        client.sender("queue://")
    assert client.admin("no_such_command")["refused"]["code"] == 2110
    peer.open()
    peer.write(frame(b"\xff" * 40))

    def counts():
        return {it["code"]: it["count"] for it in broker.admin("figures")["refusals"]}

    eventually(counts, {2110: 2, 2152: 1})


def test_standbys_answer_and_the_active_node_shows_a_write_that_waits(sites):
    nodes = start_group(sites, "G")
    leader = active(nodes)
    standbys = [it for it in nodes if it is not leader]
    rest = Rest(standbys[0])
    figures = rest.call("figures")
    assert (figures["status"]["role"], figures["queues"], figures["stores"]) == ("standby", [], [])
    assert figures["host"]["resident_bytes"] > 0
    assert figures["group"]["node"] == nodes.index(standbys[0]) + 1
    assert rest.call("command", command="log_level", level="debug") == {"log_level": "debug"}
    assert leader.admin("log_level") == "info"
    assert "alerts" in rest.call("command", command="alert_list")
    assert [Rest(it).request("GET", "/readyz").status for it in (leader, standbys[0])] == [200, 503]

    sender, watcher = leader.connect().sender("Q"), leader.connect()

    def journal():
        listed = watcher.admin("figures")["figures"]["stores"]
        return next(it for it in listed if it["name"] == "$sys.failsafe")

    sender.send(Message(durable=True))
    assert sum(journal()["syncs"]["counts"]) > 0
    for each in standbys:
        each.process.send_signal(signal.SIGSTOP)
    sender.start(Message(durable=True))
    sender.client.flush()
    wait_until(lambda: journal()["writing_ms"] >= 50, "the write to be seen waiting")


def test_an_alert_moves_with_the_active_role_and_only_a_real_recovery_is_told(sites, tmp_path):
    def firing(node):
        alerts = Rest(node).call("command", command="alert_list")["alerts"]
        return [it["object"] for it in alerts if it["rule"] == "queue_full"]

    with webhook() as (url, inbox):

        def told():
            while (notice := inbox.next())["rule"] != "queue_full":
                pass
            return notice["state"]

        def await_members(node, count):
            def in_step(member):
                return member["state"] in ("active", "standby") and member["lag"]["ms"] == 0

            def members():
                return node.admin("figures")["group"]["members"]

            eventually(lambda: sum(map(in_step, members())), count)

        options = configured(tmp_path, f"receivers.team.webhook.url = '{url}'")
        nodes = start_group(sites, "G", *options)
        first = active(nodes)
        fill(first, "Q")
        assert told() == "firing"

        await_members(first, 3)
        first.kill()
        second = active([it for it in nodes if it is not first])
        assert told() == "firing"
        [third] = [it for it in nodes if it not in (first, second)]
        assert (firing(second), firing(third)) == (["Q"], [])

        # One that steps down and lives on no longer sees the queue, which is no recovery.
        await_members(second, 2)
        baton(second, "replica", "transfer", str(nodes.index(third) + 1))
        assert told() == "firing"
        eventually(lambda: (firing(second), firing(third)), ([], ["Q"]))
        third.consume("Q")
        assert told() == "resolved"
