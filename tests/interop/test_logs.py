"""The log: its ids, formats, level and files."""

import json
import os
import re
import select
import subprocess
from collections import Counter
from contextlib import suppress

import pytest
from proton import Message

from harness.access import add_user, log_in
from harness.broker import BINARY, REPOSITORY
from harness.commands import baton
from harness.waiting import DEADLINE_SECONDS, wait_until

TEXT_LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{15}Z +(ERROR|WARN|INFO|DEBUG) (BTN\d{4}) (.+)")
LOG_CALL = re.compile(r"\b(?:error|warn|info|debug|trace|event)!\(\s*(.{0,20})", re.DOTALL)
FORGERY = "x\n2030-01-01T00:00:00.000000Z  INFO BTN0004 QM1 has stopped\u2028\x1b[2J"


def sources():
    """Without the unit tests at their ends."""
    paths = sorted(REPOSITORY.glob("crates/*/src/**/*.rs"))
    return {path: path.read_text().partition("#[cfg(test)]\nmod tests {")[0] for path in paths}


def test_every_log_call_has_an_id():
    calls = [(path, it) for path, text in sources().items() for it in LOG_CALL.findall(text)]
    assert len(calls) > 100
    without = [it for it in calls if not re.match(r'name: "BTN\d{4}",', it[1])]
    # This one passes on the engine's notices, which bring their own.
    assert [(path.name, start[:3]) for path, start in without] == [("notices.rs", "id,")]


def test_each_id_has_one_meaning_which_the_manual_gives():
    used = Counter(it for text in sources().values() for it in re.findall(r'"(BTN\w*)"', text))
    assert [name for name, count in used.items() if count > 1] == []
    manual = (REPOSITORY / "docs/logs.md").read_text()
    listed = dict(rows := re.findall(r"^\| (BTN\d{4}) \| (\w+) \| \S.* \|$", manual, re.MULTILINE))
    assert [name for name, _ in rows] == sorted(used)
    for text in sources().values():
        for level, name in re.findall(r'(\w+)!\(\s*name: "(BTN\d{4})"', text):
            assert listed[name] == level, name


def ids(text):
    return [TEXT_LINE.fullmatch(line)[2] for line in text.splitlines()]


def trace(broker, count, size):
    """Has so many lines logged, each with a number and then that many bytes."""
    traced = {"JMS_TIBCO_MSG_TRACE": "body"}
    messages = [Message(body=f"#{n}#{'x' * size}", properties=traced) for n in range(count)]
    broker.put("Q", messages)


def traced_numbers(text):
    return [int(number) for number in re.findall(r"BTN0111 .*#(\d+)#", text)]


def test_the_level_changes_while_it_runs_and_no_name_forges_a_line(start_broker):
    broker = start_broker("--log-level", "warn", dev=False)
    assert broker.admin("log_level") == "warn"
    assert broker.log == ""

    assert broker.admin("log_level", level="DEBUG") == "debug"
    add_user(broker, "app")
    client = log_in(broker, "app", name=FORGERY)
    assert client.admin("log_level", level="error")["refused"]["code"] == 2035
    assert "info or debug" in broker.connect().admin("log_level", level="x")["refused"]["cause"]
    assert broker.admin("log_level", level="error") == "error"
    broker.stop()

    assert set(ids(broker.log)) >= {"BTN0006", "BTN0106", "BTN0201"}
    assert "BTN0004" not in ids(broker.log)
    assert r"(x\n2030-01-01T" in broker.log
    assert "\x1b" not in broker.log
    assert "BTN0006 admin set the log's level to error" in broker.log


def test_json_has_an_object_on_each_line_and_the_cause_of_a_failure(start_broker):
    broker = start_broker("--log-format", "json")
    traced = Message(body=FORGERY + '"}', properties={"JMS_TIBCO_MSG_TRACE": "body"})
    broker.put("Q", [traced])
    command = [BINARY, "serve", "--dev", "--data", broker.data]
    second = run(command, BATON_LOG_FORMAT="json")
    broker.stop()

    lines = [json.loads(line) for line in (broker.log + second.stderr).splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "id", "message")}
    by_id = {line["id"]: line for line in lines}
    assert by_id["BTN0111"]["message"].endswith('[2J"}')
    assert by_id["BTN0004"]["message"] == "QM1 has stopped"
    assert (second.returncode, by_id["BTN0005"]["level"]) == (1, "error")
    assert "in use by another" in by_id["BTN0005"]["message"]


def run(command, **variables):
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=DEADLINE_SECONDS
    )


def test_files_are_rotated_by_size_and_the_newest_are_kept(start_broker, tmp_path):
    settings = "log_file = 'data/baton.log'\nlog_file_size = '4KiB'\nlog_files = 9"
    (tmp_path / "baton.toml").write_text(settings)
    broker = start_broker("--config", tmp_path / "baton.toml", "--log-files", "2")
    trace(broker, 100, 200)
    broker.stop()

    files = sorted(broker.data.glob("baton.log*"), reverse=True)
    assert [it.name for it in files] == ["baton.log.2", "baton.log.1", "baton.log"]
    assert all(3700 < it.stat().st_size <= 4096 for it in files[:2])
    assert {it.stat().st_mode & 0o777 for it in files} == {0o600}
    text = "".join(it.read_text() for it in files)
    numbers = traced_numbers(text)
    assert numbers == list(range(numbers[0], 100))
    assert ids(text)[-1] == "BTN0004"
    assert broker.log == ""


def test_a_log_that_fails_or_hangs_stops_nothing_and_owns_up(start_broker, tmp_path):
    path = tmp_path / "baton.log"
    broker = start_broker("--log-file", path)
    wait_until(lambda: "BTN0950" in path.read_text(), "the last line of the start")
    path.unlink()
    path.mkdir()
    trace(broker, 3, 1)
    broker.await_log("BTN0007")
    assert ids(broker.log) == ["BTN0007"]

    # Opening a pipe that nobody reads never returns.
    path.rmdir()
    os.mkfifo(path)
    trace(broker, 700, 8000)
    assert broker.depth("Q") == 703

    pipe, text = os.open(path, os.O_RDWR), b""
    with open(pipe, "rb", buffering=0) as reader:
        while text.count(b"BTN0008") < 2 or not text.endswith(b"\n"):
            assert select.select([reader], [], [], DEADLINE_SECONDS)[0], text[-300:]
            text += reader.read(1 << 16)
    before, during = map(int, re.findall(r"BTN0008 (\d+) lines", text.decode()))
    assert (before, during + len(traced_numbers(text.decode()))) == (3, 700)


def test_a_failure_ends_the_process_though_nobody_reads_standard_error(broker, tmp_path):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    os.set_blocking(writer, True)
    path = tmp_path / "second.log"
    command = [BINARY, "serve", "--dev", "--data", broker.data, "--log-file", path]
    with open(reader), open(writer, "w") as full:
        ended = subprocess.run(command, env={}, stderr=full, timeout=DEADLINE_SECONDS)
    assert (ended.returncode, ids(path.read_text())) == (1, ["BTN0005"])


@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ({"BATON_LOG_LEVEL": "loud"}, 2, "expected error, warn, info or debug"),
        ({"BATON_LOG_LEVLE": "info"}, 2, "did you mean BATON_LOG_LEVEL?"),
        ({"BATON_LOG_FILE": "/proc/none/baton.log"}, 1, "cannot write the log to /proc/none"),
    ],
)
def test_a_wrong_setting_stops_the_start(tmp_path, variables, status, words):
    ended = run([BINARY, "serve", "--dev", "--data", tmp_path], **variables)
    [line] = ended.stderr.splitlines()
    assert ended.returncode == status
    assert words in line


def test_the_command_line_shows_and_sets_the_level(broker):
    assert baton(broker, "log", "level").stdout == "info\n"
    baton(broker, "log", "level", "debug")
    assert json.loads(baton(broker, "log", "level", "--json").stdout) == {"level": "debug"}
    assert "debug" in baton(broker, "log", "level", "loud", status=1).stderr
