"""The pages about running and watching a queue manager."""

import json

from harness.broker import REPOSITORY
from harness.waiting import wait_until
from manual.output import assert_shows, assert_shows_json
from manual.page import follows
from manual.services import WebService, certified, copy, trust

# The default is five seconds.
PROMPT_ALERTS = '[alerts]\ninterval = "50ms"\n'


def fill_orders(host, depth):
    host.run(f"baton queue create ORDERS max_depth={depth}")
    host.run(f"baton put ORDERS anvil --count {depth} --non-persistent --atomic")


@follows("docs/operations.md")
def test_operations(page, host):
    host.follow(page.rest())
    host.write("baton.toml", page.step("[[listener]]"))
    host.serve("baton serve --config baton.toml")
    for port in (5672, 5673):
        url = f"amqp://admin:$(cat /var/lib/baton/admin.secret)@127.0.0.1:{port}"
        host.run(f'baton queue show ORDERS --url "{url}"')


@follows("docs/logs.md")
def test_logs(page, host):
    host.run("mkdir /var/log/baton")
    host.follow(page.rest())
    host.stop_serving()
    last = json.loads(host.run("tail -n 1 /var/log/baton/qm1.log"))
    assert_shows_json(page.step('"time"').text, last, varying=["time"])
    line = page.step("BTN0004").text
    assert_shows(line, host.serve().stop(), varying=[line.split()[0]])


@follows("docs/alerts.md")
def test_alerts(page, site, host):
    hooks = WebService(site, "hooks.example.com")
    trust(host, hooks.host)
    host.write("smtp.password", "secret\n")
    tables = [page.step(text).text for text in ("webhook.url", "[alerts.rules]", "email.server")]
    host.write("baton.toml", PROMPT_ALERTS + "\n".join(tables))
    host.serve("baton serve --config baton.toml")
    fill_orders(host, 5000)
    assert_shows_json(page.step('"firing"').text, hooks.first_request(), varying=["at", "since"])
    listed = host.follow(page.rest())
    assert all(word in listed for word in ("queue_full", "ops", "manager")), listed


@follows("docs/snmp.md")
def test_snmp(page, site, host):
    noc = site.host("noc.example.com")
    for each in (host, noc):
        each.link("deploy", REPOSITORY / "deploy")
        each.run("export SNMPCONFPATH=$HOME SNMP_PERSISTENT_DIR=$HOME/state")
    secrets = {"auth": "AUTH_PASSWORD", "privacy": "PRIVACY_PASSWORD"}
    for kind, secret in secrets.items():
        host.write(f"ops.{kind}", secret)
        host.write(f"trap.{kind}", secret)
    host.write("snmp.community", "watchers\n")

    host.write("baton.toml", page.step("[[snmp.users]]"))
    host.serve("baton serve --config baton.toml")
    fill_orders(host, 2)
    assert "batonManagerName.0 = STRING: QM1" in host.run(page.step("snmpwalk"))
    ask = page.step("snmpget")
    wait_until(lambda: "Gauge32: 2" in host.run(ask), "the figures to be renewed")

    noc.write("snmptrapd.conf", page.step("createUser").text + "authCommunity log watchers\n")
    daemon = noc.start("snmptrapd -f -n -X -Lo -M +deploy/snmp -m BATON-MIB")
    daemon.await_output("NET-SNMP version")
    host.write("baton.toml", PROMPT_ALERTS + page.step("trap.address").text)
    host.serve("baton serve --config baton.toml")
    host.run("baton put ORDERS anvil anvil")
    wait_until(lambda: daemon.output.count("batonAlertsFiring") == 2, "a trap of each version")


@follows("docs/metrics.md")
def test_metrics(page, site, host):
    manager = certified(site, "mq1.example")
    manager.serve("baton serve --tls tls --http 0.0.0.0:9414")
    for each in (host, manager):
        each.write("prometheus.password", "secret\n")
    manager.follow(page.rest())

    copy(manager, "tls/ca.pem", host, "ca.pem")
    host.link("rules.yml", REPOSITORY / "deploy/prometheus/rules.yml")
    host.write("prometheus.yml", page.step("scrape_configs"))
    host.run("promtool check config prometheus.yml")
    scrape = "curl --fail --cacert ca.pem --user prometheus:secret https://mq1.example:9414/metrics"
    assert "baton_active 1" in host.run(scrape)


@follows("docs/diagnose.md")
def test_diagnosis(page, host):
    host.write("/etc/baton/baton.toml", 'data = "/run/home/baton-data"\n')
    host.serve("baton serve --config /etc/baton/baton.toml")
    fill_orders(host, 5000)
    host.run("baton user create shop password=secret && baton grant connect --user shop")
    host.run("baton grant send --queue ORDERS --user shop")
    for _ in range(2):
        host.run("baton put ORDERS late --url amqp://shop:secret@127.0.0.1", status=1)
    host.run(page.step("baton diagnose"), status=1, varying=["1s", "12 ", "10.0.0.7:51324"])
    host.run(page.step("--bundle"), status=1)
    assert "findings.txt" in host.run("tar tf support.tar.gz")
