"""Listeners that are defined in the queue manager."""

import socket
import ssl
import subprocess

from harness.broker import BINARY
from harness.client import Client
from harness.daemons import free_ports
from harness.errors import refused
from harness.programs import baton, define, refusal_to, state


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_listener_opens_its_port_with_the_logins_of_the_first(start_broker):
    broker, [port] = start_broker(dev=False), free_ports(1)
    baton(broker, "listener", "create", "L", f"port={port}", "control=qmgr")
    assert not is_open(port)
    assert baton(broker, "listener", "start", "L")["state"]["address"] == f"127.0.0.1:{port}"
    with refused(2035):
        Client(port)
    with Client(port, "admin", broker.secret) as client:
        assert refusal_to(broker, "delete", "listener", "L")[0] == 2042
        baton(broker, "listener", "stop", "L")
        assert not is_open(port)
        assert client.admin("status")["status"]["name"] == "QM1"
    broker.crash_and_restart()
    assert is_open(port)


def test_a_port_that_is_ours_counts_as_running(broker):
    [port] = free_ports(1)
    for name, number in (("OWN", broker.port), ("A", port), ("B", port)):
        define(broker, "listener", name, PORT=number)
        for _ in range(2):
            assert baton(broker, "listener", "start", name)["state"]["running"]
    define(broker, "listener", "A", PORT=broker.port)
    assert refusal_to(broker, "start", "listener", "A")[0] == 2042
    for name in ("OWN", "A"):
        assert "stays open" in baton(broker, "listener", "stop", name)["state"]["problem"]["cause"]
    assert is_open(port)
    broker.admin("entry_stop", kind="listener", name="B")
    assert not is_open(port)


def test_no_listener_opens_dev_beyond_loopback(broker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for code, attributes in [
            (2102, {}),
            (2035, {"IPADDR": "127.0.0.2"}),
            (2046, {"IPADDR": "a name"}),
            (2046, {"PORT": "-1"}),
            (2046, {"TRPTYPE": "LU62"}),
        ]:
            define(broker, "listener", "L", **{"PORT": port} | attributes)
            assert refusal_to(broker, "start", "listener", "L")[0] == code
    define(broker, "listener", "L", PORT=port, IPADDR="0.0.0.0")
    broker.admin("entry_start", kind="listener", name="L")
    assert state(broker, "listener", "L")["address"] == f"127.0.0.1:{port}"


def test_a_listener_has_the_tls_of_the_first(start_broker, tmp_path):
    subprocess.run([BINARY, "cert", "init", "--dir", tmp_path / "tls"], check=True)
    broker, [port] = start_broker("--tls", tmp_path / "tls", dev=False), free_ports(1)
    baton(broker, "listener", "create", "L", f"port={port}")
    baton(broker, "listener", "start", "L")
    context = ssl.create_default_context(cafile=tmp_path / "tls/ca.pem")
    with context.wrap_socket(socket.socket(), server_hostname="localhost") as secure:
        secure.connect(("127.0.0.1", port))
        assert secure.version().startswith("TLS")
