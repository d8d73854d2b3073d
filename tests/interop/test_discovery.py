"""The command line finds a queue manager from IBM MQ's client configuration."""

import json

from harness.daemons import free_ports


def ccdt(*entries):
    def channel(manager, port, more):
        connection = {"queueManager": manager, "connection": [{"host": "localhost", "port": port}]}
        return {"name": "APP", "type": "clientConnection", "clientConnection": connection} | more

    return json.dumps({"channel": [channel(*entry) for entry in entries]})


def test_each_source_leads_there_unless_a_url_is_given(shell, sites):
    a, b = sites.start("AB")
    [closed] = free_ports(1)

    def reached(flags="", **variables):
        return json.loads(shell.run(f"baton status --json {flags}", **variables))["name"]

    table = shell.write("t.json", ccdt(("A", a.port, {}), ("G", closed, {}), ("G", b.port, {})))
    assert reached("--qmgr A", MQCCDTURL=table.as_uri()) == "A"
    assert reached("--qmgr '*G'", MQCHLLIB=".", MQCHLTAB="t.json") == "B"
    assert "is B, not G" in shell.run("baton status --qmgr G", 1, MQCCDTURL=table)
    assert "it has A, G" in shell.run("baton status", 1, MQCCDTURL=table)
    shell.write("mqclient.ini", f"CHANNELS:\n  ServerConnectionParms=C/TCP/127.0.0.1({b.port})\n")
    assert reached(MQCCDTURL=table) == "B"
    server = f"C/TCP/127.0.0.1({a.port})"
    assert reached(MQSERVER=server) == "A"
    assert reached(MQSERVER=server, BATON_URL=b.url) == "B"
    assert "AMQ8118E" in shell.run("runmqsc -c B", 20, MQSERVER=server)
    assert "queue manager A." in shell.run("crtmqm A; runmqsc -c A", MQSERVER=server)
    assert "from MQSERVER" in shell.run("baton status", 1, MQSERVER=f"C/TCP/127.0.0.1({closed})")
    assert "MQSERVER: expected" in shell.run("baton status", 2, MQSERVER="nonsense")


def test_the_channel_is_used_and_the_owners_secret_is_not(shell, start_broker):
    broker = start_broker(data=shell.home / "baton-data", dev=False)
    shell.write("password", "app's secret")
    shell.run(
        "baton user create app --password-from password; baton grant connect,view --user app;"
        "baton channel create SHUT; baton channel stop SHUT"
    )
    login = "baton status --login app --password-file password"
    place = f"/TCP/127.0.0.1({broker.port})"
    assert "2035" in shell.run("baton status", 1, MQSERVER=f"OPEN{place}")
    assert "QM1" in shell.run(login, MQSERVER=f"OPEN{place}")
    assert "2537" in shell.run(login, 1, MQSERVER=f"SHUT{place}")
    shell.run("baton status --data baton-data", MQSERVER=f"SHUT{place}")


def test_a_cipher_specification_or_a_ca_means_tls(shell, start_broker):
    shell.run("baton cert init --dir tls --host localhost")
    broker = start_broker("--tls", shell.home / "tls")
    cipher = {"transmissionSecurity": {"cipherSpecification": "ANY_TLS12_OR_HIGHER"}}
    table = shell.write("t.json", ccdt(("QM1", broker.port, cipher)))
    assert "QM1" in shell.run("baton status", MQCCDTURL=table, SSL_CERT_FILE="tls/ca.pem")
    assert "QM1" in shell.run(
        "baton status --ca tls/ca.pem", MQSERVER=f"C/TCP/localhost({broker.port})"
    )
