"""The corpus's mqclient.ini files and CCDTs. It needs the loopback ports that they name."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.broker import BINARY
from harness.shell import Shell

CORPUS = Path(os.environ["BATON_CORPUS"]) / "ibm-mq"
PORTS = (1401, 1402, 1403, 1414, 1415, 1416)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """One broker, QMGR2, has every port, and none with TLS."""
    home = tmp_path_factory.mktemp("home")
    listen = ",".join(f"127.0.0.1:{port}" for port in PORTS)
    serve = [BINARY, "serve", "--dev", "--name", "QMGR2", "--listen", listen]
    with subprocess.Popen(
        [*serve, "--http", "127.0.0.1:0"], cwd=home, stdout=subprocess.PIPE
    ) as it:
        try:
            assert b"is ready" in it.stdout.readline()
            yield Shell(home)
        finally:
            it.kill()


@pytest.mark.parametrize(
    ("table", "flags", "status", "expected"),
    [
        ("groups", "--qmgr '*QMGroupB'", 0, "QMGR2"),
        ("groups", "--qmgr QM1TLS", 1, "2393"),
        ("groups", "", 1, "it has QM1TLS, QMGroupA, QMGroupB"),
        ("uniform", "--qmgr '*ANY_QM'", 0, "QMGR2"),
        ("uniform", "--qmgr QMGR2", 0, "QMGR2"),
        ("uniform", "--qmgr QMGR3", 1, "localhost:1403: the queue manager there is QMGR2"),
        ("nonstandard-key", "--qmgr QM1", 1, "entries without a queueManager"),
        ("nonstandard-key", "", 1, "2393"),
    ],
)
def test_a_table_leads_where_it_says(shell, table, flags, status, expected):
    path = CORPUS / f"ccdt-{table}.json"
    assert expected in shell.run(f"baton status {flags}", status, MQCCDTURL=path)


@pytest.mark.parametrize("name", ["application", "nonstandard-brackets", "ssl"])
def test_an_ini_file_without_channels_leaves_it_to_the_table(shell, name):
    files = {"MQCLNTCF": CORPUS / f"mqclient-{name}.ini", "MQCCDTURL": CORPUS / "ccdt-uniform.json"}
    assert json.loads(shell.run("baton status --qmgr QMGR2 --json", **files))["name"] == "QMGR2"
