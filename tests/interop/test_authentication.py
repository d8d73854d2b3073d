"""Outside --dev, every connection authenticates: by each mechanism, against each source."""

import json
import secrets
import stat
import time
from contextlib import closing

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from proton import SASL

from harness.errors import RefusedError, refused
from harness.kdc import REALM, Kdc
from harness.links import bodies
from harness.logins import QpidJms, proton_login, sasl_outcome
from harness.rest import Rest, basic
from harness.secured import Secured
from harness.self_signed import SelfSigned
from harness.slapd import GROUPS, PEOPLE, READER, Slapd
from harness.web_service import web_service

# Every password, right or wrong, has this in it, so one search of a log finds any of them.
PASSWORD = secrets.token_hex(8)
WRONG = f"not-{PASSWORD}"
# How every token begins.
TOKEN_START = "eyJhbGci"


@pytest.fixture
def secure(start_broker, tmp_path):
    """Starts a broker with these tables under [auth], and at the end searches it for secrets."""
    started = []

    def start(**tables):
        config = tmp_path / "baton.toml"
        config.write_text(
            "".join(
                f"auth.{table}.{key} = {json.dumps(value, default=str)}\n"
                for table, settings in tables.items()
                for key, value in settings.items()
            )
        )
        started.append(Secured(start_broker("--config", config, dev=False)))
        started[-1].baton("grant", "connect", "--group", "traders")
        return started[-1]

    yield start
    for secured in started:
        broker = secured.broker
        shown = secured.baton("user", "list") + broker.log
        for secret in [PASSWORD, TOKEN_START, broker.secret, "SCRAM-SHA-256$"]:
            assert secret not in shown
        broker.stop()
        for path in filter(lambda it: it.is_file(), broker.data.rglob("*")):
            stored = path.read_bytes()
            assert PASSWORD.encode() not in stored, path
            assert TOKEN_START.encode() not in stored, path


@pytest.fixture(scope="module")
def slapd(tmp_path_factory):
    people = {"Ann (Sales)": "ann", "Bob": "bob", "Root": "admin", "Cy 1": "cy", "Cy 2": "cy"}
    groups = {"traders": ["Ann (Sales)", "Root", "Cy 1", "Cy 2"], "guests": ["Bob"]}
    with Slapd(tmp_path_factory.mktemp("slapd"), PASSWORD, people, groups) as running:
        yield running


@pytest.fixture
def ldap(slapd):
    return {
        "url": slapd.url,
        "bind_dn": READER,
        "bind_password_file": slapd.password_file,
        "user_base": PEOPLE,
        "group_base": GROUPS,
    }


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with (
        Kdc(tmp_path_factory.mktemp("kdc"), PASSWORD, ["ann", "bob", "admin"]) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in running.variables.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture(scope="module")
def qpid_jms(java, java_example, kdc, tmp_path_factory):
    with closing(QpidJms(java, java_example / "lib", kdc, tmp_path_factory.mktemp("jms"))) as jvm:
        yield jvm


@pytest.fixture(params=["Proton", "Qpid JMS"])
def login(request):
    return proton_login if request.param == "Proton" else request.getfixturevalue("qpid_jms").login


@pytest.fixture
def tls(tmp_path):
    return SelfSigned(tmp_path)


@pytest.fixture
def closed(start_broker):
    return start_broker(dev=False)


@pytest.mark.parametrize(
    "credentials",
    [{"user": None}, {"password": "wrong"}, {"user": "nobody"}],
    ids=["anonymous", "wrong password", "unknown user"],
)
def test_strangers_are_refused(closed, credentials):
    with pytest.raises(RefusedError, match="amqp:unauthorized-access"):
        closed.connect(**credentials)
    assert closed.admin("status")["connections"] == 1


def test_skipping_sasl_is_refused(closed):
    with pytest.raises(RefusedError):
        closed.connect(user=None, sasl=False)
    assert closed.admin("status")["connections"] == 1


def test_only_the_owner_can_read_the_secret(closed):
    assert stat.S_IMODE((closed.data / "admin.secret").stat().st_mode) == 0o600
    assert len(closed.secret) >= 16
    assert closed.secret not in closed.log


def test_the_secret_outlasts_a_restart(closed):
    secret = closed.secret
    closed.restart()
    [connection] = closed.connect(password=secret).admin("connection_list")["connections"]
    assert connection["user"] == "admin"


def test_queues_are_not_created_on_first_use(closed):
    client = closed.connect()
    with refused(2085, "amqp:not-found", about="Q"):
        client.sender("Q")
    closed.create("Q")
    client.sender("Q").send("message")
    assert bodies(closed.browse("Q")) == ["message"]


@pytest.mark.parametrize(
    "credentials",
    [{}, {"sasl": False}, {"user": "anyone", "password": "anything"}],
    ids=["anonymous", "no SASL", "any password"],
)
def test_dev_admits_everyone(broker, credentials):
    assert broker.connect(**credentials).admin("status")["status"]["role"] == "active"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", None])
def test_a_built_in_user_logs_in(secure, login, mechanism):
    secured = secure()
    secured.add_user("ann", f"password={PASSWORD}")
    secured.admits(login, "ann", PASSWORD, mechanism, named="ann")
    wrong = secured.refuses(login, "ann", WRONG, mechanism, because="the password is wrong")
    unknown = secured.refuses(login, "bob", PASSWORD, mechanism, because="no built-in user")
    assert wrong == unknown


def test_a_new_password_replaces_the_old_and_outlasts_a_crash(secure):
    secured = secure()
    secured.add_user("ann", f"password={WRONG}")
    secured.baton("user", "alter", "ann", f"password={PASSWORD}")
    secured.broker.crash_and_restart()
    secured.admits(proton_login, "ann", PASSWORD, named="ann")
    secured.refuses(proton_login, "ann", WRONG, because="the password is wrong")


def test_anonymous_clients_need_a_grant(secure, login):
    secured = secure()
    assert "2035" in secured.refuses(login, None, None, "ANONYMOUS", because="anonymous")
    secured.baton("grant", "connect", "--user", "anonymous")
    secured.admits(login, None, None, "ANONYMOUS", named="anonymous")


def test_repeated_failures_are_slowed(secure):
    secured = secure()
    secured.add_user("ann", f"password={PASSWORD}")
    for _ in range(7):
        secured.refuses(proton_login, "ann", WRONG, because="the password is wrong")
    began = time.monotonic()
    secured.refuses(proton_login, "ann", WRONG, because="the password is wrong")
    secured.admits(proton_login, "ann", PASSWORD, named="ann")
    assert time.monotonic() - began >= 1


def test_ldap_users_get_the_rights_of_their_groups(secure, ldap, login):
    secured = secure(ldap=ldap)
    secured.admits(login, "ann", PASSWORD, named="ann")
    secured.admits(login, "ANN", PASSWORD, "PLAIN", named="ann")
    secured.refuses(login, "ann", WRONG, because="result 49")
    secured.refuses(login, "bob", PASSWORD, because="grant connect")
    secured.baton("grant", "connect", "--group", "guests")
    secured.admits(login, "bob", PASSWORD, named="bob")


def test_ldap_users_log_in_over_http(secure, ldap):
    secured = secure(ldap=ldap)
    secured.broker.create("Q")
    secured.baton("grant", "send", "--queue", "Q", "--group", "traders")

    def put(user, password):
        return Rest(secured.broker, basic(user, password)).attempt("put", name="Q", body="m").status

    logins = [("ann", PASSWORD), ("bob", PASSWORD), ("ann", WRONG), ("ann", ""), ("an*", PASSWORD)]
    assert [put(*login) for login in logins] == [201, 403, 401, 401, 401]
    assert secured.broker.depth("Q") == 1
    rest, login = Rest(secured.broker), "/ibmmq/rest/v3/login"
    given = rest.request("POST", login, {"username": "ANN", "password": PASSWORD})
    by_cookie = Rest(secured.broker, {"Cookie": given.headers["Set-Cookie"].split(";")[0]})
    assert by_cookie.request("GET", login).json["user"][0]["name"] == "ann"


def test_an_ldap_group_may_use_a_queue(secure, ldap):
    secured = secure(ldap=ldap)
    secured.broker.create("Q")
    secured.baton("grant", "connect", "--group", "guests")
    secured.baton("grant", "send", "--queue", "Q", "--group", "traders")
    secured.broker.connect(user="ann", password=PASSWORD).sender("Q").send("order")
    with refused(2035):
        secured.broker.connect(user="bob", password=PASSWORD).sender("Q")
    assert secured.broker.depth("Q") == 1


@pytest.mark.parametrize(
    ("user", "because"),
    [
        ("an*", "nor one in LDAP"),
        ("ann)(uid=*", "nor one in LDAP"),
        ("\\61nn", "nor one in LDAP"),
        ("cy", "several entries"),
        ("\N{FULLWIDTH LATIN SMALL LETTER A}dmin", "is reserved"),
    ],
)
def test_ldap_admits_no_pattern_twin_or_administrator(secure, ldap, qpid_jms, user, because):
    secure(ldap=ldap).refuses(qpid_jms.login, user, PASSWORD, because=because)


def test_ldap_is_not_asked_about_an_empty_password(secure, ldap):
    broker = secure(ldap=ldap).broker
    assert sasl_outcome(broker, "PLAIN", f"\0ann\0{PASSWORD}") == SASL.OK
    assert sasl_outcome(broker, "PLAIN", "\0ann\0") == SASL.AUTH


def test_a_built_in_user_hides_its_namesake_in_ldap(secure, ldap):
    secured = secure(ldap=ldap)
    secured.add_user("ann", f"password=own-{PASSWORD}")
    secured.admits(proton_login, "ann", f"own-{PASSWORD}", named="ann")
    secured.refuses(proton_login, "ann", PASSWORD, because="the password is wrong")
    secured.refuses(proton_login, "Ann", PASSWORD, because="a built-in user")


def test_ldap_takes_filters_of_every_kind(secure, ldap):
    filters = {
        "user_filter": "(&(sn=*)(|(uid={user})(cn={user} *))(!(cn=*2))(ou:dn:=people))",
        "group_filter": "(&(cn=tr*d*s)(member:distinguishedNameMatch:={dn}))",
    }
    secure(ldap=ldap | filters).admits(proton_login, "cy", PASSWORD, named="cy")


@pytest.mark.parametrize("start_tls", [False, True], ids=["ldaps", "StartTLS"])
@pytest.mark.parametrize("fault", [None, "UnknownIssuer", "not valid for name"])
def test_ldap_over_tls_checks_the_certificate(secure, ldap, slapd, tls, start_tls, fault):
    url = slapd.url if start_tls else slapd.tls_url
    if fault == "not valid for name":
        url = url.replace("127.0.0.1", "localhost")
    authority = tls if fault == "UnknownIssuer" else slapd.tls
    settings = {"url": url, "start_tls": start_tls, "ca_file": authority.certificate}
    secured = secure(ldap=ldap | settings)
    if fault:
        secured.refuses(proton_login, "ann", PASSWORD, because=fault)
    else:
        secured.admits(proton_login, "ann", PASSWORD, named="ann")


def test_a_directory_that_is_down_is_a_temporary_refusal(secure, ldap, slapd):
    slapd.stop()
    try:
        secured = secure(ldap=ldap)
        secured.add_user("dee", f"password={PASSWORD}")
        assert sasl_outcome(secured.broker, "PLAIN", f"\0ann\0{PASSWORD}") == SASL.TEMP
        secured.admits(proton_login, "dee", PASSWORD, named="dee")
    finally:
        slapd.start()
    secured.admits(proton_login, "ann", PASSWORD, named="ann")


def test_a_kerberos_ticket_names_its_principal(secure, kdc, login):
    secured = secure(kerberos={"service": "amqp"})
    secured.baton("grant", "connect", "--user", f"ann@{REALM}")
    kdc.kinit("ann")
    secured.admits(login, None, None, "GSSAPI", named=f"ann@{REALM}")


def test_kerberos_users_get_their_groups_from_ldap(secure, kdc, ldap, login):
    secured = secure(kerberos={"realm": REALM, "groups_from_ldap": True}, ldap=ldap)
    kdc.kinit("ann")
    secured.admits(login, None, None, "GSSAPI", named="ann")
    kdc.kinit("bob")
    secured.refuses(login, None, None, "GSSAPI", because="grant connect")
    kdc.kinit("admin")
    secured.refuses(login, None, None, "GSSAPI", because="is reserved")


def test_a_ticket_for_another_service_is_refused(secure, kdc, login):
    kdc.kinit("ann")
    secured = secure(kerberos={"service": "other"})
    secured.refuses(login, None, None, "GSSAPI", because="Kerberos refused it")


def test_a_damaged_ticket_is_refused(secure, kdc):
    broker = secure(kerberos={"service": "amqp"}).broker
    for ticket in ["", "`", "`\x0b\x06\x09" + "x" * 9]:
        assert sasl_outcome(broker, "GSSAPI", ticket) == SASL.AUTH


ISSUER = {"issuer": "https://issuer.test", "audience": "baton"}


def public_jwk(key, algorithm):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)


def token(key, algorithm, seconds=600, **claims):
    usual = {"iss": ISSUER["issuer"], "aud": "baton", "sub": "ann", "groups": ["traders"]}
    return jwt.encode(usual | {"exp": time.time() + seconds} | claims, key, algorithm)


def test_a_token_is_checked_against_the_issuers_current_keys(secure, tls, login):
    old, new = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    published = {"keys": [public_jwk(old, "RS256")]}
    with web_service(tls, lambda: published) as url:
        secured = secure(jwt=ISSUER | {"keys_url": url, "ca_file": tls.certificate})
        many_groups = ["traders", *(f"group-{number}" for number in range(500))]
        secured.admits(login, "token", token(old, "RS256", groups=many_groups), named="ann")
        secured.refuses(login, "token", token(old, "RS256", seconds=-1), because="expired")
        secured.refuses(login, "token", token(None, "none"), because="algorithm")
        published["keys"] = [public_jwk(new, "RS256")]
        secured.admits(login, "token", token(new, "RS256"), named="ann")
        secured.refuses(login, "token", token(old, "RS256"), because="no key in the set")


def test_every_algorithm_works_and_a_connection_ends_with_its_token(secure, tmp_path):
    rsa_key = rsa.generate_private_key(65537, 2048)
    keys = {f"{kind}{bits}": rsa_key for kind in ["RS", "PS"] for bits in [256, 384, 512]}
    keys["ES256"] = ec.generate_private_key(ec.SECP256R1())
    keys["ES384"] = ec.generate_private_key(ec.SECP384R1())
    keys["EdDSA"] = ed25519.Ed25519PrivateKey.generate()
    key_set = [public_jwk(key, name) | {"alg": name} for name, key in keys.items()]
    (tmp_path / "keys.json").write_text(json.dumps({"keys": key_set}))
    broker = secure(jwt=ISSUER | {"keys_file": "keys.json"}).broker
    for algorithm, key in keys.items():
        broker.connect(user="token", password=token(key, algorithm)).close()
    client = broker.connect(user="token", password=token(rsa_key, "RS256", seconds=3))
    with pytest.raises(RefusedError, match="expired"):
        client.wait_for_close()


def test_a_callout_decides(secure, tls, login):
    def decide(question):
        is_right = (question["user"], question["password"]) == ("ann", PASSWORD)
        return {"allow": is_right, "user": "ann.lee", "groups": ["traders"]}

    with web_service(tls, decide) as url:
        secured = secure(callout={"url": url, "ca_file": tls.certificate})
        secured.admits(login, "ann", PASSWORD, named="ann.lee")
        secured.refuses(login, "ann", WRONG, because="did not allow")
    secured.refuses(login, "ann", PASSWORD, because="cannot connect")


def test_the_callout_is_asked_only_about_names_that_ldap_lacks(secure, ldap, tls):
    with web_service(tls, lambda _: {"allow": True, "groups": ["traders"]}) as url:
        secured = secure(ldap=ldap, callout={"url": url, "ca_file": tls.certificate})
        secured.admits(proton_login, "dee", WRONG, named="dee")
        secured.refuses(proton_login, "ann", WRONG, because="result 49")
