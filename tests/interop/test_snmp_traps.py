"""Traps and informs, against Net-SNMP's `snmptrapd`."""

import re
import shutil
import socket
import subprocess

import pytest

from harness.alerting import configured, fill, free_port, receivers
from harness.broker import BINARY
from harness.snmp import BY_OUR_MIB, ENGINE_ID, PASSWORDS, SECRETS, isolated
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until


@pytest.fixture
def trap_daemon(tmp_path):
    """Yields its address, and a function that gives the traps so far."""
    address, log = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}", tmp_path / "traps.log"
    keys = f"SHA-256 {SECRETS['auth']} AES {SECRETS['privacy']}"
    (tmp_path / "snmptrapd.conf").write_text(
        f"authCommunity log {SECRETS['community']}\n"
        f"createUser -e 0x{ENGINE_ID} trapper {keys}\nauthUser log trapper priv\n"
        f"createUser informer {keys}\nauthUser log informer priv\n"
    )
    program = shutil.which("snmptrapd") or "/usr/sbin/snmptrapd"
    command = [program, "-f", "-n", "-X", "-C", "-c", tmp_path / "snmptrapd.conf", "-Lf", log]
    command += [*BY_OUR_MIB, "-Os", "-F", r"trap %P\t%v\n", f"udp:{address}"]
    with subprocess.Popen(command, env=isolated(tmp_path)) as daemon:
        try:
            wait_until(lambda: log.exists() and "NET-SNMP version" in log.read_text(), "snmptrapd")
            yield address, lambda: re.findall(r"^trap (.*)\n", log.read_text(), re.MULTILINE)
        finally:
            daemon.kill()


def test_snmptrapd_takes_traps_and_informs_also_after_a_restart(
    start_broker, tmp_path, trap_daemon
):
    address, traps = trap_daemon
    with socket.socket(type=socket.SOCK_DGRAM) as mute:
        mute.bind(("127.0.0.1", 0))
        settings = f"""
            [alerts.receivers]
            v2c.trap = {{ address = "{address}", community_file = "community" }}
            v3.trap = {{ address = "{address}", user = {{ name = "trapper", {PASSWORDS} }} }}
            [alerts.receivers.confirmed]
            trap.address = "{address}"
            trap.user = {{ name = "informer", {PASSWORDS} }}
            trap.inform = true
            [alerts.receivers.mute]
            timeout = "100ms"
            trap.address = "127.0.0.1:{mute.getsockname()[1]}"
            trap.community_file = "community"
            trap.inform = true
            [snmp]
            engine_id = "{ENGINE_ID}"
        """
        broker = start_broker(*configured(tmp_path, settings, **SECRETS))
        fill(broker, "Q")
        eventually(lambda: len(traps()), 3)
        eventually(lambda: receivers(broker)["confirmed"]["sent"], 1)
        eventually(lambda: receivers(broker)["mute"]["problem"], "no answer in 100 ms")
        broker.crash_and_restart()
        eventually(lambda: len(traps()), 6)
        broker.consume("Q")
        eventually(lambda: len(traps()), 9)

    senders = ["TRAP2, SNMP v2c", "TRAP2, SNMP v3, user trapper", "INFORM, SNMP v3, user informer"]
    for sender in senders:
        its = [trap for trap in traps() if trap.startswith(sender)]
        kinds = [re.search(r"OID: batonAlerts(\w+)", trap)[1] for trap in its]
        assert kinds == ["Firing", "Firing", "Resolved"], traps()
        assert its[0].split("\t")[3:9] == [
            "batonNoticeManager.0 = STRING: QM1",
            "batonNoticeRule.0 = STRING: queue_full",
            "batonNoticeSeverity.0 = INTEGER: critical(3)",
            "batonNoticeCount.0 = Gauge32: 1",
            "batonNoticeObject.0 = STRING: Q",
            "batonNoticeSummary.0 = STRING: Q is 100% full, at 2 of 2 messages; it has 0 consumers",
        ]


def test_diagnose_finds_a_v3_trap_without_an_engine_id(broker, tmp_path):
    trap = f'address = "127.0.0.1:{free_port(socket.SOCK_DGRAM)}"'
    settings = f'receivers.noc.trap = {{ {trap}, user = {{ name = "u", {PASSWORDS} }} }}'
    options = ["--url", broker.url, "--interval", "100ms"]
    command = [BINARY, "diagnose", *options, *configured(tmp_path, settings, **SECRETS)]
    found = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
    assert "alerts.receivers.noc: SNMP v3 needs snmp.engine_id" in found.stdout
