"""A channel and a route follow a replicated group when its active node is killed."""

import pytest

from harness.gateways import Gateway, await_interest, channel, route
from harness.groups import active, start_group
from harness.links import bodies
from harness.relay import BACK, OUTWARD
from harness.sites import accept, arrivals
from harness.sources import consumed, subscribe


def subscribe_durably(server, topic):
    return subscribe(server.connect(name="app"), topic, "kept", durable=True)


@pytest.mark.parametrize("dialler", ["group", "lone"])
def test_each_message_arrives_once_and_in_order_either_way(sites, dialler):
    nodes = start_group(sites, "G")
    [lone] = sites.start("L")
    first = active(nodes)
    to_lone, to_nodes = sites.relay(lone), [sites.relay(node) for node in nodes]
    group_url = "amqp://" + ",".join(it.url.removeprefix("amqp://") for it in to_nodes)
    channel(first, lone, url=to_lone.url)
    channel(lone, first, url=group_url)
    route(*((first, lone, to_lone.url) if dialler == "group" else (lone, first, group_url)))
    for server in (first, lone):
        server.admin("topic_create", name="to.*", attributes={"global": "true"})
        subscribe_durably(server, f"to.{server.name}").client.close()
    await_interest(first, lone, "to.L")
    await_interest(lone, first, "to.G")

    def send(group, numbers):
        for near, far in ((group, lone), (lone, group)):
            near.put(f"queue://{far.name}/Q", numbers)
            near.put(f"topic://to.{far.name}", numbers)

    send(first, range(50))
    for server, name in ((first, "G.L"), (lone, "L.G")):
        Gateway(server, "channel", name).expect(sequence=50)
    # Some arrive unconfirmed, and some are lost on the way.
    for lost, numbers in (([BACK], range(50, 100)), ([BACK, OUTWARD], range(100, 150))):
        for wire in (to_lone, *to_nodes):
            wire.lose(*lost)
        send(first, numbers)
        for server in (first, lone):
            server.expect("Q", depth=100)
    first.kill()
    for wire in (to_lone, *to_nodes):
        wire.mend()

    second = active([node for node in nodes if node is not first])
    send(second, range(150, 200))
    for server, other in ((second, lone), (lone, second)):
        assert bodies(arrivals(server, "Q", 200)) == list(range(200))
        Gateway(other, "channel", f"{other.name}.{server.name}").expect(sequence=200, backlog=0)
        Gateway(other, "route", server.name).expect(state="running", backlog=0)
        subscriber = subscribe_durably(server, f"to.{server.name}")
        assert bodies(accept(subscriber, 200)) + consumed(subscriber) == list(range(200))
