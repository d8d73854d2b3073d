"""`baton diagnose` tells a broken network from a far end that is down."""

from harness.commands import baton
from harness.diagnosis import IMPATIENT, evidence, findings, mend, named, only, report
from harness.gateways import Gateway, channel, remote_queue, route
from harness.groups import active, start_group
from harness.relay import BACK, OUTWARD
from harness.waiting import eventually, wait_until


def test_its_own_connection_tells_a_break_from_a_queue_manager_that_is_down(sites):
    [broker] = sites.start("A", dev=False)
    relay = sites.relay(broker)
    relay.cut()
    assert named(report("--url", relay.url)["findings"]) == [("network_break", relay.url[7:])]
    broker.kill()
    assert named(report("--url", broker.url)["findings"]) == [("manager_down", broker.url[7:])]
    assert [each["kind"] for each in findings(broker)] == ["manager_down"]


def test_a_channel_that_fails_is_cut_off_or_has_no_far_end(sites):
    near, far = sites.start("AB")
    relay = sites.relay(far)
    sender, receiver = channel(near, far, url=relay.url)
    sender.expect(state="running")
    assert findings(near) == []
    relay.cut()
    only(near, "network_break", "A.B")
    sender.alter(url=far.url, short_retries=0, long_retries=0)
    sender.ask("start")
    sender.expect(state="running")

    receiver.ask("delete")
    sender.expect(state="stopped")
    sender.ask("start")
    sender.expect(state="stopped", code=2540)
    remote_queue(near, "ORDERS", "B")
    near.put("ORDERS", ["anvil"])
    finding = only(near, "failed_channel", "A.B")
    assert "backlog of 1 message" in evidence(finding)
    far.create("ORDERS")
    mend(finding, step=0)
    mend(finding, step=1)
    far.expect("ORDERS", depth=1)
    eventually(lambda: findings(near), [])

    sender.ask("stop")
    mend(only(near, "failed_channel", "A.B"))
    sender.expect(state="running")


def test_a_route_tells_silence_from_a_far_end_that_is_down(sites):
    near, far = sites.start("AB")
    relay = sites.relay(far)
    route(near, far, relay.url, heartbeat="500ms")
    relay.lose(OUTWARD, BACK)
    only(near, "network_break", "B")
    far.kill()
    Gateway(near, "route", "B").alter(url=far.url)
    finding = only(near, "manager_down", "B")
    far.start()
    mend(finding)
    eventually(lambda: findings(near), [])


def test_the_end_that_is_dialled_tells_of_its_backlog(sites):
    near, far = sites.start("AB")
    dialling, dialled = route(near, far)
    remote_queue(far, "ORDERS", "A")
    dialling.ask("stop")
    dialled.expect(state="inactive")
    assert findings(far, *IMPATIENT) == []
    far.put("ORDERS", ["anvil"])
    finding = only(far, "failed_channel", "A", *IMPATIENT)
    assert "backlog of 1 message" in evidence(finding)
    assert "inactive" in mend(finding)


def test_a_group_that_loses_a_node_and_then_its_majority(sites):
    nodes = start_group(sites, "G")
    leader = active(nodes)
    first, second = (node for node in nodes if node is not leader)
    every = ",".join(node.url[7:] for node in nodes)

    def seen():
        return set(named(report("--url", f"amqp://{every}")["findings"]))

    standby = baton(first, "diagnose", "--interval", "50ms", status=1)
    assert "is a standby" in standby.stdout
    first.kill()
    lost = {("manager_down", first.url[7:]), ("unwell_replica", f"node {nodes.index(first) + 1}")}
    wait_until(lambda: lost <= seen(), "the lost node")
    second.kill()
    wait_until(lambda: ("manager_down", "G") in seen(), "the lost majority")
