"""The programs in examples/, through faults and mistakes. Other files test the token workers."""

import signal
import socket
import subprocess
import sys

import pytest
from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.examples import EXAMPLES, built, program
from harness.links import bodies
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

REPLY_SERVER = [sys.executable, EXAMPLES / "python/reply_server.py"]
REQUEST = [sys.executable, EXAMPLES / "python/request.py"]
PUBLISH = [program("node"), EXAMPLES / "node/publish.js"]
SUBSCRIBE = [program("node"), EXAMPLES / "node/subscribe.js"]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS)


def output_of(*command):
    finished = run(*command)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def error_of(*command):
    finished = run(*command)
    assert finished.returncode == 1, finished.stderr
    return finished.stderr


def interrupt(process):
    """Returns what the process printed."""
    process.send_signal(signal.SIGINT)
    printed, _ = process.communicate(timeout=DEADLINE_SECONDS)
    assert process.returncode == 0
    return printed


@pytest.fixture
def start(broker):
    """Starts a program that runs until it is stopped, which is before the broker goes."""
    started = []
    # A background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def start_program(*command):
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start_program
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture(scope="session")
def orders():
    """The Go example."""
    return built("go")


@pytest.fixture(scope="session")
def ordered_worker(java):
    return [*java, "-jar", built("jms")]


@pytest.fixture(scope="session")
def spring_orders(java):
    return [*java, "-jar", built("spring")]


def test_go_sends_once_and_acknowledges_or_rejects(broker, start, orders):
    broker.create("ORDERS", dedup_window="10m")
    anvils = '{"item": "anvil", "quantity": 2}'
    for order_id, body in [("1", anvils), ("1", anvils), ("2", "not JSON"), ("3", anvils)]:
        output_of(orders, "send", broker.url, "ORDERS", order_id, body)
    broker.crash_and_restart()

    receiver = start(orders, "receive", broker.url, "ORDERS")
    broker.expect("ORDERS", depth=0, dequeued=2, dead_lettered=1)
    assert interrupt(receiver) == "shipping 2 x anvil\n" * 2
    [dead] = broker.browse(DEAD_LETTER_QUEUE)
    assert dead.body == b"not JSON"
    assert "invalid character" in dead.message.properties["BATON_DLQ_DETAIL"]


def test_go_reports_a_refused_send(broker, orders):
    broker.create("ORDERS", put="disabled")
    assert "2051" in error_of(orders, "send", broker.url, "ORDERS", "1", "{}")


def test_node_subscription_selects_and_outlasts_its_subscriber(broker, start):
    def subscriptions():
        listed = broker.admin("subscription_list")
        return [(each["name"], each["consumers"], each["depth"]) for each in listed]

    subscribe = [*SUBSCRIBE, broker.url, "dear", "prices.>", "price > 100"]
    subscriber = start(*subscribe)
    eventually(subscriptions, [("dear", 1, 0)])
    for topic, price in [("prices.gold", "2400"), ("prices.tin", "31.5"), ("rates.yen", "150")]:
        output_of(*PUBLISH, broker.url, topic, price)
    eventually(subscriptions, [("dear", 1, 0)])
    assert interrupt(subscriber) == "prices.gold 2400\n"

    output_of(*PUBLISH, broker.url, "prices.platinum", "980.5")
    broker.crash_and_restart()
    assert subscriptions() == [("dear", 0, 1)]
    subscriber = start(*subscribe)
    eventually(subscriptions, [("dear", 1, 0)])
    assert interrupt(subscriber) == "prices.platinum 980.5\n"


def test_node_reports_a_bad_selector(broker):
    assert "2459" in error_of(*SUBSCRIBE, broker.url, "dear", "prices.>", "price >")


def test_node_logs_in_with_the_url(start_broker):
    broker = start_broker(dev=False)
    broker.admin("topic_create", name="prices.>")
    url = broker.url.replace("//", f"//admin:{broker.secret}@")
    output_of(*PUBLISH, url, "prices.gold", "2400")
    assert "2085" in error_of(*PUBLISH, url, "rates.yen", "150")


def test_node_reports_that_nobody_listens():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"amqp://127.0.0.1:{unused.getsockname()[1]}"
        assert "ECONNREFUSED" in error_of(*PUBLISH, url, "prices.gold", "2400")


def test_python_requests_are_answered(broker, start):
    broker.put("SHOUT", [Message(body="no reply address")])
    server = start(*REPLY_SERVER, broker.url, "SHOUT")
    assert output_of(*REQUEST, broker.url, "SHOUT", "hello", "world") == "HELLO\nWORLD\n"
    broker.expect("SHOUT", depth=0, dequeued=2, dead_lettered=1)
    interrupt(server)


def test_python_request_expires_without_a_server(broker):
    assert "no reply" in error_of(*REQUEST, broker.url, "SHOUT", "hello", "--wait", "1")
    broker.expect("SHOUT", depth=0, expired=1)


def test_java_workers_keep_order_through_kills(broker, start, ordered_worker):
    numbers = [str(number) for number in range(3000)]
    broker.create("IN", order="strict")
    broker.create("OUT")
    workers = [start(*ordered_worker, broker.url, "IN", "OUT") for _ in range(3)]
    broker.expect("IN", input_handles=3)
    with broker.connect() as client:
        transaction = client.transaction()
        client.sender("IN").send_all(numbers, transaction)
        transaction.commit()

    wait_until(lambda: broker.depth("OUT") >= 100, "100 results")
    workers[0].kill()
    broker.crash_and_restart()
    assert broker.depth("IN") > 0, "the kills came too late"
    # A busy machine may need more than one deadline for them all.
    for count in range(500, len(numbers), 500):
        wait_until(lambda count=count: broker.depth("OUT") >= count, f"{count} results")
    broker.expect("IN", depth=0)

    results = broker.browse("OUT")
    assert bodies(results) == numbers
    properties = [each.message.properties for each in results]
    assert {each["worker"] for each in properties} == {worker.pid for worker in workers}
    fences = [each["fence"] for each in properties]
    assert fences == sorted(set(fences))
    assert [worker.poll() for worker in workers[1:]] == [None, None]


def test_spring_ships_in_order_and_sets_a_poison_message_aside(broker, start, spring_orders):
    broker.create("ORDERS", order="strict", backout_threshold=3, on_poison="dead_letter")
    broker.create("SHIPPED")
    wanted = [f"order {number}" for number in range(40)]
    start(*spring_orders, broker.url, *wanted[:20], "unicorn", *wanted[20:])

    broker.expect("SHIPPED", depth=len(wanted))
    assert bodies(broker.browse("SHIPPED")) == [f"shipped {order}" for order in wanted]
    assert bodies(broker.browse(DEAD_LETTER_QUEUE)) == ["unicorn"]
    broker.expect("ORDERS", depth=0, input_handles=3)
