"""Qpid JMS and Proton over TLS, with the files of `baton cert init` as they are."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from proton import ConnectionException, Message, SSLDomain
from proton.utils import BlockingConnection

from harness.broker import BINARY
from harness.waiting import DEADLINE_SECONDS


def baton(*words):
    return subprocess.run([BINARY, *words], env={}, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def tls(tmp_path):
    baton("cert", "init", "--dir", tmp_path / "tls")
    return tmp_path / "tls"


@pytest.fixture
def secured(start_broker, tls):
    broker = start_broker("--tls", tls, dev=False)
    for words in [
        "queue create Q",
        "user create app subject=CN=app password=opensesame",
        "grant connect --user app",
        "grant send,receive --queue Q --user app",
    ]:
        as_owner(broker, words)
    return broker


def as_owner(broker, words):
    return baton(*words.split(), "--data", broker.data).decode()


def connect(broker, tls, certificate=None, **options):
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(tls / "ca.pem"))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER_NAME)
    if certificate:
        domain.set_credentials(f"{certificate}.pem", f"{certificate}.key", None)
    url = f"amqps://localhost:{broker.port}"
    return BlockingConnection(url, DEADLINE_SECONDS, ssl_domain=domain, **options)


@pytest.mark.parametrize("mechanism", ["EXTERNAL", "PLAIN"])
def test_proton_logs_in(secured, tls, mechanism):
    login = {"user": "app", "password": "opensesame"}
    login = {"certificate": tls / "app"} if mechanism == "EXTERNAL" else login
    connection = connect(secured, tls, allowed_mechs=mechanism, **login)
    body = "x" * (1 << 20)
    connection.create_sender("Q").send(Message(body, durable=True))
    assert connection.create_receiver("Q").receive().body == body
    connections = json.loads(as_owner(secured, "connection list --json"))
    assert "app" in [each["user"] for each in connections]
    connection.close()


def test_proton_is_told_that_its_certificate_is_revoked(secured, tls):
    baton("cert", "revoke", "app", "--dir", tls)
    secured.restart()
    with pytest.raises(ConnectionException, match="certificate revoked"):
        connect(secured, tls, tls / "app", allowed_mechs="EXTERNAL")


@pytest.mark.parametrize(
    ("mechanism", "protocol"),
    [
        ("EXTERNAL", "TLSv1.3"),
        ("EXTERNAL", "TLSv1.2"),
        ("SCRAM-SHA-256", "TLSv1.3"),
        ("PLAIN", "TLSv1.3"),
    ],
)
def test_qpid_jms_logs_in(secured, tls, run_check, mechanism, protocol):
    options = {
        "amqp.saslMechanisms": mechanism,
        "transport.enabledProtocols": protocol,
        "transport.trustStoreLocation": tls / "truststore.p12",
        "transport.trustStorePassword": "changeit",
    }
    if mechanism == "EXTERNAL":
        options["transport.keyStoreLocation"] = tls / "app.p12"
        options["transport.keyStorePassword"] = "changeit"
    else:
        options |= {"jms.username": "app", "jms.password": "opensesame"}
    query = "&".join(f"{name}={value}" for name, value in options.items())
    url = f"amqps://localhost:{secured.port}?{query}"
    run_check(SimpleNamespace(url=url, dev=True), "sendOverTls")
    assert as_owner(secured, "get Q") == "from Java"
