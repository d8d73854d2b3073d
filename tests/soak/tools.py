"""Workloads whose clients are not Proton: the JMS client and bridge, the command line, REST."""

import json
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPSConnection
from pathlib import Path

from harness.access import PASSWORD
from harness.broker import REPOSITORY
from harness.rest import JSON, basic
from soak.accounts import Ledger
from soak.actors import Helper
from soak.consumers import Reader
from soak.estate import HTTP_PORT, Estate
from soak.producers import Feeder, RepeatingProducer, UnitProducer
from soak.programs import Program, SetbackError, output_of, run
from soak.queues import JMS_WORKERS
from soak.sites import LOOPBACK, PATIENCE_SECONDS, USER, Site
from soak.stage import Stage

# The client with all that it needs. The `run` script builds it.
JAR = REPOSITORY / "clients/jms/jakarta/target/baton-jms-bridge.jar"
JAVA = ("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx64m")
JMS_BRIDGE = "JMS bridge"
NO_MESSAGE = "2033"


def jms_workers(stage: Stage, *sites: Site) -> None:
    estate, urls = stage.estate, []
    for site in sites:
        flow = stage.flow("JMS client", site, JMS_WORKERS, batch=5)
        UnitProducer(stage, site, flow, site.queue("JMS"))
        Reader(stage, site, Ledger(flow.name, flow), site.queue("JMS.OUT"))
        urls.append(site.url() + (f"?ca={estate.tls}/ca.pem" if site is estate.hub else ""))
    classes, source = estate.directory / "classes", Path(__file__).with_name("Workers.java")
    output_of(run(stage.clock, ["javac", "-cp", JAR, "-d", classes, source]))
    command = [*JAVA, "-cp", f"{JAR}:{classes}", "Workers", *urls]
    stage.hire(Program(JMS_WORKERS, command, estate.logs))


def jms_bridge(stage: Stage) -> None:
    """The other provider is plain Qpid JMS, on HUB."""
    estate, hub, group = stage.estate, stage.estate.hub, stage.estate.group
    flow = stage.flow("JMS bridge to GROUP", hub, group, JMS_BRIDGE, batch=5)
    queue = hub.queue("LEGACY")
    settings = {
        "name": "soak",
        "baton.url": group.url(),
        "provider.jars": JAR,
        "provider.jndi.java.naming.factory.initial": (
            "org.apache.qpid.jms.jndi.JmsInitialContextFactory"
        ),
        "provider.jndi.java.naming.provider.url": (
            f"amqp://{LOOPBACK}:{hub.instances[0].port}?jms.prefetchPolicy.all=0"
        ),
        "provider.user": USER,
        "provider.password": PASSWORD,
        "import.legacy.from": f"queue:{queue}",
    }
    path = estate.directory / "bridge.properties"
    path.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    stage.hire(Program(JMS_BRIDGE, [*JAVA, "-jar", JAR, path], estate.logs))
    UnitProducer(stage, hub, flow, queue)
    Reader(stage, group, Ledger(flow.name, flow), group.queue(queue, deduplicates=True))


def bulk(stage: Stage, site: Site) -> None:
    """Most of the run's messages, so that a leak of a few bytes for each one shows."""
    flow = stage.flow("bulk, by put and get", site, batch=3000, size=500, lead=5)
    queue = site.queue("BULK", deduplicates=True)
    ledger = stage.account(Ledger(flow.name, flow, may_repeat=True))

    def put(numbers: range) -> None:
        lines = "".join(f"{flow.body(it)}\n" for it in numbers)
        site.baton(f"put {queue} --lines --dedup-id {numbers[0]}", lines)

    def get() -> None:
        done = site.attempt(f"get {queue} --all")
        for line in done.stdout.splitlines():
            ledger.consume(flow.number_of(line))
        if NO_MESSAGE not in done.stderr:
            output_of(done)

    Feeder(stage, site, flow, put)
    Helper(stage, f"{flow.name} getter", site, get)


def unload_and_load(stage: Stage) -> None:
    """A file is loaded until that is confirmed, and duplicate ids drop any repeat."""
    hub, group = stage.estate.hub, stage.estate.group
    flow = stage.flow("unload, and load on GROUP", hub, group, batch=5)
    queue, file = hub.queue("FILED", deduplicates=True), stage.estate.directory / "unloaded"

    def carry() -> None:
        if not file.exists():
            form = helper.chance.choice(["qload", "jsonl"])
            hub.baton(f"unload {queue} --consume --format {form} --file {file}")
        if file.stat().st_size:
            group.baton(f"load {queue} --file {file}")
        file.unlink()

    RepeatingProducer(stage, hub, flow, queue)
    helper = Helper(stage, f"{flow.name} carrier", group, carry)
    helper.seconds = 5
    Reader(stage, group, Ledger(flow.name, flow), group.queue(queue, deduplicates=True))


class Https:
    """One connection to HUB's HTTP listener."""

    def __init__(self, connection: HTTPSConnection, login: dict[str, str]) -> None:
        self.connection, self.login = connection, login

    def request(self, method: str, path: str, content: object = None) -> str:
        headers = self.login | {"ibm-mq-rest-csrf-token": "soak"} | (JSON if content else {})
        self.connection.request(method, path, json.dumps(content) if content else None, headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        if response.status >= 300:
            raise SetbackError(f"{method} {path} gave {response.status}: {text[:300]}")
        return text


@cache
def trusting(authority: Path) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=authority)


@contextmanager
def https(estate: Estate, user: str = USER, password: str = PASSWORD) -> Iterator[Https]:
    tls = trusting(estate.tls / "ca.pem")
    connection = HTTPSConnection(LOOPBACK, HTTP_PORT, timeout=PATIENCE_SECONDS, context=tls)
    with closing(connection):
        yield Https(connection, basic(user, password))


def rest(stage: Stage) -> None:
    estate, hub = stage.estate, stage.estate.hub
    flow = stage.flow("REST", hub, batch=5)
    path = f"/api/v1/queues/{hub.queue('REST', deduplicates=True)}/messages"
    # HTTP has no acknowledgement.
    ledger = stage.account(Ledger(flow.name, flow, may_repeat=True, may_lose=True))

    def put(numbers: range) -> None:
        with https(estate) as api:
            for it in numbers:
                properties = {"BATON_DEDUP_ID": str(it)}
                api.request("POST", path, {"body": flow.body(it), "properties": properties})

    def get() -> None:
        with https(estate) as api:
            while text := api.request("DELETE", f"{path}/next"):
                stage.clock.now()
                ledger.consume(flow.number_of(json.loads(text)["body"]))

    Feeder(stage, hub, flow, put)
    Helper(stage, f"{flow.name} getter", hub, get)
