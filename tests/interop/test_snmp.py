"""The agent against Net-SNMP's tools, which name every object by our MIB."""

import random
import re
import socket
import subprocess

import pytest

from harness.alerting import configured
from harness.broker import Broker
from harness.commands import baton
from harness.snmp import BY_OUR_MIB, ENGINE_ID, MIB, PASSWORDS, SECRETS, isolated
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

V2C = ["-v2c", "-c", SECRETS["community"]]
LONG_NAMES = ["L" * 60 + ending for ending in "12"]


def v3(user="ops", level="authPriv", auth="SHA-256", privacy="AES", password=SECRETS["auth"]):
    secrets = ["-a", auth, "-A", password, "-x", privacy, "-X", SECRETS["privacy"]]
    return ["-v3", "-u", user, "-l", level, *secrets]


class Agent:
    def __init__(self, broker):
        self.broker = broker
        said = wait_until(lambda: re.search(r"SNMP agent is at (udp:\S+)", broker.log), "the agent")
        self.address = said[1]

    def ask(self, tool, options, *objects):
        command = [tool, *BY_OUR_MIB, "-Os", "-r0", "-t10", *options, self.address, *objects]
        settings = {"env": isolated(self.broker.data.parent), "timeout": DEADLINE_SECONDS}
        return subprocess.run(command, capture_output=True, text=True, **settings)

    def walk(self, options, subtree="baton", tool="snmpwalk"):
        walked = self.ask(tool, options, subtree)
        assert walked.returncode == 0, walked.stderr
        return dict(line.split(" = ", 1) for line in walked.stdout.splitlines())


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    settings = f"""
        [snmp]
        listen = "127.0.0.1:0"
        community_file = "community"
        engine_id = "{ENGINE_ID}"
        users = [
            {{ name = "ops", {PASSWORDS} }},
            {{ name = "old", auth = "sha1", {PASSWORDS} }},
            {{ name = "strong", auth = "sha512", privacy = "aes256", {PASSWORDS} }},
        ]
    """
    broker = Broker(folder / "data", folder / "log", configured(folder, settings, **SECRETS))
    try:
        broker.start()
        broker.put("ORDERS", ["gone"])
        broker.consume("ORDERS")
        broker.alter("ORDERS", max_depth=3)
        broker.put("ORDERS", ["a", "b", "c"])
        for name in LONG_NAMES:
            broker.create(name)
        baton(broker, "channel", "create", "APPS")
        baton(broker, "channel", "stop", "APPS")
        baton(broker, "route", "create", "FAR")
        eventually(lambda: len(broker.admin("alert_list")["alerts"]), 2)
        yield Agent(broker)
    finally:
        broker.discard()


@pytest.mark.parametrize(
    ("tool", "credentials"),
    [
        ("snmpwalk", V2C),
        ("snmpwalk", v3()),
        ("snmpbulkwalk", v3("old", auth="SHA")),
        ("snmpbulkwalk", v3("strong", auth="SHA-512", privacy="AES-256")),
    ],
)
def test_a_walk_finds_every_object_of_the_mib(agent, tool, credentials):
    found = agent.walk(credentials, tool=tool)
    readable = re.findall(r"(\w+) OBJECT-TYPE\n(?:.*\n){1,2}.*read-only", MIB.read_text())
    assert {name.split(".")[0] for name in found} == set(readable)
    assert not [value for value in found.values() if "Wrong Type" in value]
    expected = {
        "batonManagerName.0": "STRING: QM1",
        "batonManagerRole.0": "INTEGER: active(1)",
        "batonManagerMessages.0": "Gauge32: 3",
        "batonManagerAlerts.0": "Gauge32: 2",
        'batonQueueDepth."ORDERS"': "Gauge32: 3",
        'batonQueuePuts."ORDERS"': "Counter64: 4",
        'batonQueueGets."ORDERS"': "Counter64: 1",
        'batonChannelState.client."APPS"': "INTEGER: stopped(5)",
        'batonChannelState.route."FAR"': "INTEGER: inactive(1)",
        'batonStoreState."$sys.failsafe"': "INTEGER: ready(1)",
        'batonAlertSeverity."queue_full"."ORDERS"': "INTEGER: critical(3)",
        'batonAlertSilenced."channel_stopped"."APPS"': "INTEGER: false(2)",
    }
    assert {name: found.get(name) for name in expected} == expected
    assert {f"STRING: {name}" for name in LONG_NAMES} <= set(found.values())


def test_a_get_finds_a_queue_by_its_name(agent):
    objects = ['batonQueueMaxDepth."ORDERS"', "1.3.6.1.2.1.1.5.0", 'batonQueueDepth."ABSENT"']
    depth, name, absent = agent.ask("snmpget", [*V2C, "-Oqv"], *objects).stdout.splitlines()
    assert (depth, name) == ("3", '"QM1"')
    assert absent.startswith("No Such Instance")


@pytest.mark.parametrize(
    ("credentials", "refusal"),
    [
        (["-v2c", "-c", "public", "-t0.2"], "Timeout"),
        (v3(level="noAuthNoPriv"), "authorizationError"),
        (v3(level="authNoPriv"), "authorizationError"),
        (v3(password="another-password"), "Authentication failure"),
        (v3(user="nobody"), "Unknown user name"),
    ],
)
def test_nothing_is_told_without_the_secrets(agent, credentials, refusal):
    asked = agent.ask("snmpget", credentials, "batonManagerName.0")
    assert "QM1" not in asked.stdout
    assert refusal in asked.stderr


def test_nothing_can_be_set_and_no_secret_is_logged(agent):
    asked = agent.ask("snmpset", [*V2C, "-Ir"], "batonManagerName.0", "s", "OTHER")
    assert "authorizationError" in asked.stderr
    assert not [secret for secret in SECRETS.values() if secret in agent.broker.log]


def field(tag, content):
    return bytes([tag, 0x82]) + len(content).to_bytes(2, "big") + content


def bulk_request(names, repetitions):
    bindings = field(0x30, b"\x30\x06\x06\x02\x2b\x06\x05\x00" * names)
    request = field(0xA5, b"\x02\x01\x01\x02\x01\x00" + field(2, repetitions) + bindings)
    return field(0x30, b"\x02\x01\x01" + field(4, SECRETS["community"].encode()) + request)


def test_damaged_and_greedy_requests_leave_the_agent_answering(agent):
    v3_discovery = bytes.fromhex(
        "303e020103301102042a1b3c4d020300ffe30401040201030410300e0400020100020100040004000400"
        "301404000400a00e0204010203040201000201003000"
    )
    address, chance = ("127.0.0.1", int(agent.address.rsplit(":", 1)[1])), random.Random(1)
    with (
        socket.socket(type=socket.SOCK_DGRAM) as careless,
        socket.socket(type=socket.SOCK_DGRAM) as greedy,
    ):
        greedy.settimeout(DEADLINE_SECONDS)
        for _ in range(25):
            # Few enough to fit the agent's socket, which would otherwise drop the good one.
            for _ in range(20):
                packet = bytearray(chance.choice([bulk_request(2, b"\x02"), v3_discovery]))
                packet[chance.randrange(len(packet))] = chance.choice([0, 1, 0x7F, 0x84, 0xFF])
                careless.sendto(packet, address)
            greedy.sendto(bulk_request(100, b"\x7f\xff\xff\xff"), address)
            answer = greedy.recv(65536)
            assert b"Baton " in answer
            assert len(answer) <= 1472
    assert "panicked" not in agent.broker.log


def test_a_setting_moves_the_tree(start_broker, tmp_path):
    root = ".1.3.6.1.4.1.8072.9999.9999.7"
    settings = f'[snmp]\nlisten = "127.0.0.1:0"\ncommunity_file = "community"\nroot = "{root}"'
    moved = Agent(start_broker(*configured(tmp_path, settings, **SECRETS)))
    assert moved.walk([*V2C, "-On"], f"{root}.1.1.1") == {f"{root}.1.1.1.0": 'STRING: "QM1"'}
