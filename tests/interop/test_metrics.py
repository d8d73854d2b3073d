"""/metrics and /readyz, and the dashboard and rules in deploy/, as promtool sees them."""

import json
import re
import ssl
import subprocess

import pytest
import yaml

from harness import gateways, groups
from harness.access import PASSWORD, as_grant
from harness.broker import BINARY, REPOSITORY
from harness.errors import refused
from harness.rest import Rest, basic
from harness.sites import Sites
from harness.waiting import eventually

RULES = REPOSITORY / "deploy/prometheus/rules.yml"
DASHBOARD = REPOSITORY / "deploy/grafana/baton.json"
AWKWARD = 'a"b\\c{d}\ne'


def promtool(*words, text=None):
    done = subprocess.run(["promtool", *words], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(rest):
    answer = rest.request("GET", "/metrics")
    assert answer.status == 200, answer.body
    return answer.body.decode()


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs), "a series is there twice"
    return {series: float(value) for series, value in pairs}


def readiness(broker):
    answer = Rest(broker).request("GET", "/readyz", headers={"Host": "any.name.test"})
    return answer.status, answer.body.decode().strip()


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with Sites(tmp_path_factory.mktemp("metrics")) as started:
        yield started


@pytest.fixture(scope="module")
def nodes(network):
    return groups.start_group(network, "QM1")


@pytest.fixture(scope="module")
def busy(network, nodes):
    """A scrape of a replicated queue manager that has one of everything."""
    broker, [far] = groups.active(nodes), network.start("B")
    sender, _ = gateways.channel(broker, far)
    broker.put("queue://B/FAR", ["sent"])
    sender.expect(sent=1, backlog=0)
    broker.admin("manager_alter", attributes={"max_connections": "100"})
    broker.create("ORDERS", max_depth=3, max_bytes=9999, order="strict")
    broker.put("ORDERS", "abc")
    with refused(2053):
        broker.put("ORDERS", "d")
    rest = Rest(broker)
    rest.call("get", name="ORDERS")
    broker.expect("ORDERS", depth=2)
    rest.call("subscription_create", name=AWKWARD, topic="news", shared=True)
    rest.call("publish", name="news", body="extra")
    return scrape(rest)


@pytest.fixture(scope="module")
def secured(network):
    folder = network.folder / "tls"
    subprocess.check_output([BINARY, "cert", "init", "--dir", folder])
    [broker] = network.start("S", "--tls", folder, dev=False)
    return broker, ssl.create_default_context(cafile=folder / "ca.pem")


def test_promtool_accepts_the_metrics(busy):
    promtool("check", "metrics", text=busy)


def test_the_metrics_tell_what_happened(busy):
    found, orders = samples(busy), 'queue="ORDERS",purpose="ordered"'
    expected = {
        "baton_active": 1,
        "baton_max_connections": 100,
        f"baton_queue_depth{{{orders}}}": 2,
        f"baton_queue_max_depth{{{orders}}}": 3,
        f"baton_queue_enqueued_total{{{orders}}}": 3,
        f"baton_queue_dequeued_total{{{orders}}}": 1,
        f"baton_queue_halts{{{orders}}}": 0,
        f'baton_queue_latency_seconds_bucket{{{orders},le="600"}}': 1,
        'baton_refusals_total{code="2053",reason="Q_FULL"}': 1,
        'baton_topic_published_total{topic="news"}': 1,
        'baton_gateway_state{family="channel",gateway="QM1.B",state="running"}': 1,
        'baton_gateway_traffic_total{family="channel",gateway="QM1.B",what="sent"}': 1,
        "baton_replication_has_active": 1,
    }
    assert {series: found.get(series) for series in expected} == expected
    assert found['baton_store_sync_seconds_count{store="$sys.failsafe"}'] > 0
    assert 1 << 20 < found["process_resident_memory_bytes"] < found["baton_memory_limit_bytes"]
    assert f"subscription={json.dumps(AWKWARD)}" in busy


def test_every_metric_that_is_named_anywhere_exists(busy, secured):
    text = busy + scrape(Rest.as_admin(*secured))
    present = {line.split("{")[0].split()[0] for line in text.splitlines()}
    families = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))

    def named(path):
        return set(re.findall(r"\b(?:baton|process)_\w+", path.read_text()))

    for path in (RULES, DASHBOARD):
        assert len(named(path)) > 15
        assert named(path) - present == set()
    assert named(REPOSITORY / "docs/metrics.md") == families


def test_promtool_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    promtool("check", "rules", RULES)
    promtool("test", "rules", RULES.with_name("rules_test.yml"))
    alerts = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
    tested = re.findall(r'alertname="(\w+)"', RULES.with_name("rules_test.yml").read_text())
    assert tested == alerts
    panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "1m"))["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    rules = [{"record": f"query:{at}", "expr": query} for at, query in enumerate(queries)]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "q", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "queries.yml")


def test_a_scrape_needs_view_on_the_queue_manager(secured):
    broker, tls = secured
    admin = Rest.as_admin(broker, tls)
    for user, texts in {"wide": ["connect,view"], "narrow": ["connect", "view queue >"]}.items():
        admin.call("user_create", name=user, attributes={"password": PASSWORD})
        for text in texts:
            admin.call("grant", grant=as_grant(text, {"user": user}))
    clients = [
        Rest(broker, it, tls) for it in ({}, basic("narrow", PASSWORD), basic("wide", PASSWORD))
    ]
    assert [each.request("GET", "/metrics").status for each in clients] == [401, 403, 200]
    assert clients[0].request("GET", "/readyz").status == 200


def test_a_standby_is_alive_and_measured_but_not_ready(nodes):
    active = groups.active(nodes)
    standby = next(node for node in nodes if node is not active)
    assert readiness(active) == (200, "ready")
    assert readiness(standby) == (503, "it is a standby")
    assert Rest(standby).request("GET", "/healthz").status == 200
    text = scrape(Rest(standby))
    promtool("check", "metrics", text=text)
    assert samples(text)["baton_active"] == 0


def test_it_is_not_ready_while_it_quiesces(broker, client):
    unit = client.transaction()
    client.sender("Q").send("m", unit)
    broker.quiesce()
    eventually(lambda: readiness(broker), (503, "it is quiescing"))
    assert Rest(broker).request("GET", "/healthz").status == 200
    unit.commit()
    assert broker.wait_for_exit() == 0
