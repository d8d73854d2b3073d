"""The pages about several hosts."""

import re

from harness.waiting import wait_until
from manual.page import follows
from manual.services import PostgreSql, certified, copy, trust


@follows("docs/channels.md")
def test_channels(page, site):
    qma, qmb = site.host("qma.example"), certified(site, "qmb.example")
    for host in (qma, qmb):
        host.write("channel.password", "secret\n")
    qmb.follow(page.until("--name QMA"))
    qma.follow(page.until("baton user alter"))
    assert qmb.take("ORDERS") == ["hello"]

    qmb.run("baton cert issue qma")
    for name in ("ca.pem", "qma.pem", "qma.key"):
        copy(qmb, f"tls/{name}", qma, f"/etc/baton/{name}")
    qmb.serve("baton serve --name QMB --listen 0.0.0.0:5671 --tls tls")
    qmb.run(page.step("baton user alter"))
    qmb.run("baton user alter A.TO.B password=another")
    qma.follow(page.rest())
    qma.run("baton put ORDERS again")
    assert qmb.take("ORDERS") == ["again"]


@follows("docs/routes.md")
def test_routes(page, site):
    london, new_york = site.host("london.example"), site.host("newyork.example")
    for host in (london, new_york):
        host.write("route.password", "secret\n")
    london.follow(page.until("--name NEWYORK"))
    new_york.follow(page.until("ORDERS global=true"))
    for near, far, route in [(london, new_york, "LONDON"), (new_york, london, "NEWYORK")]:
        subscriber = near.start("baton subscribe prices.gold --count 1")
        status = f"baton route status {route}"
        wait_until(lambda it=far, status=status: "prices.gold" in it.run(status), "the interest")
        far.run("baton publish prices.gold 2410")
        assert subscriber.wait() == "2410\n"

    london.follow(page.until("ORDERS@LONDON"))
    new_york.follow(page.rest())
    new_york.run("baton put ORDERS 'one anvil'")
    london.expect("baton queue show ORDERS", depth=1)
    assert new_york.take("ORDERS") == ["one anvil"]


@follows("docs/transports.md")
def test_transports(page, site, host):
    """The far broker is a Baton. For RabbitMQ, only the definition is tried."""
    old = certified(site, "old.example.com")
    old.serve("baton serve --name OLD --tls tls --listen 0.0.0.0:5671")
    old.run("baton queue create ORDERS && baton queue create INVOICES && baton put ORDERS anvil")
    old.run("baton topic create 'prices.>' && baton user create baton password=secret")
    old.run("baton grant connect,administer --user baton")
    trust(host, old)
    for name in ("old.password", "rabbit.password"):
        host.write(name, "secret\n")
    host.serve()
    host.follow(page.rest())
    host.run("baton put INVOICES bill")
    assert host.take("ORDERS") + old.take("INVOICES") == ["anvil", "bill"]


@follows("docs/rendezvous.md")
def test_rendezvous(page, host):
    host.write(
        "daemon.py",
        "from harness.rendezvous import Daemon\n"
        "daemon = Daemon(7500)\n"
        "print('listening')\n"
        "print(daemon.next().subject, daemon.login['service'], daemon.login['network'])\n",
    )
    daemon = host.start("python -u daemon.py")
    daemon.await_output("listening")
    host.serve()
    host.follow(page.rest())
    host.run("baton publish prices.gold 2410")
    daemon.await_output("prices.gold 7474 ;239.1.1.1")


@follows("docs/multicast.md")
def test_multicast(page, site, host):
    manager = site.host("qm.example.com")
    manager.serve("baton serve --listen 0.0.0.0:5672")
    manager.follow(page.until("multicast-daemon"))
    manager.run("baton user create ann password=secret && baton grant connect --user ann")
    manager.run("baton grant subscribe --topic 'prices.>' --user ann")
    host.start(page.step("multicast-daemon")).await_output(" is ready at ")
    host.write(
        "subscriber.py",
        "from proton.reactor import AtMostOnce\n"
        "from proton.utils import BlockingConnection\n"
        "url = 'amqp://ann:secret@127.0.0.1:7444'\n"
        "connection = BlockingConnection(url, allow_insecure_mechs=True)\n"
        "prices = connection.create_receiver('topic://prices.*', 1, options=AtMostOnce())\n"
        "print('subscribed')\n"
        "print(prices.receive().body)\n",
    )
    subscriber = host.start("python -u subscriber.py")
    subscriber.await_output("subscribed")
    manager.run("baton publish prices.gold 2410")
    subscriber.await_output("2410")
    assert re.search(r"sent +1\b", manager.run("baton channel status FEED"))


@follows("docs/high-availability.md")
def test_high_availability(page, site):
    a, b, c, far = map(site.host, ["a", "b", "c", "far"])

    def fail_over(client):
        """From the first host to the second."""
        client.run("baton queue create ORDERS && baton put ORDERS kept")
        a.stop_serving()
        assert client.take("ORDERS") == ["kept"]
        b.stop_serving()

    a.follow(page.until("baton serve"))
    node = page.step("--replicas").text
    for number, host in enumerate([a, b, c], 1):
        copy(a, "replica.secret", host, "replica.secret")
        host.serve(node.replace("--node 1", f"--node {number}"))
    copy(a, "replica.secret", far, "replica.secret")
    far.serve(node.replace("--node 1", "--node 9") + ",9=far:5680")
    a.run('export BATON_URL="amqp://admin:$(cat baton-data/admin.secret)@a:5672,b:5672,c:5672"')
    a.run("baton queue create ORDERS")
    a.run(page.step("baton replica add"))
    assert "far:5680" in a.run(page.step("baton replica status"))
    for host in (far, c, b, a):
        host.kill_server()

    shared = site.folder / "shared"
    shared.mkdir()
    for host in (a, b):
        host.link("/mnt/shared", shared)
        host.serve(page.step(f"--advertise {host.name}:"))
    c.link("/mnt/shared", shared)
    c.run(page.step("export BATON_URL"))
    fail_over(c)

    PostgreSql(site, ["db"], "baton", "secret")
    export, serve = page.rest()
    for host in (a, b):
        host.run("PASSWORD=secret")
        host.run(export)
        host.serve(serve.text.replace("a:5672", f"{host.name}:5672"))
    secret = b.path("/var/lib/baton/admin.secret").read_text().strip()
    c.run(f"export BATON_URL=amqp://admin:{secret}@a:5672,b:5672")
    fail_over(c)
