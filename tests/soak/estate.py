"""Four queue managers, one of each kind, and all that they need."""

import secrets
from contextlib import ExitStack, closing
from pathlib import Path

from harness.access import PASSWORD
from harness.broker import BINARY
from network import CLIENTS, Network, host
from soak import database
from soak.clock import Clock
from soak.neighbours import Neighbours
from soak.programs import Program, Words, output_of, run
from soak.sites import LOOPBACK, USER, Instance, Site

TLS_PORT = 5671
HTTP_PORT = 9414
CERTIFIED_USER = "certified"
TRIGGERED_MOVE = "move TRIGGERED TRIGGERED.OUT"
# A node replicates on a port that is so much higher than the one for its clients.
TO_REPLICA_PORT = 100
RIGHTS = (
    "connect",
    "send,receive,browse,view,create --queue '>'",
    "send --queue '$TMP$.>'",
    "publish,subscribe,durable --topic '>'",
    "subscribe --topic '$sys.monitor.>'",
)
PROGRAMS = f"""
[[programs.service]]
path = "{BINARY}"
arguments = ["trigger-monitor"]
login = true

[[programs.trigger]]
path = "{BINARY}"
arguments = ["{TRIGGERED_MOVE}"]
login = true
mqtmc2 = false
"""
HUB_LISTENERS = f"""
[[listener]]
address = "0.0.0.0:{TLS_PORT}"

[[listener]]
address = "{LOOPBACK}:5672"
tls = false
"""


class Estate:
    """Its network is its own, so any port is free."""

    def __init__(self, clock: Clock, directory: Path, cleanup: ExitStack) -> None:
        self.clock, self.directory, self.cleanup = clock, directory, cleanup
        self.programs: list[Program] = []
        self.logs, self.tls = directory / "logs", directory / "tls"
        self.logs.mkdir()
        self.network = cleanup.enter_context(closing(Network()))
        self.neighbours = Neighbours(directory / "neighbours", cleanup)
        # PostgreSQL may have another user.
        directory.chmod(0o711)
        self.database = database.Database(clock, directory / "postgres", self.logs)
        self.adopt(self.database)
        self.offline("cert", "init", *self.certificate_options, "--client", CERTIFIED_USER)

        self.hub, self.solo = self._hub(), self._solo()
        self.group, self.pair = self._group(), self._pair()
        self.sites = (self.hub, self.solo, self.group, self.pair)
        for site in self.sites:
            for instance in site.members:
                self.adopt(instance)

    @property
    def certificate_options(self) -> Words:
        return ["--dir", self.tls, "--host", host(CLIENTS)]

    def adopt(self, program: Program) -> None:
        self.programs.append(program)
        self.cleanup.callback(program.kill)

    def offline(self, *words: str | Path) -> str:
        return output_of(run(self.clock, [BINARY, *words]))

    def hub_url(self, *, certified: bool = False) -> str:
        certificate = f"&cert={self.tls}/{CERTIFIED_USER}.pem" if certified else ""
        return f"amqps://{LOOPBACK}:{TLS_PORT}?ca={self.tls}/ca.pem{certificate}"

    def found(self) -> None:
        for program in self.programs:
            program.start()
        for site in self.sites:
            self._admit(site)
        self.hub.baton(f"user create {CERTIFIED_USER} subject=CN={CERTIFIED_USER}")
        assert self.group.spare
        self.group.baton(f"replica add 4={replica_address(self.group.spare.port)} --recovery")
        self.clock.wait(f"{database.NAME} to start", self.database.is_ready)
        for site in (self.hub, self.solo):
            site.baton("store create files")
            site.baton("store create quick mode=async")
            site.baton(f"store create pg type=dbstore url={database.URL}")

    def _admit(self, site: Site) -> None:
        secret = site.instances[0].data / "admin.secret"
        site.password = self.clock.wait(
            f"{site.name}'s password",
            lambda: secret.read_text().strip() if secret.exists() else None,
        )
        self.clock.wait(f"{site.name} to start", site.active)
        for user in (USER, *(it.name for it in self.sites if it is not site)):
            site.ask("user_create", name=user, attributes={"password": PASSWORD})
        for rights in RIGHTS:
            site.baton(f"grant {rights} --group all")

    def _instance(self, name: str, port: int, data: str, *options: str | Path) -> Instance:
        site = name.partition("-")[0]
        if site != "HUB":
            options += ("--listen", f"{LOOPBACK}:{port}", "--http", f"{LOOPBACK}:0")
        return Instance(name, port, self.directory / data, self.logs, ["--name", site, *options])

    def _file(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.touch(0o600)
        path.write_text(text)
        return path

    def _keys(self, name: str) -> Path:
        self.offline("key", "init", path := self.directory / f"{name}.keys")
        return path

    def _hub(self) -> Site:
        """It is never killed, so a leak has the whole run to show."""
        keys = self._keys("hub")
        settings = self._file("hub.toml", self.neighbours.settings + HUB_LISTENERS + PROGRAMS)
        script = self._file("hub.mqsc", "ALTER QMGR PERFMEV(ENABLED) AUTHOREV(ENABLED)\n")
        instance = self._instance(
            *("HUB", 5672, "hub", "--config", settings, "--init", script, "--tls", self.tls),
            *("--key-file", keys, "--memory-limit", "8MiB", "--http", f"{LOOPBACK}:{HTTP_PORT}"),
        )
        site = Site("HUB", self.clock, [instance], keys=keys)
        site.address = f"amqps://{LOOPBACK}:{TLS_PORT}"
        site.variables = {"BATON_CA": f"{self.tls}/ca.pem"}
        return site

    def _solo(self) -> Site:
        keys, settings = self._keys("solo"), self._file("solo.toml", PROGRAMS)
        instance = self._instance("SOLO", 5680, "solo", "--config", settings, "--key-file", keys)
        return Site("SOLO", self.clock, [instance], keys=keys)

    def _group(self) -> Site:
        keys, secret = self._keys("group"), self._file("replica.secret", secrets.token_hex(32))
        ports = {node: 5690 + node for node in (1, 2, 3, 4)}

        def instance(node: int) -> Instance:
            known = ",".join(f"{it}={replica_address(ports[it])}" for it in sorted({1, 2, 3, node}))
            return self._instance(
                *(f"GROUP-{node}", ports[node], f"group{node}", "--node", str(node)),
                *("--replicas", known, "--replica-secret", secret, "--key-file", keys),
            )

        *voters, spare = map(instance, ports)
        return Site("GROUP", self.clock, voters, spare=spare, keys=keys)

    def _pair(self) -> Site:
        # A kill frees the lease at once. A long one only keeps a pause of the test from ending it.
        options = ("--standby", "--lease", "1h")
        pair = [self._instance(f"PAIR-{it}", 5700 + it, "pair", *options) for it in (1, 2)]
        return Site("PAIR", self.clock, pair)


def replica_address(client_port: int) -> str:
    return f"{LOOPBACK}:{client_port + TO_REPLICA_PORT}"
