"""Workloads that leave their queue manager: channels, routes, transports and multicast."""

import queue
from contextlib import closing, suppress
from functools import partial

import hosts
from harness import rendezvous
from harness.access import PASSWORD
from harness.broker import BINARY
from harness.client import Client
from harness.sources import subscribe
from network import CLIENTS, host
from soak.accounts import Ledger, any_order
from soak.actors import Connected, Helper
from soak.consumers import Reader
from soak.estate import CERTIFIED_USER, TLS_PORT
from soak.producers import Feeder, RepeatingProducer, UnitProducer, properties_of
from soak.programs import Program, Words
from soak.sites import USER, Site
from soak.stage import Stage

# It never turns to the long interval, which would look like a stall.
RETRY = "short_retries=999999999"
MULTICAST_DAEMON, RENDEZVOUS = "multicast daemon", "Rendezvous connection"
DAEMON_HOST = 1


def channels(stage: Stage) -> None:
    estate = stage.estate
    solo, hub, group = estate.solo, estate.hub, estate.group
    flow = stage.flow("channels, by HUB to GROUP", solo, group)
    hops = (
        (solo, hub, f"'url={estate.hub_url(certified=True)}'", CERTIFIED_USER),
        (hub, group, f"url={group.address} user=HUB password={PASSWORD} compression=true", "HUB"),
    )
    for near, far, login, user in hops:
        name = f"{near.name}.TO.{far.name}"
        far.baton(f"channel create {name} type=receiver partner_user={user}")
        near.baton(f"queue create {name} usage=xmit")
        near.baton(f"channel create {name} type=sender xmit_queue={name} {login} {RETRY}")
        way = f"remote_name=FAR remote_manager={far.name} xmit_queue={name}"
        near.baton(f"queue create FAR type=remote {way}")
    UnitProducer(stage, solo, flow, "FAR")
    Reader(stage, group, Ledger(flow.name, flow), group.queue("FAR"))


def routes(stage: Stage) -> None:
    """A triangle, so there is a spare path."""
    estate = stage.estate
    pair, hub, group = sites = estate.pair, estate.hub, estate.group
    for near, far in ((pair, hub), (hub, group), (group, pair)):
        url = estate.hub_url() if far is hub else far.address
        far.baton(f"route create {near.name}")
        near.baton(f"route create {far.name} 'url={url}' password={PASSWORD} {RETRY}")
    for site in sites:
        site.baton("topic create news global=true dedup_window=0")
    readers = (hub, group)
    for site in readers:
        site.baton("subscription create all news --client-id far")

    def is_joined() -> bool:
        known = {site: site.ask("gateway_list", family="route") for site in sites}
        reaches = [it for route in known[pair] for it in route["reaches"]]
        interested = {it["server"] for it in reaches if it["interests"]}
        states = {route["state"] for its in known.values() for route in its}
        return states == {"running"} and interested == {it.name for it in readers}

    stage.wait("the routes", is_joined)
    flow = stage.flow("global topic", pair, group)
    UnitProducer(stage, pair, flow, "topic://news")
    for site in readers:
        source = partial(subscribe, topic="news", name="all", durable=True)
        Reader(stage, site, Ledger(f"{flow.name}, on {site.name}", flow), source).client_id = "far"

    flow = stage.flow("routed queue of GROUP, got on PAIR", hub, group, pair, batch=5)
    group.queue("ROUTED", global_="true")
    for site in (hub, pair):
        site.baton("queue create ROUTED@GROUP")
    UnitProducer(stage, hub, flow, "ROUTED")
    # What is left without a consumer goes to the back of its owner's queue.
    Reader(stage, pair, Ledger(flow.name, flow, any_order), "ROUTED").waits = True


def transports(stage: Stage) -> None:
    """They deliver at least once, and duplicate ids make that exactly once."""
    solo, hub, group = stage.estate.solo, stage.estate.hub, stage.estate.group
    flow = stage.flow("transports, by HUB to GROUP", solo, group)
    for far in (solo, group):
        far.queue("CARRIED", deduplicates=True)
        login = f"url={far.address} user={USER} password={PASSWORD}"
        hub.baton(f"transport create {far.name} type=amqp {login} {RETRY}")
    hub.queue("CARRIED", deduplicates=True, import_=solo.name, export=group.name)
    RepeatingProducer(stage, solo, flow, "CARRIED")
    Reader(stage, group, Ledger(flow.name, flow), "CARRIED")


def rendezvous_transport(stage: Stage) -> None:
    hub = stage.estate.hub
    daemon = stage.estate.cleanup.enter_context(closing(rendezvous.Daemon()))
    stage.mishaps[RENDEZVOUS] = daemon.hang_up
    settings = f"daemon=tcp:127.0.0.1:{daemon.port} queue_import_dm=persistent {RETRY}"
    hub.baton(f"transport create RV type=tibrv {settings}")
    exported, imported = hub.queue("rv.out", export="RV"), hub.queue("rv.in", import_="RV")
    stage.wait("the Rendezvous transport", lambda: imported in daemon.listening)

    outward = stage.flow("Rendezvous export", hub, RENDEZVOUS, batch=5)
    heard = stage.account(Ledger(outward.name, outward, may_repeat=True))

    def listen() -> None:
        stage.clock.now()
        with suppress(queue.Empty):
            while True:
                heard.consume(outward.number_of(daemon.heard.get_nowait().fields["JMSText"]))

    UnitProducer(stage, hub, outward, exported)
    Helper(stage, f"{outward.name} listener", hub, listen)

    inward = stage.flow("Rendezvous import", hub, RENDEZVOUS, batch=5)

    def publish(numbers: range) -> None:
        # Rendezvous keeps nothing for a client that is away.
        with suppress(OSError):
            for number in numbers:
                daemon.publish(imported, {"JMSText": inward.body(number)})

    Feeder(stage, hub, inward, publish)
    Reader(stage, hub, Ledger(inward.name, inward, may_lose=True), imported)


class MulticastSubscriber(Connected):
    def __init__(self, stage: Stage, site: Site, ledger: Ledger, topic: str) -> None:
        super().__init__(stage, f"{ledger.name} subscriber", site, ledger.flow)
        self.ledger, self.topic = ledger, topic
        self.expects_setbacks = True

    def connect(self) -> Client:
        return Client(hosts.DAEMON_PORT, USER, PASSWORD, host=host(DAEMON_HOST))

    def attach(self) -> None:
        self.receiver = hosts.subscribe(self.client, self.topic)

    def step(self) -> bool:
        clock, receiver = self.stage.clock, self.receiver
        end = clock.now() + 1
        receiver.wait(lambda: clock.now() > end or receiver.has_message(), "a message")
        while receiver.has_message():
            received = receiver.next()
            received.delivery.settle()
            # The ledger judges the gap that a notice of loss tells of.
            if "BATON_LOST" not in properties_of(received.message):
                self.ledger.consume(self.ledger.flow.number_of(received.body))
        return True


def multicast(stage: Stage) -> None:
    estate, hub = stage.estate, stage.estate.hub
    flow = stage.flow("multicast", hub, MULTICAST_DAEMON, size=3000)
    address = f"address={hosts.GROUP}:{hosts.PORT} interface=hub"
    hub.baton(f"channel create FEED type=multicast {address}")
    hub.baton("topic create feed channel=FEED")
    command: Words = [
        *estate.network.launcher(DAEMON_HOST),
        BINARY,
        "multicast-daemon",
        *("--url", f"amqps://{host(CLIENTS)}:{TLS_PORT}"),
        *("--listen", f"{host(DAEMON_HOST)}:{hosts.DAEMON_PORT}"),
    ]
    stage.hire(Program(MULTICAST_DAEMON, command, estate.logs, hub.variables))
    # The first publications precede the subscription.
    flow.disturb()
    UnitProducer(stage, hub, flow, "topic://feed")
    ledger = stage.account(Ledger(flow.name, flow, may_lose=True, may_repeat=True))
    MulticastSubscriber(stage, hub, ledger, "feed")
