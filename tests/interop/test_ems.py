"""`baton ems` and `baton import ems`, and that what they define takes effect."""

import json
import os
import pty
import re
import select
import subprocess

import pytest
from proton import Message

from harness.access import PASSWORD, denied, log_in
from harness.broker import BINARY, DEAD_LETTER_QUEUE, Broker
from harness.errors import RefusedError, refused
from harness.links import bodies
from harness.sites import arrivals
from harness.sources import consumed, subscribe
from harness.waiting import DEADLINE_SECONDS, eventually

SETTINGS = {key: value for key, value in os.environ.items() if not key.startswith("BATON_")}
ESTATE = {
    "tibemsd.conf": "server = QM1\nlisten = tcp://127.0.0.1:0\nauthorization = disabled\n"
    "max_msg_memory = 128MB\nacl_list = acl.conf\n"
    + "".join(
        f"{kind} = {kind}.conf\n"
        for kind in ["queues", "topics", "stores", "bridges", "durables", "users", "groups"]
    ),
    "queues.conf": "work.> maxmsgs=2\nwork.full\nwork.ring overflowPolicy=discardOld\n"
    "brief expiration=1msec\nfragile maxRedelivery=2\nalone exclusive\nplain\n"
    "signed sender_name_enforced,secure\nfast store=fast\ncopies\n",
    "topics.conf": "news.>\n",
    "stores.conf": "[fast]\n  type = file\n  file = fast.db\n  mode = async\n",
    "bridges.conf": '[topic:news.*]\n  queue=copies selector="size > 1"\n',
    "durables.conf": "news.eu reader clientid=books\n",
    "users.conf": 'admin::"Administrator"\nann:$2$c2VjcmV0:"Ann"\nbob::"Bob"\nops::"Operator"\n',
    "groups.conf": '$admin:"Administrators"\n  admin\n  ops\nsenders:""\n  ann\n',
    "acl.conf": "QUEUE=signed GROUP=senders PERM=send\n",
}


def run(*arguments, **options):
    return subprocess.run(
        [BINARY, *arguments],
        env=SETTINGS,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        **({"input": ""} | options),
    )


def baton(broker, *arguments, status=0, **options):
    where = ["--url", broker.url] if broker.dev else ["--data", broker.data]
    finished = run(*where, *arguments, **options)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout


def ems(broker, script, status=0):
    return baton(broker, "ems", input=script, status=status)


def write(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("ems") / "config", ESTATE)


@pytest.fixture(scope="module")
def site(folder):
    broker = Broker(folder.parent / "data", folder.parent / "broker.log", dev=False)
    broker.start()
    try:
        baton(broker, "import", "ems", folder)
        ems(broker, f"set password ann {PASSWORD}\nset password ops {PASSWORD}")
        yield broker
    finally:
        broker.discard()


def test_limits_take_effect(site):
    site.put("work.full", ["1", "2"])
    with site.connect() as client, refused(2053):
        client.sender("work.full").send("3")
    site.put("work.ring", ["1", "2", "3"])
    assert bodies(site.browse("work.ring")) == ["2", "3"]
    site.put("brief", ["gone"])
    site.expect("brief", depth=0, expired=1)


def test_delivery_properties_take_effect(site):
    site.put("fragile", ["poison"])
    site.put("alone", ["1", "2"])
    site.put("plain", list("abcdefgh"))
    with site.connect() as client:
        receiver = client.receiver("fragile")
        for _ in range(2):
            receiver.get().modify(failed=True)
        site.expect(DEAD_LETTER_QUEUE, depth=1)
        first, second = client.receiver("alone"), client.receiver("alone")
        assert (second.drain(), bodies(first.take(2))) == ([], ["1", "2"])
        greedy = client.receiver("plain")
        greedy.grant(100)
        assert [greedy.next().body for _ in range(5)] == list("abcde")
        assert site.show("plain")["held"] == 5


def test_bridges_durables_and_stores_take_effect(site, folder):
    site.put("topic://news.eu", [Message(body=n, properties={"size": n}) for n in (1, 2)])
    assert bodies(site.browse("copies")) == [2]
    with site.connect(name="books") as client:
        assert consumed(subscribe(client, "news.eu", "reader", durable=True)) == [1, 2]
    site.put("fast", [Message(body="m", durable=True)])
    store = site.admin("store_show", name="fast")
    assert (store["mode"], store["messages"]) == ("async", 1)
    assert {path.name: path.read_text() for path in folder.iterdir()} == ESTATE


def test_nobody_gets_more_than_the_acl_gives(site):
    with log_in(site, "ann") as ann:
        ann.sender("signed").send("hello")
        with denied(site, "receive"):
            ann.receiver("signed")
        with denied(site, "send"):
            ann.sender("plain")
    [message] = site.browse("signed")
    assert message.message.properties["JMS_TIBCO_SENDER"] == "ann"
    for user, password in [(None, None), ("bob", "x"), ("ann", "$2$c2VjcmV0")]:
        with pytest.raises(RefusedError):
            site.connect(user=user, password=password)


def test_importing_again_changes_nothing_and_keeps_passwords(site, folder):
    before = site.admin("definitions")
    assert json.loads(baton(site, "import", "ems", folder, "--json"))["changed"]
    assert site.admin("definitions") == before
    log_in(site, "ann").close()


def test_a_check_or_a_mistake_changes_nothing(site, tmp_path):
    before = site.admin("definitions")
    files = {"stores.conf": "[new]\n", "queues.conf": "good store=new\n"}
    report = baton(site, "import", "ems", write(tmp_path / "a", files), "--check")
    assert "queues (good)" in report
    files["queues.conf"] += "bad maxmsgs=many\n"
    printed = baton(site, "import", "ems", write(tmp_path / "b", files), "--json", status=1)
    [error] = [each for each in json.loads(printed)["findings"] if each["verdict"] == "error"]
    assert error["at"] == {"file": str(tmp_path / "b/queues.conf"), "line": 2}
    script = "create user u password=p\ndelete queue fast\ncreate queue plain\nshutdown\n"
    report = baton(site, "ems", "--check", input=script, status=1)
    assert re.search(r"Errors\n  standard input:3: Queue 'plain' already exists.*\n\n", report)
    assert site.admin("definitions") == before


def test_the_flags_are_those_of_tibemsadmin(site, tmp_path):
    script, password = tmp_path / "a.ems", tmp_path / "password"
    script.write_text("whoami\ncreate queue plain\ncreate queue made\ndelete queue made\nY\n")
    password.write_text(PASSWORD)
    server = f"tcp://127.0.0.1:{site.port}"
    flags = ["ems", "-server", server, "-script", script, "-pwdfile", password, "-user"]
    stopped = run(*flags, "ops")
    assert stopped.stdout.startswith(f"Connected to: {server}\nCommand: whoami\nops\n")
    assert (stopped.returncode, stopped.stdout.endswith(f"({script}:2)\n")) == (1, True)
    ignoring = run(*flags, "ops", "-ignore")
    assert (ignoring.returncode, "'made' has been deleted" in ignoring.stdout) == (0, True)
    assert "Not authorized to execute command" in run(*flags, "ann").stdout
    assert run(*flags, "ops", "-ignore", "-password", "-wrong").returncode == 1
    typed = run("ems", input=f"connect {server}\nops\n{PASSWORD}\nwhoami\n")
    assert typed.stdout == f"Connected to: {server}\nops\n"


def test_a_password_on_the_next_line_is_taken_and_not_shown(site):
    flags = ["ems", "-server", f"tcp://127.0.0.1:{site.port}", "-user", "ops", "-password"]
    typed = run(*flags, PASSWORD, input=f"create user cy\nset password cy\n{PASSWORD}\n")
    assert (typed.returncode, PASSWORD.lower() in typed.stdout.lower()) == (0, False)
    log_in(site, "cy").close()


def test_a_script_that_only_exits_tells_whether_the_login_works(site):
    flags = ["ems", "-server", f"tcp://127.0.0.1:{site.port}", "-user", "ops", "-password"]
    assert run(*flags, PASSWORD, input="exit\n").returncode == 0
    wrong = run(*flags, "wrong", input="exit\n")
    assert (wrong.returncode, "Error: Failed to connect" in wrong.stdout) == (1, True)


def test_connections_are_shown_by_type(site):
    def shown(filters):
        rows = ems(site, f"show connections {filters}").splitlines()[2:]
        return sorted(name for name in ("worker", "listener") for row in rows if name in row)

    with site.connect(name="worker") as worker, site.connect(name="listener") as listener:
        worker.receiver("work.waiting")
        subscribe(listener, "news.us")
        assert (shown("type=q"), shown("type=t")) == (["worker"], ["listener"])
        assert (shown("full"), shown("user=ann")) == (["listener", "worker"], [])
        assert re.search(r"\n\* work\.waiting +\S+ +0 +1 ", ems(site, "show queues dynamic"))
        [number] = re.findall(r"(\d+) +admin +Q +work\.waiting", ems(site, "show consumers"))
        ems(site, f"delete connection {number}")
        with pytest.raises(RefusedError):
            worker.wait_for_close()
        worker.close = worker.vanish


def test_figures_and_users_are_shown(site):
    ems(site, "create queue tally.a\ncreate queue tally.b\ncreate durable news.asia pooled")
    site.put("tally.a", ["1", "2"])
    site.put("tally.b", ["3"])
    assert re.search(r"\n<total> +3 +0\n", ems(site, "show stat queue tally.* wide"))
    with site.connect() as client:
        subscribe(client, "news.asia", "pooled", durable=True, capabilities=["shared", "global"])
        assert re.search(r" pooled +Y +admin ", ems(site, "show durables"))


def test_a_terminal_completes_and_asks_before_deleting(site, tmp_path):
    ours, theirs = pty.openpty()
    settings = SETTINGS | {"HOME": str(tmp_path), "TERM": "xterm"}
    command = [BINARY, "ems", "--data", site.data]
    shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=settings)

    def expect(*texts):
        seen = b""
        while not re.search(".*".join(map(re.escape, texts)), seen.decode(), re.DOTALL):
            assert select.select([ours], [], [], DEADLINE_SECONDS)[0], seen
            seen += os.read(ours, 4096)

    try:
        expect("QM1> ")
        for typed, *answers in [
            ("cre\t queue typed\r", "has been created", "QM1> "),
            ("delete queue typed\r", "(yes,no)? "),
            ("no\r", "Nothing was done", "QM1> "),
            ("exit\r", "bye"),
        ]:
            os.write(ours, typed.encode())
            expect(*answers)
        assert shell.wait(DEADLINE_SECONDS) == 0
    finally:
        shell.kill()
        os.close(ours)
        os.close(theirs)
    assert site.depth("typed") == 0


def test_the_suggested_settings_start_a_server_with_tls(site, tmp_path):
    assert run("cert", "init", "--dir", tmp_path / "tls", "--host", "localhost").returncode == 0
    main, toml = tmp_path / "tibemsd.conf", tmp_path / "baton.toml"
    main.write_text(
        "server = EMS-SERVER\nlisten = tcp://127.0.0.1:0\nlisten = ssl://127.0.0.1:0\n"
        "max_msg_memory = 1GB\nhandshake_timeout = 9\nft_active = tcp://127.0.0.1:1\n"
        "ft_activation = 20\nserver_timeout_client_connection = 60\nssl_require_client_cert = yes\n"
        "ssl_server_identity = tls/server.pem\nssl_server_key = tls/server.key\n"
        "ssl_server_trusted = tls/ca.pem\n"
    )
    baton(site, "import", "ems", main, "--check", "--toml", toml)
    command = [BINARY, "serve", "--config", toml, "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=SETTINGS) as server:
        try:
            ready = server.stdout.readline()
            found = re.fullmatch(r"EMS-SERVER is ready at amqps://\S+:(\d+) and amqp:\S+\n", ready)
            assert found, toml.read_text()
            flags = ["ems", "-server", f"ssl://localhost:{found[1]}", "-user", "admin"]
            flags += ["-pwdfile", "baton-data/admin.secret", "-ssl_trusted", "tls/ca.pem"]
            options = {"input": "show state", "cwd": tmp_path}
            assert "requires a client certificate" in run(*flags, **options).stdout
            assert "EMS-SERVER" in run(*flags, "-ssl_identity", "tls/app.pem", **options).stdout
        finally:
            server.kill()
    toml.write_text("# mine\n")
    baton(site, "import", "ems", main, "--check", "--toml", toml, status=1)
    assert toml.read_text() == "# mine\n"


def test_an_imported_route_carries_messages(sites, tmp_path):
    near, far = sites.start("AB")
    route = f"[{far.name}]\n  url = tcp://127.0.0.1:{far.port}\n"
    files = {"routes.conf": route, "queues.conf": f"orders@{far.name} global\n"}
    ems(far, f"create route {near.name}\ncreate queue orders global")
    baton(near, "import", "ems", write(tmp_path / "near", files))
    eventually(lambda: "running" in ems(near, "show routes"), True)
    near.put("orders", ["over"])
    assert bodies(arrivals(far, "orders", 1)) == ["over"]
