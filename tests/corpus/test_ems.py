"""Other people's EMS scripts and files, from the directory in BATON_CORPUS."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.broker import BINARY, Broker

CORPUS = Path(os.environ["BATON_CORPUS"]) / "tibco-ems"


@pytest.fixture
def site(tmp_path):
    broker = Broker(tmp_path / "data", tmp_path / "broker.log", dev=False)
    broker.start()
    yield broker
    broker.discard()


def baton(site, *arguments, script=""):
    command = [BINARY, "--data", site.data, *arguments]
    finished = subprocess.run(command, input=script, capture_output=True, text=True, timeout=30)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def names(site, command, **arguments):
    return {each["name"] for each in site.admin(command, **arguments)}


def test_the_scripts_of_a_kubernetes_job(site):
    scripts = [*CORPUS.glob("k8s-job/*/*.ems"), *CORPUS.glob("k8s-job/*/*.bridge")]
    assert len(scripts) == 4
    for script in scripts:
        baton(site, "ems", "-script", script)
    text = "".join(script.read_text() for script in scripts)
    for kind in ("queue", "topic"):
        assert set(re.findall(rf'^create {kind} "?([^\s"]+)', text, re.M)) <= names(
            site, f"{kind}_list"
        )
    assert len(site.admin("entry_list", kind="jndi_name")) == 4
    site.expect("APP.ORDER.PROCESSING.Q.01", prefetch=10, max_bytes=100 << 20)
    for kind in ("CRITICAL", "MINOR"):
        baton(site, "publish", "APP.EVENTS.T.01", kind, "-p", f"EventType={kind}")
    assert [each.body for each in site.browse("APP.INBOUND.Q.01")] == ["CRITICAL"]


def test_the_registration_of_users(site):
    output = baton(site, "ems", "-script", CORPUS / "platform-registration/register.ems")
    assert "placeholder" not in output
    assert "durable gems.logger.example" in output
    for user, may_change in [("example-admin", True), ("example-viewer", False)]:
        with site.connect(user=user, password="placeholder") as client:
            assert "users" in client.admin("user_list")
            assert ("queue" in client.admin("queue_create", name=user)) == may_change


def test_a_queues_file_alone(site):
    path = CORPUS / "wcf/queues.conf"
    baton(site, "import", "ems", path)
    assert set(path.read_text().split()) <= names(site, "queue_list")


def test_a_json_configuration(site):
    report = baton(site, "import", "ems", CORPUS / "dev-docker")
    assert 'name = "DEV"' in report
    assert len(names(site, "entry_list", kind="factory")) == 3
    assert site.admin("manager_show")["authorization"] == "enabled"
    assert site.admin("group_show", name="$admin")["members"] == ["admin"]


@pytest.mark.parametrize("command", ["queues", "topics", "connections full", "durables"])
def test_tables_have_the_headings_of_a_transcript(site, command):
    transcript = (CORPUS / "datadog-transcript/show_all.txt").read_text()
    theirs = transcript.split(f"Command: show {command}\n")[1].splitlines()
    ours = baton(site, "ems", script=f"show {command}").splitlines()[1:]
    if command in ("queues", "topics"):
        assert ours[:2] == theirs[:2]
    assert ours[0].split() == theirs[0].split()
