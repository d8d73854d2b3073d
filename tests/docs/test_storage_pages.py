"""The pages about stores, backups and encryption."""

import re

from harness.waiting import wait_until
from manual.output import assert_shows
from manual.page import follows
from manual.services import PostgreSql, copy


@follows("docs/stores.md")
def test_stores(page, host):
    host.serve()
    host.run("baton put PAYMENTS first second")
    host.follow(page.rest())
    host.expect("baton store show payments", messages=2)


@follows("docs/backup.md")
def test_backups(page, host):
    host.serve("baton serve --dev --data data")
    host.run("baton put ORDERS first 'to be damaged' third")
    host.follow(page.rest())
    host.serve("baton serve --dev --data /var/lib/baton-saved")
    assert host.take("ORDERS", 3) == ["first", "to be damaged", "third"]

    segment = host.path("data/journal/000000000001.journal")
    segment.write_bytes(segment.read_bytes().replace(b"to be damaged", b"it is damaged"))
    report = host.run("baton check --data data", status=1)
    assert_shows(page.step("FATE").text, report, varying=["20595"])


@follows("docs/encryption.md")
def test_encryption(page, host):
    host.run("mkdir /etc/baton && cd /etc/baton && export BATON_DATA=/var/lib/baton")
    host.follow(page.until("baton restore"))
    host.run("baton queue create ORDERS && baton put ORDERS 'one anvil' && baton backup qm1.backup")
    host.follow(page.until("cp -p"))
    host.run("grep -rq 'one anvil' clear && ! grep -rq 'one anvil' sealed /var/lib/baton")

    old_key = host.run("tail -n 1 qm1.keys").split()[0]
    host.follow(page.until("baton key list"))
    listing = page.step("baton key list")
    wait_until(lambda: re.search(f"{old_key}.*unneeded", host.run(listing)), "the rotation")
    host.run(page.step("baton key retire").text.replace("5f0c2a91", old_key))
    host.serve("baton serve --key-file qm1.keys")
    assert host.take("ORDERS") == ["one anvil"]


@follows("docs/postgresql.md")
def test_postgresql(page, site, host):
    database = PostgreSql(site, ["db.example.com", "db2.example.com"], "orders", "first")
    copy(database.host, "tls/ca.pem", host, "/etc/baton/ca.pem")
    host.serve("baton serve")
    host.run("PASSWORD=first")
    host.follow(page.until("baton serve"))
    host.run("baton put ORDERS one two")
    schema = database.query("SELECT schemaname FROM pg_views WHERE viewname = 'messages'")
    counted = database.query(re.sub(r"baton_pg_\w+", schema, page.step("SELECT").text))
    assert (schema.startswith("baton_pg_"), counted.split("|")[1]) == (True, "2")

    host.serve(page.step("--store"))
    assert "db2.example.com" in host.run("baton store show pg")
    host.stop_serving()
    database.query("ALTER USER baton PASSWORD 'second'")
    host.run("PASSWORD=second")
    host.follow(page.rest())
    assert host.take("ORDERS", 2) == ["one", "two"]
