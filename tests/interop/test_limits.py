"""The limits on connections, handshakes, links and units of work."""

import resource
import select
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from proton import Message

from harness.access import PASSWORD, add_user, log_in, run_as_owner
from harness.broker import BINARY
from harness.client import Client
from harness.errors import RefusedError, refused
from harness.links import bodies, counted
from harness.operations import prepare_branch
from harness.waiting import DEADLINE_SECONDS, eventually

SASL_HEADER = b"AMQP\x03\x01\x00\x00"
STALLS = {
    "silent": b"",
    "after the header": SASL_HEADER,
    "in a long frame": SASL_HEADER + (16_000).to_bytes(4) + b"\x02\x01\x00\x00" + bytes(15_000),
}


def limit(broker, **attributes):
    broker.admin("manager_alter", attributes={name: str(it) for name, it in attributes.items()})


def is_closed(connection):
    connection.setblocking(False)
    try:
        while connection.recv(1 << 16):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


def open_sockets(broker):
    files = list(Path(f"/proc/{broker.process.pid}/fd").iterdir())
    return sum(path.is_socket() for path in files)


@pytest.mark.parametrize("stall", STALLS)
def test_a_thousand_stalled_handshakes_keep_nobody_out_and_are_bounded(start_broker, stall):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    broker = start_broker("--handshake-timeout", "1h", dev=False)
    broker.create("Q")
    add_user(broker, "app", "send queue Q")
    earlier = log_in(broker, "app")
    before = open_sockets(broker)
    with ExitStack() as stack:
        stalled = []
        for _ in range(1000):
            connection = socket.create_connection(("127.0.0.1", broker.port), DEADLINE_SECONDS)
            stalled.append(stack.enter_context(connection))
            connection.sendall(STALLS[stall])
        log_in(broker, "app").sender("Q").send("new")
        earlier.sender("Q").send("old")
        # The good client has turned one more out, and then left the lobby.
        eventually(lambda: sum(not is_closed(each) for each in stalled), 511)
        eventually(lambda: open_sockets(broker) <= before + 512, True)
    assert bodies(broker.browse("Q")) == ["new", "old"]
    assert broker.log.count("have not logged in") <= 3


def test_so_do_a_thousand_that_stall_in_tls(start_broker, tmp_path):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    subprocess.run([BINARY, "cert", "init"], cwd=tmp_path, check=True, capture_output=True)
    broker = start_broker("--handshake-timeout", "1h", "--tls", tmp_path / "tls")
    with ExitStack() as stack:
        stalled = []
        for _ in range(1000):
            connection = socket.create_connection(("127.0.0.1", broker.port), DEADLINE_SECONDS)
            stalled.append(stack.enter_context(connection))
            connection.sendall(b"\x16\x03\x01\x40\x00" + bytes(15_000))
        url = f"amqps://127.0.0.1:{broker.port}?ca={tmp_path}/tls/ca.pem"
        subprocess.run([BINARY, "put", "Q", "m", "--url", url], check=True, capture_output=True)
        eventually(lambda: sum(not is_closed(each) for each in stalled), 511)


def test_a_handshake_has_a_time_limit(start_broker):
    broker = start_broker("--handshake-timeout", "100ms")
    with socket.create_connection(("127.0.0.1", broker.port), DEADLINE_SECONDS) as connection:
        assert select.select([connection], [], [], DEADLINE_SECONDS)[0]
        eventually(lambda: is_closed(connection), True)
    eventually(lambda: "handshake timeout of 100ms" in broker.log, True)


def test_connections_in_all_and_of_one_user(start_broker):
    broker = start_broker(dev=False)
    for user in ("ann", "bob", "cho"):
        add_user(broker, user)
    limit(broker, max_connections=3, max_connections_per_user=2)
    first, _ = log_in(broker, "ann"), log_in(broker, "ann")
    with refused(2025, "amqp:resource-limit-exceeded") as caught:
        log_in(broker, "ann")
    assert "max_connections_per_user is 2" in caught.value.description
    log_in(broker, "bob")
    with refused(2025) as caught:
        log_in(broker, "cho")
    assert "max_connections is 3" in caught.value.description
    first.close()
    log_in(broker, "ann")


def test_the_owners_listener_is_for_the_administrator_alone(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app")
    port = int((broker.data / "local.url").read_text().rpartition(":")[2])
    with refused(2035):
        Client(port, "app", PASSWORD)
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(Client(port, "admin", broker.secret))
        for _ in range(32):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert run_as_owner(broker, "baton status").returncode == 0
    broker.stop()
    assert not (broker.data / "local.url").exists()


def test_links(broker):
    limit(broker, max_links=2)
    client = broker.connect()
    first, _ = client.sender("Q"), client.receiver("Q")
    with refused(2017):
        client.receiver("Q")
    first.close()
    client.sender("Q")


@pytest.mark.parametrize(
    "attributes", [{"max_unit_messages": 2}, {"max_unit_bytes": 2500}], ids=str
)
def test_a_unit_of_work_that_is_too_large_commits_nothing(broker, client, attributes):
    limit(broker, **attributes)
    sender, body = client.sender("Q"), "x" * 1000
    unit = client.transaction()
    sender.send_all([body] * 2, unit)
    with refused(2024) as caught:
        sender.send(body, unit)
    assert next(iter(attributes)) in caught.value.description
    with refused(2003):
        unit.commit()
    unit = client.transaction()
    sender.send_all([body] * 2, unit)
    unit.commit()
    assert broker.depth("Q") == 2


def test_a_unit_of_work_that_is_too_old_is_backed_out(broker, client):
    broker.put("Q", ["held"])
    idle = broker.connect()
    waiting = idle.transaction()
    unit = client.transaction()
    client.receiver("Q").get(unit)
    client.sender("Q").send("uncommitted", unit)
    limit(broker, max_unit_age="50ms")
    with refused(2024):
        client.wait_for_close()
    assert counted(broker.browse("Q")) == [("held", 1)]
    waiting.commit()


def test_no_user_takes_every_branch(secured):
    client = log_in(secured, "user")
    link = client.sender("$xa")

    def start(number):
        properties = {"operation": "start", "xid": f"2:{number:04x}:"}
        link.send(Message(properties=properties), client.transaction())

    for number in range(2048):
        start(number)
    with pytest.raises(RefusedError, match="its share"):
        start(2048)
    add_user(secured, "other", "send queue Q")
    prepare_branch(log_in(secured, "other"))
