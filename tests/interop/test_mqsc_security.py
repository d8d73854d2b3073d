"""MQSC's security settings, on a queue manager that is not under --dev."""

import subprocess

import pytest
from proton import Message
from proton.utils import ConnectionClosed

from harness.access import PASSWORD, denied, log_in
from harness.broker import BINARY
from harness.errors import refused
from harness.gateways import Gateway
from harness.links import bodies
from harness.mqsc import mqsc, run_mqsc
from harness.sites import Sites, arrivals
from harness.waiting import wait_until
from test_tls import baton, connect


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Sites(tmp_path_factory.mktemp("mqsc")) as sites:
        near, far = sites.start("AB", dev=False)
        for user in ("ann", "bob", "app"):
            near.admin("user_create", name=user, attributes={"password": PASSWORD})
        near.admin("group_create", name="staff", attributes={"members": "ann"})
        mqsc(near, "SET AUTHREC OBJTYPE(QMGR) GROUP('staff') PRINCIPAL('app') AUTHADD(CONNECT)")
        yield near, far


@pytest.fixture
def secured(pair):
    return pair[0]


def test_the_most_specific_profile_decides_and_a_removal_closes_links(secured):
    mqsc(
        secured,
        """SET AUTHREC PROFILE('PAY.**') OBJTYPE(QUEUE) GROUP('staff') AUTHADD(PUT,BROWSE)
           SET AUTHREC PROFILE(PAY.SECRET) OBJTYPE(QUEUE) GROUP('staff') AUTHADD(PUT)
           DEFINE QLOCAL(PAY.IN)
           DEFINE QLOCAL(PAY.SECRET)
           DEFINE TOPIC(NEWS) TOPICSTR('news')
           SET AUTHREC PROFILE(NEWS) OBJTYPE(TOPIC) GROUP('staff') AUTHADD(PUB,SUB)""",
    )
    ann = log_in(secured, "ann")
    sender, subscriber = ann.sender("PAY.IN"), ann.receiver("topic://news/#")
    sender.send("in")
    ann.sender("PAY.SECRET").send("secret")
    ann.sender("topic://news/eu").send("read all about it")
    assert subscriber.get().body == "read all about it"
    assert bodies(ann.browser("PAY.IN").drain()) == ["in"]
    with denied(secured, "browse"):
        ann.browser("PAY.SECRET")
    mqsc(secured, "SET AUTHREC PROFILE('PAY.**') OBJTYPE(QUEUE) GROUP('staff') AUTHRMV(PUT)")
    with refused(2035):
        sender.wait_for_detach()


def test_a_user_with_authority_over_some_queues_can_manage_those(secured):
    mqsc(secured, "SET AUTHREC PROFILE('OWN.**') OBJTYPE(QUEUE) GROUP('staff') AUTHADD(ALL,CRT)")
    script = "DEFINE QL(OWN.A) DEFPSIST(YES)\nALTER QL(OWN.A) MAXDEPTH(3)\nDEFINE QL(OTHERS)"
    ended = subprocess.run(
        [BINARY, "mqsc", "-u", "ann", "--url", secured.url],
        input=f"{PASSWORD}\n{script}",
        env={},
        capture_output=True,
        text=True,
    )
    numbers = [line[:8] for line in ended.stdout.splitlines() if line.startswith("AMQ")]
    assert numbers == ["AMQ8006I", "AMQ8008I", "AMQ8135E"], ended.stderr
    assert secured.show("OWN.A")["max_depth"] == 3


def test_records_map_and_block_clients(secured):
    mqsc(
        secured,
        """SET CHLAUTH('APP.*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
           SET CHLAUTH('APP.*') TYPE(USERMAP) CLNTUSER('bob') ADDRESS('127.0.0.1-9') MCAUSER('app')
           DEFINE CHANNEL(APP.LATER) CHLTYPE(SVRCONN) MAXINST(1)""",
    )
    with denied(secured, "APP.LATER"):
        log_in(secured, "ann", channel="APP.LATER")
    with log_in(secured, "bob", channel="APP.LATER"):
        assert "MCAUSER(app)" in mqsc(secured, "DISPLAY CHSTATUS(APP.LATER) MCAUSER")
        with refused(2537):
            log_in(secured, "bob", channel="APP.LATER")


def test_a_receivers_records_bind_its_sender(pair):
    near, far = pair
    far.admin("user_create", name="qma", attributes={"password": PASSWORD})
    mqsc(
        far,
        """DEFINE QLOCAL(IN)
           DEFINE CHANNEL(A.B) CHLTYPE(RCVR) MCAUSER('qma')
           SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('qma') AUTHADD(CONNECT)
           SET AUTHREC PROFILE(IN) OBJTYPE(QUEUE) PRINCIPAL('qma') AUTHADD(PUT)
           SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)""",
    )
    mqsc(
        near,
        f"""DEFINE QLOCAL(B) USAGE(XMITQ)
            DEFINE QREMOTE(OUT) RNAME(IN) RQMNAME(B)
            DEFINE CHANNEL(A.B) CHLTYPE(SDR) XMITQ(B) CONNAME('127.0.0.1({far.port})') +
                USERID('qma') PASSWORD('{PASSWORD}')""",
    )
    assert "AMQ8135E" in run_mqsc(near, "PING CHANNEL(A.B)").stdout
    mqsc(
        far,
        """DEFINE CHANNEL(OPEN) CHLTYPE(SVRCONN)
           SET CHLAUTH(OPEN) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)
           SET CHLAUTH('*') TYPE(USERMAP) CLNTUSER('eve') MCAUSER('qma')""",
    )
    far.admin("user_create", name="eve", attributes={"password": PASSWORD})
    sender, url = Gateway(near, "channel", "A.B"), f"amqp://127.0.0.1:{far.port}"
    for user, options in [("qma", "?channel=OPEN"), ("eve", "")]:
        sender.alter(url=url + options, user=user)
        assert "on the channel DEFAULT" in run_mqsc(near, "PING CHANNEL(A.B)").stderr
    sender.alter(user="qma")
    mqsc(far, "SET CHLAUTH('*') TYPE(USERMAP) CLNTUSER('eve') ACTION(REMOVE)")
    mqsc(far, "SET CHLAUTH(A.B) TYPE(ADDRESSMAP) ADDRESS('127.*') USERSRC(CHANNEL)")
    mqsc(near, "START CHANNEL(A.B)")
    near.put("OUT", ["over"])
    assert bodies(arrivals(far, "IN", 1)) == ["over"]


def test_switching_security_off_opens_nothing(start_broker):
    broker = start_broker(dev=False)
    broker.admin("user_create", name="ann", attributes={"password": PASSWORD})
    mqsc(
        broker,
        """ALTER QMGR CHLAUTH(DISABLED) CONNAUTH(' ')
           ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) CHCKCLNT(NONE)
           DEFINE CHANNEL(MQM) CHLTYPE(SVRCONN) MCAUSER('mqm')
           DEFINE CHANNEL(ADMIN) CHLTYPE(SVRCONN) MCAUSER('admin')
           SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('mqm','ann','anonymous') AUTHADD(ALL)
           REFRESH SECURITY(*)""",
    )
    for channel in ("MQM", "ADMIN", "DEFAULT"):
        with refused(2035):
            broker.connect(user=None, password=None, channel=channel)
        reply = log_in(broker, "ann", channel=channel).admin("queue_create", name="Q")
        assert reply["refused"]["code"] == 2035


def test_certificates_are_required_and_mapped(start_broker, tmp_path):
    tls = tmp_path / "tls"
    baton("cert", "init", "--dir", tls, "--client", "app1", "--client", "other")
    broker = start_broker("--tls", tls, dev=False)
    baton("user", "create", "ann", f"password={PASSWORD}", "--data", broker.data)
    # Proton gives the host that it verifies as the channel's name.
    mqsc(
        broker,
        """DEFINE QLOCAL(Q)
           DEFINE CHANNEL(LOCALHOST) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS13) SSLPEER('CN=app*')
           SET CHLAUTH(LOCALHOST) TYPE(SSLPEERMAP) SSLPEER('CN=*') MCAUSER('mapped')
           SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('mapped','ann','other') AUTHADD(CONNECT)
           SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('mapped') AUTHADD(PUT)""",
    )
    connection = connect(broker, tls, tls / "app1", allowed_mechs="EXTERNAL")
    connection.create_sender("Q").send(Message("mapped"))
    connection.close()
    assert "CURDEPTH(1)" in mqsc(broker, "DISPLAY QLOCAL(Q) CURDEPTH")
    for login in [
        {"certificate": tls / "other", "allowed_mechs": "EXTERNAL"},
        {"user": "ann", "password": PASSWORD, "allowed_mechs": "PLAIN"},
    ]:
        with pytest.raises(ConnectionClosed, match="2035"):
            connect(broker, tls, **login).create_sender("Q")
    wait_until(lambda: broker.log.count("of channel LOCALHOST: block") == 2, "both in the log")
