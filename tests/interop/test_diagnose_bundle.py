"""The support archive has what is needed, and no secret."""

import socket
import tarfile
from pathlib import Path

import pytest
from proton import Condition

from harness.broker import BINARY, DEAD_LETTER_QUEUE
from harness.diagnosis import place, report, run
from harness.gateways import Gateway
from harness.waiting import wait_until


def unpacked(path):
    with tarfile.open(path) as archive:
        return {Path(it.name).name: archive.extractfile(it).read().decode() for it in archive}


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_bundle_has_no_secret_and_no_body(start_broker, tmp_path, request, log_format):
    hook = socket.create_server(("127.0.0.1", 0))
    request.addfinalizer(hook.close)
    config, archive = tmp_path / "baton.toml", tmp_path / "support.tar.gz"
    config.write_text(f"""
        # The password was PLANTED-comment.
        log_file = 'baton.log'
        log_format = '{log_format}'
        memory_limit = '32MiB'
        [alerts.receivers.chat]
        rules = ['store_full']
        webhook = {{ url = 'http://127.0.0.1:{hook.getsockname()[1]}/PLANTED-path?PLANTED-key' }}
        [[programs.service]]
        path = '/bin/true'
        environment = {{ DB = 'PLANTED-variable' }}
    """)
    broker = start_broker("--config", config, dev=False)
    broker.admin("user_create", name="app", attributes={"password": "PLANTED-password"})
    service = {"STARTCMD": "/bin/true", "STARTARG": "--key PLANTED-argument"}
    broker.admin("entry_put", entry={"kind": "service", "name": "S", "attributes": service})
    exits = "DEFINE CHANNEL(C) CHLTYPE(SVRCONN) SCYDATA('PLANTED-exit') SENDDATA('PLANTED-exit')"
    assert run(BINARY, "mqsc", *place(broker), input=exits).returncode == 0
    Gateway(broker, "route", "FAR").create(password="PLANTED-route")
    broker.create("ORDERS", trace="body", description="see amqp://u:PLANTED-url@example:1")
    broker.put("ORDERS", ['PLANTED-body "\nPLANTED-second-line'])
    with broker.connect() as client:
        client.receiver("ORDERS").get().reject(Condition("bad", "cannot read PLANTED-quoted"))
    broker.expect(DEAD_LETTER_QUEUE, depth=1)
    wait_until(lambda: "PLANTED-body" in (tmp_path / "baton.log").read_text(), "the trace")

    report(*place(broker), "--config", config, "--bundle", archive)
    parts = unpacked(archive)
    for name, kept in {
        "findings.txt": "dead_letter_backlog",
        "figures.json": "ORDERS",
        "definitions.json": "/bin/true",
        "versions.json": broker.admin("status")["version"],
        "configuration.json": "32MiB",
        "log.txt": "trace: ORDERS",
    }.items():
        assert kept in parts[name]
    for name, text in parts.items():
        assert [it for it in text.splitlines() if "PLANTED" in it or broker.secret in it] == [], (
            name
        )
    assert archive.stat().st_mode & 0o077 == 0
    again = run(BINARY, "diagnose", *place(broker), "--bundle", archive)
    assert ("exists" in again.stderr, unpacked(archive)) == (True, parts)


@pytest.mark.parametrize(
    "text",
    [
        "database = 'postgresql://u:PLANTED@db/a'\npassword = 'PLANTED",
        "database = 'host=db password=PLANTED'",
        "[alerts.receivers]\nchat = 'PLANTED-key'",
        "[alerts.receivers.chat.webhook]\nurl = 'http://127.0.0.1:1'\nheaders = 'PLANTED\"'",
        "[[programs.service]]\npath = '/bin/true'\nenvironment = 'DB=PLANTED'",
    ],
)
def test_a_bundle_of_a_bad_file_has_no_secret(broker, tmp_path, text):
    (config := tmp_path / "baton.toml").write_text(text)
    report(*place(broker), "--config", config, "--bundle", tmp_path / "support.tar.gz")
    parts = unpacked(tmp_path / "support.tar.gz")
    assert "bad_configuration" in parts["findings.txt"]
    assert "PLANTED" not in "".join(parts.values())
    assert "log.txt" in parts["missing.txt"]
