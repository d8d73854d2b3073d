"""Stopping the broker, or one connection."""

import pytest

from harness.broker import TOKEN
from harness.errors import refused
from harness.links import bodies, counted
from harness.waiting import DEADLINE_SECONDS, eventually


@pytest.fixture
def broker(start_broker):
    # Longer than any test waits, so that an exit is never owed to this timeout.
    return start_broker("--stop-timeout", f"{4 * DEADLINE_SECONDS}s")


def begin_work(broker, client):
    broker.put("IN", ["message"])
    transaction = client.transaction()
    client.sender("OUT").send("first result", transaction)
    client.receiver("IN").get(transaction)
    eventually(lambda: [unit["gets"] for unit in units_of(broker, client)], [1])
    return transaction


def connection_of(broker, client):
    [status] = [
        each for each in broker.admin("connection_list") if each["client_id"] == client.name
    ]
    return status


def units_of(broker, client):
    return connection_of(broker, client)["units_of_work"]


def waiting_get(broker):
    client = broker.connect()
    receiver = client.receiver("EMPTY")
    receiver.grant(1)
    # The answer to a later request shows that the broker has seen the credit.
    client.sender("EMPTY")
    return receiver


def assert_backed_out(broker):
    assert counted(broker.consume("IN")) == [("message", 1)]
    assert broker.depth("OUT") == 0


def test_quiesce_wakes_a_waiting_get(broker):
    receiver = waiting_get(broker)
    broker.quiesce()
    with refused(2161):
        receiver.next()
    assert broker.wait_for_exit() == 0


def test_a_unit_of_work_in_flight_may_finish(broker, client):
    transaction = begin_work(broker, client)
    results = client.sender("OUT")
    bystander = waiting_get(broker)
    broker.quiesce()
    with refused(2161):
        bystander.next()

    results.send("second result", transaction)
    transaction.commit()

    assert broker.wait_for_exit() == 0
    broker.start()
    assert broker.depth("IN") == 0
    assert bodies(broker.browse("OUT")) == ["first result", "second result"]


def test_an_idle_token_holder_does_not_delay_quiesce(broker, client):
    broker.create("TOKEN", token="true")
    broker.put("TOKEN", [TOKEN])
    transaction = client.transaction()
    client.sender("TOKEN").send(client.receiver("TOKEN").get(transaction).body, transaction)
    messages = client.receiver("IN")
    messages.grant(1)
    eventually(lambda: [unit["idle"] for unit in units_of(broker, client)], [True])

    broker.stop()

    with refused(2161):
        messages.next()
    broker.start()
    assert bodies(broker.browse("TOKEN")) == [TOKEN]


def test_the_stop_timeout_backs_out_a_unit_that_does_not_finish(start_broker):
    broker = start_broker("--stop-timeout", "1s")
    begin_work(broker, broker.connect())
    broker.restart()
    assert_backed_out(broker)


def test_an_immediate_stop_backs_out(broker, client):
    begin_work(broker, client)

    assert broker.connect().admin("stop", immediate=True) == "done"

    with refused(2162, "amqp:connection:forced"):
        client.wait_for_close()
    assert broker.wait_for_exit() == 0
    broker.start()
    assert_backed_out(broker)


def test_stopping_a_connection_releases_its_messages_at_once(broker, client):
    begin_work(broker, client)
    status = connection_of(broker, client)
    [unit] = status["units_of_work"]
    assert (unit["puts"], sorted(unit["queues"]), unit["idle"]) == (1, ["IN", "OUT"], False)

    broker.admin("connection_stop", id=status["id"])

    # The stopped client has not run since, so the release owes nothing to it.
    assert_backed_out(broker)
    with refused(2202, "amqp:connection:forced"):
        client.wait_for_close()
