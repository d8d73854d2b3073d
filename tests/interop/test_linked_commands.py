"""The binary under the names of IBM's and TIBCO's commands."""

import json

import pytest

from harness.daemons import free_ports
from harness.shell import Shell
from harness.waiting import eventually

QUEUES = "DEFINE QLOCAL(ORDERS) MAXDEPTH(7)\nDEFINE QLOCAL(COPY)\nDEFINE PROCESS(SHIP)\n"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A shell whose default queue manager is QM1, with QM2 beside it."""
    shell = Shell(tmp_path_factory.mktemp("home"))
    try:
        shell.run("crtmqm -q QM1; crtmqm QM2; strmqm; strmqm QM2; runmqsc", given=QUEUES)
        yield shell
    finally:
        shell.kill_managers()


def test_a_life_from_creation_to_deletion(shell):
    shell.write("x.mqsc", QUEUES)
    said = shell.run(
        "crtmqm QM1; strmqm QM1; runmqsc QM1 < x.mqsc; dmpmqcfg -m QM1; dspmq;"
        "endmqm -w QM1; dspmq; dltmqm QM1; dspmq"
    )
    assert "All valid MQSC commands were processed." in said
    assert "DEFINE QLOCAL('ORDERS')" in said
    assert [line for line in said.splitlines() if line.startswith("QMNAME")] == [
        f"{'QMNAME(QM1)':58}STATUS({status})" for status in ("Running", "Ended normally")
    ]
    assert said.endswith("queue manager 'QM1' deleted.\n")
    assert list(shell.root.iterdir()) == []


def test_each_state_has_ibms_exit_status(shell):
    def status():
        return shell.run("dspmq -m A.B -n").split(None, 1)[1].strip()

    for command, code in [("strmqm", 16), ("endmqm", 16), ("dltmqm", 16), ("dspmq -m", 72)]:
        shell.run(f"{command} A.B", code)
    shell.run("crtmqm ../up", 72)
    shell.run("strmqm", 72)
    assert shell.run("crtmqm -z A.B") == ""
    assert "AMQ8110E" in shell.run("crtmqm A.B", 8)
    assert "AMQ8146E" in shell.run("endmqm A.B", 40)
    assert "AMQ8146E" in shell.run("runmqsc A.B", 20)
    assert "strmqm A.B" in shell.run("baton status --qmgr A.B", 1)
    shell.run("strmqm A.B; baton queue create Q --qmgr A.B; baton put Q kept --qmgr A.B")
    shell.run("strmqm A.B", 5)
    shell.run("dltmqm A.B", 5)
    shell.kill_managers()
    assert status() == "STATUS(ENDED UNEXPECTEDLY)"
    assert shell.run("strmqm -z A.B; baton get Q --qmgr A.B; endmqm -z -i A.B") == "kept"
    assert status() == "STATUS(ENDED IMMEDIATELY)"
    assert "Quiesce request accepted" in shell.run("strmqm A.B; endmqm A.B")
    eventually(status, "STATUS(ENDED NORMALLY)")


def test_crtmqms_flags_take_effect_or_say_that_they_do_not(shell):
    [port] = free_ports(1)
    shell.write("auto/a.mqsc", "DEFINE QLOCAL(DEAD)")
    said = shell.run(f'crtmqm -lc -lf8192 -p {port} -u DEAD -c "Ann\'s" -x 50 -ic auto QM1')
    assert "-lc has no effect" in said
    assert "-lf has no effect" in said
    shown = shell.run("strmqm QM1; runmqsc QM1", given="DIS QMGR ALL\nDIS QL(DEAD)")
    for expected in ("DEADQ(DEAD)", "DESCR(Ann's)", "MAXUMSGS(50)", "QUEUE(DEAD)"):
        assert expected in shown
    login = "--login admin --password-file mqm/qmgrs/QM1/data/admin.secret"
    assert "QM1" in shell.run(f"baton status {login}", MQSERVER=f"C/TCP/127.0.0.1({port})")
    for flags in ("-sx", "-y", "-p 70000", "-x 0", "-u 'a b'", "-ic absent", "EXTRA"):
        assert "Usage: crtmqm" in shell.run(f"crtmqm {flags} QM2", 39)
    assert [path.name for path in shell.root.iterdir()] == ["QM1"]


def test_endmqm_ends_a_node_that_is_a_standby(shell):
    replicas = ",".join(f"{node}=127.0.0.1:{port}" for node, port in enumerate(free_ports(3), 1))
    shell.run("crtmqm QM1")
    secret = shell.write("secret", "0123456789abcdef" * 4)
    secret.chmod(0o600)
    with (shell.root / "QM1/baton.toml").open("a") as config:
        config.write(f'node = 1\nreplicas = "{replicas}"\nreplica_secret = "{secret}"\n')
    assert "Running as standby" in shell.run("strmqm QM1; dspmq")
    assert "Ended normally" in shell.run("endmqm -w QM1; dspmq")


def test_a_start_that_fails_says_why(shell):
    shell.write("bad.mqsc", "\nDEFINE QLOCAL(Q) COLOUR(RED)")
    assert "bad.mqsc:2: AMQ8405" in shell.run("crtmqm QM1; strmqm -ic bad.mqsc QM1", 71)


def test_what_belongs_to_others_is_left_alone(shell):
    theirs = shell.root / "REAL/qm.ini"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    assert "was not made by" in shell.run("dltmqm REAL", 16)
    shell.run("crtmqm REAL", 8)
    assert (shell.run("dspmq"), theirs.read_text()) == ("", "theirs")
    program = shell.write("other/runmqsc", "theirs")
    assert "another program" in shell.run("baton compat install other", 1)
    assert (list(program.parent.iterdir()), program.read_text()) == ([program], "theirs")
    assert len(json.loads(shell.run("baton compat install bin --json"))["links"]) == 11


def test_a_name_picks_among_those_that_run(running):
    assert "AMQ8147E" in running.run("runmqsc QM2", 10, given="DISPLAY QLOCAL(ORDERS)")
    assert "MAXDEPTH(7)" in running.run("baton mqsc QM1", given="DISPLAY QLOCAL(ORDERS) ALL")
    first, second = running.run("dspmq -o all").splitlines()
    assert "STATUS(Running) DEFAULT(yes) STANDBY(Not permitted) INSTNAME(" in first
    assert "DEFAULT(no)" in second
    assert "ORDERS" in running.run("tibemsadmin -script -", given="show queues", BATON_QMGR="QM1")


def test_dmpmqcfg_selects_and_lays_out(running):
    def commands(flags):
        lines = running.run(f"dmpmqcfg -o 1line {flags}").splitlines()
        return [line for line in lines if line and not line.startswith("*")]

    [orders] = commands("-t queue -n 'ORD*'")
    assert orders.startswith("DEFINE QLOCAL('ORDERS') ")
    assert "MAXDEPTH(7)" in orders
    assert [line.split()[1] for line in commands("-t prcs")] == ["PROCESS('SHIP')"]
    assert not any("ORDERS" in line for line in commands("-x chlauth"))
    assert "BOTHRESH(0)" in commands("-a -n ORDERS")[0]
    copy = "crtmqm QM3; strmqm QM3; dmpmqcfg -a -o 2line | runmqsc QM3"
    running.run(copy)
    assert commands("-m QM3") == commands("")
    assert "setmqaut" in running.run("dmpmqcfg -o setmqaut", 2)
    running.run("endmqm -i QM3; dltmqm QM3")


def test_dmpmqmsg_saves_loads_copies_and_moves(running):
    def bodies(queue):
        return running.run(f"baton browse {queue} --qmgr QM1").split()

    running.run("baton put ORDERS a b c --qmgr QM1; dmpmqmsg -m QM1 -i ORDERS -f saved")
    assert "not supported" in running.run("dmpmqmsg -I ORDERS -f some -s b", 2)
    running.run("dmpmqmsg -I ORDERS -f saved", 1)
    running.run("dmpmqmsg -oCOPY -fsaved -r2..3; dmpmqmsg -i ORDERS -o COPY -r '#1'")
    assert (bodies("ORDERS"), bodies("COPY")) == (list("abc"), list("bca"))
    running.run("dmpmqmsg -I COPY -o ORDERS -r '#2'")
    assert (bodies("ORDERS"), bodies("COPY")) == (list("abcbc"), ["a"])
    assert "A PRI 4" in running.run("dmpmqmsg -I COPY -f stdout > taken; cat taken")
    assert bodies("COPY") == []
    running.run("dmpmqmsg -i ORDERS -f /dev/null; ! dmpmqmsg -I ORDERS -f /dev/null -r 1")
    assert "Purged 5 messages" in running.run("dmpmqmsg -m QM1 -I ORDERS -f /dev/null")


def test_runmqdlq_runs_a_rules_table(running):
    running.run(
        "export BATON_QMGR=QM2; baton queue create FROM backout_threshold=1; baton put FROM lost;"
        "baton queue create TO; baton consume FROM --exec false --wait 100ms"
    )
    rules = "WAIT(NO)\nACTION(FWD) FWDQ(TO) HEADER(NO)\n"
    running.run("runmqdlq SYSTEM.DEAD.LETTER.QUEUE QM2", given=rules)
    assert running.run("baton browse TO --qmgr QM2").strip() == "lost"
    elsewhere = "INPUTQ(TO) INPUTQM(QM2) WAIT(NO)\nACTION(DISCARD)\n"
    assert "1 left on TO" in running.run("runmqdlq", given=elsewhere)
    assert "2058" in running.run("runmqdlq", 1, given=elsewhere, BATON_QMGR="QM1")


def test_mqrc_names_a_code(running):
    for code in ("2035", "0x7f3", "MQRC_NOT_AUTHORIZED", "-f 2034 -l 2036"):
        assert running.run(f"mqrc {code}") == "\n      2035  0x000007f3  MQRC_NOT_AUTHORIZED\n\n"
    assert "No matching" in running.run("mqrc 1", 1)
