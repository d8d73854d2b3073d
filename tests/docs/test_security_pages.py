"""The pages about who may connect, and do what."""

import json
import re

from harness.waiting import wait_until
from manual.output import assert_shows, assert_shows_json
from manual.page import follows
from manual.services import WebService, trust


@follows("docs/security.md")
def test_security(page, host):
    host.follow(page.rest())
    assert host.take("ORDERS") == ["one anvil"]
    app = "--url amqp://app@127.0.0.1 --password-file app.password"
    refusal = host.run(f"baton put PAYROLL raise {app}", status=1)
    reference = re.search(r"reference (\w+)", refusal)[1]
    assert_shows(page.step("MQRC_NOT_AUTHORIZED").text.replace("5E0C1A97D2", reference), refusal)
    host.server.await_output(reference)
    logged = page.step("refused (2035)").text.replace("5E0C1A97D2", reference)
    assert_shows(logged, host.server.output, varying=["10.0.0.7:51324"])
    assert "2035" in host.run(f"baton put ORDERS late {app} --channel PARTNERS", status=1)


@follows("docs/tls.md")
def test_tls(page, site):
    host = site.host("mq.example.com")
    host.follow(page.until("baton get"))
    assert host.run(page.step("baton get")) == "one anvil"
    host.run("baton put ORDERS 'by name' --url amqps://mq.example.com")
    host.follow(page.rest())
    host.server.await_output("BTN0210")
    wait_until(lambda: "revoked" in host.run("baton get ORDERS || true"), "the revocation")

    host.run("baton cert issue other && baton user create other subject=CN=other --data baton-data")
    host.run("baton grant connect,view --user other --data baton-data")
    host.write("/etc/baton/mq.password", "secret\n")
    host.run("cp tls/ca.pem /etc/baton/clients-ca.pem && cp tls/crl.pem /etc/baton/clients.crl")
    host.run(
        "openssl pkcs12 -export -in tls/server.pem -inkey tls/server.key"
        " -passout file:/etc/baton/mq.password -out /etc/baton/mq.p12"
    )
    host.write("baton.toml", page.step("[tls]"))
    host.serve("baton serve --config baton.toml")
    host.run("baton status --cert tls/other.pem")
    assert "revoked" in host.run("baton status", status=1)


@follows("docs/authentication.md")
def test_authentication(page, site, host):
    """tests/interop/test_authentication.py logs in against LDAP, Kerberos and a key set."""
    question, answer = page.step('"common_name"').text.splitlines()
    callout = WebService(site, "auth.example.com", answer)
    trust(host, callout.host)
    for secret in ("orders.password", "ldap.password", "callout.token"):
        host.write(secret, "secret\n")

    host.write("baton.toml", page.step("[auth]").text + page.step("[auth.callout]").text)
    host.run("baton cert init")
    host.serve("baton serve --config baton.toml --tls tls")
    host.follow(page.until("KRB5_KTNAME"))
    host.run("baton queue list --url amqps://orders:secret@localhost --ca tls/ca.pem")
    host.run("baton grant connect --group traders")
    as_ann = "baton status --url amqps://ann:secret@localhost --ca tls/ca.pem"
    assert json.loads(answer)["user"] + " lacks" in host.run(as_ann, status=1)
    assert_shows_json(question, callout.first_request(), varying=["address"])

    tables = [page.step(f"[auth.{source}]").text for source in ("ldap", "jwt", "kerberos")]
    host.write("baton.toml", "".join(tables))
    host.write(
        "keytab.script",
        "addent -password -p amqp/here@EXAMPLE.COM -k 1 -e aes256-cts\nsecret\n"
        "wkt /etc/baton/baton.keytab\n",
    )
    host.run("mkdir /etc/baton && ktutil < keytab.script")
    host.link("target/release/baton", "/usr/local/bin/baton")
    host.follow(page.rest())
