"""Outside --dev, every connection authenticates."""

import stat

import pytest

from harness.errors import RefusedError, refused
from harness.links import bodies


@pytest.fixture
def secured(start_broker):
    return start_broker(dev=False)


@pytest.mark.parametrize(
    "credentials",
    [{"user": None}, {"password": "wrong"}, {"user": "nobody"}],
    ids=["anonymous", "wrong password", "unknown user"],
)
def test_strangers_are_refused(secured, credentials):
    with pytest.raises(RefusedError, match="amqp:unauthorized-access"):
        secured.connect(**credentials)
    assert secured.admin("status")["connections"] == 1


def test_skipping_sasl_is_refused(secured):
    with pytest.raises(RefusedError):
        secured.connect(user=None, sasl=False)
    assert secured.admin("status")["connections"] == 1


def test_only_the_owner_can_read_the_secret(secured):
    assert stat.S_IMODE((secured.data / "admin.secret").stat().st_mode) == 0o600
    assert len(secured.secret) >= 16
    assert secured.secret not in secured.log


def test_the_secret_outlasts_a_restart(secured):
    secret = secured.secret
    secured.restart()
    [connection] = secured.connect(password=secret).admin("connection_list")["connections"]
    assert connection["user"] == "admin"


def test_queues_are_not_created_on_first_use(secured):
    client = secured.connect()
    with refused(2085, "amqp:not-found", about="Q"):
        client.sender("Q")
    secured.create("Q")
    client.sender("Q").send("message")
    assert bodies(secured.browse("Q")) == ["message"]


@pytest.mark.parametrize(
    "credentials",
    [{}, {"sasl": False}, {"user": "anyone", "password": "anything"}],
    ids=["anonymous", "no SASL", "any password"],
)
def test_dev_admits_everyone(broker, credentials):
    assert broker.connect(**credentials).admin("status")["status"]["role"] == "active"
