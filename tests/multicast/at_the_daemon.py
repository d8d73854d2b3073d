"""What subscribers of a daemon get, are refused and are told."""

import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from proton import Link, Message, Terminus

from group import Group
from harness.access import PASSWORD, add_user, revoke
from harness.broker import BINARY, REPOSITORY
from harness.errors import refused
from harness.links import Receiver
from harness.waiting import eventually, wait_until
from hosts import DATAGRAMS, GROUP, PORT, Hosts, Site, loss, next_line, subscribe, take
from network import CLIENT_PORT, CLIENTS, NODES, host

NOT_AUTHORIZED = 2035
OPTIONS_ERROR = 2046


def after_notices(subscriber: Receiver) -> object:
    """The body of the first message behind one or more notices."""
    assert loss(subscriber)[0] == -1
    while "BATON_LOST" in ((message := subscriber.next().message).properties or {}):
        pass
    return message.body


def test_wildcards_and_selectors_choose_as_at_the_queue_manager(site: Site) -> None:
    site.admin("topic_create", name="news")
    site.admin("topic_alter", name="prices.>", attributes={"sender_name": "true"})
    site.publish(["too early"])
    site.hosts.daemon(1)
    client = site.hosts.connect(1)
    wishes = [
        ("prices.*", ""),
        ("prices/#", "n > 1 AND JMSPriority = 4"),
        ("prices.eu.>", "JMSDeliveryMode = 'PERSISTENT' AND JMS_TIBCO_SENDER = 'admin'"),
        ("news", "n = 2"),
    ]
    pairs = [(subscribe(client, *wish), subscribe(site.client, *wish)) for wish in wishes]
    for topic in ("prices.eu", "prices.eu.fx", "news"):
        for n in (1, 2):
            site.publish([f"{topic} {n}"], topic, properties={"n": n}, durable=n == 1)
    for (local, direct), count in zip(pairs, (2, 2, 1, 1), strict=True):
        for _ in range(count):
            assert local.next().encoded == direct.next().encoded
    assert [each.drain(0) for pair in pairs for each in pair] == [[]] * 8
    eventually(lambda: site.status()["counts"]["sent"], 5)


def test_each_subscriber_has_its_own_rights_and_loses_them_at_once(site: Site) -> None:
    add_user(site, "ann", "subscribe topic prices.eu")
    other = site.subscriber(1)
    for user, password in (("ann", "wrong"), (None, "")):
        with refused(NOT_AUTHORIZED):
            site.hosts.connect(1, user, password)
    ann = site.hosts.connect(1, "ann")
    with refused(NOT_AUTHORIZED):
        subscribe(ann, "prices.*")
    subscriber = subscribe(ann, "prices.eu")
    site.publish(["allowed"])
    assert take(subscriber, 1) == ["allowed"]
    revoke(site, "ann", "subscribe topic prices.eu")
    with refused(NOT_AUTHORIZED):
        subscriber.wait_for_detach()
    site.admin("user_delete", name="ann")
    with refused(NOT_AUTHORIZED):
        ann.wait_for_close()
    site.publish(["later"])
    assert take(other, 2) == ["allowed", "later"]
    other.close()
    eventually(lambda: site.admin("subscription_list"), {"subscriptions": []})


def test_what_a_daemon_cannot_serve_is_refused(site: Site) -> None:
    def durably(link: Link) -> None:
        link.snd_settle_mode = Link.SND_SETTLED
        link.source.durability = Terminus.DELIVERIES
        link.source.expiry_policy = Terminus.EXPIRE_NEVER

    daemon = site.hosts.daemon(1)
    client = site.hosts.connect(1)
    for attempt, code, words in (
        (lambda: client.receiver("prices.eu"), OPTIONS_ERROR, "NO_ACKNOWLEDGE"),
        (lambda: client.receiver("prices.eu", durably), OPTIONS_ERROR, "no durable"),
        (lambda: client.sender("prices.eu"), OPTIONS_ERROR, "takes no messages"),
        (lambda: subscribe(client, "queue://Q"), OPTIONS_ERROR, "no queues"),
        (lambda: subscribe(client, "prices.eu", "n >"), 2459, "SELECTOR"),
        (lambda: subscribe(client, "missing"), 2085, "no such topic"),
    ):
        with refused(code) as caught:
            attempt()
        assert words in caught.value.description
    daemon.terminate()
    with refused(2009):
        client.wait_for_close()
    assert daemon.wait() == 0
    site.hosts.daemon(2, "--interface", "absent0")
    with refused(2565, about="FEED"):
        subscribe(site.hosts.connect(2), "prices.eu")
    command = [str(BINARY), "multicast-daemon", "--url", "amqp://admin:secret@127.0.0.1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, "without a user" in done.stderr) == (1, True)


def test_a_slow_subscriber_is_told_and_holds_up_no_other(site: Site) -> None:
    quick = site.subscriber(1, "--max-backlog", "512KiB")
    slow = subscribe(site.hosts.connect(1), "prices.eu", credit=0)
    bodies = [str(number).ljust(50_000) for number in range(30)]
    for body in bodies:
        site.publish([body])
        assert take(quick, 1) == [body]
    slow.grant(100)
    assert take(slow, 10) == bodies[:10]
    count, words = loss(slow)
    assert (count, "--max-backlog" in words) == (20, True)
    site.publish(["caught up"])
    assert take(slow, 1) == ["caught up"]


def test_a_message_that_is_too_long_is_reported_in_its_place(site: Site) -> None:
    subscriber, direct = site.subscriber(1), subscribe(site.client, "prices.eu")
    unconcerned = subscribe(site.hosts.connect(1), "prices.us")
    bodies = ["a" * 250_000, "b" * 300_000, "c"]
    site.publish(bodies)
    site.publish(["d"], "prices.us")
    assert take(direct, 3) == bodies
    assert take(subscriber, 1) == bodies[:1]
    count, words = loss(subscriber)
    assert (count, "too long" in words) == (1, True)
    assert take(subscriber, 1) + take(unconcerned, 1) == ["c", "d"]
    eventually(lambda: site.status()["counts"].get("too_long"), 1)
    assert "prices.eu" in str(site.status()["problem"])
    eventually(lambda: site.status()["backlog"], 0)


def test_subscribers_follow_a_channel_that_stops_and_moves(site: Site) -> None:
    subscriber = site.subscriber(1)
    site.baton("channel", "stop", "FEED")
    assert loss(subscriber)[0] == -1
    wait_until(lambda: site.admin("subscription_list")["subscriptions"], "it to subscribe again")
    site.publish(["over TCP"])
    assert take(subscriber, 1) == ["over TCP"]
    site.baton("channel", "alter", "FEED", "address=233.252.0.9:7600")
    site.baton("channel", "start", "FEED")
    eventually(lambda: site.status()["state"], "running")
    site.publish(["by multicast"])
    assert after_notices(subscriber) == "by multicast"
    eventually(lambda: site.status()["counts"].get("sent"), 1)


def test_a_unit_of_work_that_spans_a_stop_or_start_is_reported(site: Site) -> None:
    subscriber = site.subscriber(1)

    def expect_notice() -> str:
        count, words = loss(subscriber)
        assert count == -1
        wait_until(lambda: site.admin("subscription_list")["subscriptions"], "it to be back")
        return words

    for verb in ("stop", "start"):
        unit = site.client.transaction()
        site.publisher.send(Message(address="topic://prices.eu", body="missed"), unit)
        site.baton("channel", verb, "FEED")
        expect_notice()
        site.publish(["before"])
        assert take(subscriber, 1) == ["before"]
        unit.commit()
        assert "unit of work" in expect_notice()
        site.publish(["after"])
        assert take(subscriber, 1) == ["after"]


def test_a_purge_of_the_channels_queue_is_reported(site: Site) -> None:
    site.alter(maxrate="64KiB")
    subscriber = site.subscriber(1)
    site.publish(["x" * 1000] * 1500)
    site.baton("queue", "purge", "$multicast.FEED")
    while "BATON_LOST" not in ((message := subscriber.next().message).properties or {}):
        pass
    assert (message.properties["BATON_LOST"], "purged" in message.body) == (-1, True)


def test_nothing_else_can_take_from_the_channels_queue(site: Site) -> None:
    queue, wrong_type = "$multicast.FEED", 2057
    with refused(wrong_type, about=queue):
        site.client.receiver(queue)
    reply = site.client.admin("queue_alter", name=queue, attributes={"max_depth": "1"})
    assert reply["refused"]["code"] == wrong_type


def test_a_message_that_expires_at_the_daemon_is_dropped(site: Site) -> None:
    site.admin("topic_create", name="news")
    site.hosts.daemon(1)
    for topic in ("prices.eu", "news"):
        client = site.hosts.connect(1)
        quick, slow = subscribe(client, topic), subscribe(client, topic, credit=0)
        site.publish(["brief"], topic, ttl=0.5)
        site.publish(["lasting"], topic, ttl=60)
        assert take(quick, 2) == ["brief", "lasting"]
        # Nothing shows that a message has expired but the clock.
        time.sleep(0.6)
        slow.grant(2)
        assert take(slow, 1) == ["lasting"]


def test_a_subscriber_is_told_when_no_multicast_reaches_its_host(site: Site) -> None:
    site.alter(maxtime="1s")
    site.hosts.network.drop([DATAGRAMS])
    count, words = loss(site.subscriber(1))
    assert (count, "hears nothing of channel FEED" in words) == (-1, True)


def test_subscribers_follow_a_failover(hosts: Hosts) -> None:
    with closing(Group(hosts.directory, hosts.network)) as group:
        group.found()
        address = f"address={GROUP}:{PORT}"
        group.command("channel", "create", "FEED", "type=multicast", address, "interface=eth0")
        group.command("topic", "create", "prices", "channel=FEED")
        hosts.daemon(CLIENTS, url="amqp://" + ",".join(f"{host(n)}:{CLIENT_PORT}" for n in NODES))

        def publish(body: str) -> None:
            with group.connect(group.active(), patience=30) as client:

                def status() -> dict[str, dict[str, int]]:
                    reply = client.admin("gateway_show", family="channel", name="FEED")
                    return dict(*reply.values())

                eventually(lambda: status()["state"], "running")
                client.sender("topic://prices").send(Message(body=body))
                eventually(lambda: status()["counts"].get("sent"), 1)

        clients = [hosts.connect(CLIENTS, "admin", group.password) for _ in range(2)]
        subscribers = [subscribe(client, "prices") for client in clients]
        publish("before")
        assert [take(each, 1) for each in subscribers] == [["before"]] * 2
        group.kill(group.active())
        publish("after")
        assert [after_notices(each) for each in subscribers] == ["after"] * 2


def test_the_jms_client_subscribes_with_no_acknowledge(site: Site) -> None:
    jars = [*REPOSITORY.glob("clients/jms/jakarta/target/baton-jms-*[0-9].jar")]
    if not jars:
        pytest.fail("the JMS client is not built: run scripts/setup")
    class_path = f"{jars[0]}:{REPOSITORY}/examples/java/target/lib/*"
    site.hosts.daemon(1)
    program = Path(__file__).with_name("Subscriber.java")
    java = site.hosts.start(
        1, "java", "-XX:TieredStopAtLevel=1", "-cp", class_path, program, "reader", PASSWORD
    )
    assert "NO_ACKNOWLEDGE" in next_line(java)
    assert next_line(java) == "subscribed"
    for n, body in ((1, "passed over"), (2, "chosen"), (2, "x" * 300_000)):
        site.publish([body], properties={"n": n})
    assert [next_line(java), next_line(java)] == ["chosen", "lost 1"]
    assert java.wait(30) == 0
