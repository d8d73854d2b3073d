"""`baton unload` and `baton load`."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import uuid

import pytest
from proton import UNDESCRIBED, Array, Data, Described, Message, char, float32, int32, symbol, ulong

from harness.commands import baton, command
from harness.links import bodies, counted
from harness.sources import select
from harness.waiting import DEADLINE_SECONDS, wait_until


def numbered(count):
    return [Message(body=f"m{n}", durable=True, properties={"n": n}) for n in range(count)]


def every_kind():
    properties = {"i": int32(-1), "u": ulong(2**64 - 1), "f": float32(0.1), "c": char("é")}
    properties |= {"id": uuid.UUID(int=7), "b": b"\0\xff", "not a name": symbol("<&>"), "z": None}
    fields = {"id": uuid.UUID(int=1), "correlation_id": b"\1\2", "subject": "订单", "priority": 4}
    fields |= {"reply_to": "R", "group_id": "g", "annotations": {symbol("x-opt-a"): [1]}}
    long = random.Random(8).randbytes(1_200_000)
    values = [None, "", "a\r\n\0", b"\xff", {"k": 1.5}, {1: [2]}, [1, "a"], Described(ulong(9), 1)]
    values += [Array(UNDESCRIBED, Data.INT, 1, 2), long[:600_000].hex()]
    messages = [Message(body=it, durable=True, properties=properties, **fields) for it in values]
    messages += [Message(body=it, inferred=True) for it in (b"", [1, None], long)]
    two_sections_and_a_footer = b"\0\x53\x75\xa0\1a\0\x53\x75\xa0\1b\0\x53\x78\xc1\5\2\xa3\1k\x41"
    return [*messages, two_sections_and_a_footer]


def test_unload_then_load_keeps_every_byte(broker, tmp_path):
    broker.put("Q", every_kind())
    original = [each.encoded for each in broker.browse("Q")]
    for name, options in (("copy.txt", []), ("copy.jsonl", ["--consume"])):
        report = baton(broker, "unload", "Q", "-f", tmp_path / name, "--json", *options)
        assert json.loads(report.stdout)["unloaded"] == len(original)
        assert broker.depth("Q") == (0 if options else len(original))
        assert baton(broker, "load", name, "-f", tmp_path / name).stderr == ""
        assert [each.encoded for each in broker.browse(name)] == original
    assert (tmp_path / "copy.txt").read_text().startswith("* DMPMQMSG Version:")
    assert json.loads((tmp_path / "copy.jsonl").read_text().split("\n")[2])["body"] == "a\r\n\0"


def test_a_selector_and_a_count_choose_and_a_file_is_never_overwritten_unasked(broker, tmp_path):
    broker.put("Q", numbered(6))
    file = tmp_path / "q.txt"
    baton(broker, "unload", "Q", "-f", file, "--consume", "-s", "n > 1", "-n", "2")
    assert "--append" in baton(broker, "unload", "Q", "-f", file, "--consume", status=1).stderr
    other = ["--append", "--consume", "--format", "jsonl"]
    assert "another format" in baton(broker, "unload", "Q", "-f", file, *other, status=1).stderr
    assert "2459" in baton(broker, "unload", "Q", "-f", file, "--force", "-s", "=", status=1).stderr
    assert "regular file" in baton(broker, "unload", "Q", "--consume", status=2).stderr
    baton(broker, "unload", "Q", "-f", file, "--consume", "--append", "-s", "n = 5")
    assert counted(broker.browse("Q")) == [("m0", 0), ("m1", 0), ("m4", 0)]
    baton(broker, "load", "COPY", stdin=file.read_text() + baton(broker, "unload", "Q").stdout)
    assert bodies(broker.browse("COPY")) == ["m2", "m3", "m5", "m0", "m1", "m4"]

    broker.create("STRICT", order="strict")
    broker.put("STRICT", numbered(5))
    baton(broker, "unload", "STRICT", "-f", file, "--consume", "--force")
    assert (broker.depth("STRICT"), file.read_text().count("A VER")) == (0, 5)


def test_a_full_disk_loses_nothing_and_leaves_a_whole_file(broker, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    broker.put("Q", numbered(600))
    file = tmp_path / "q.jsonl"
    words = command(broker, "unload", "Q", "-f", file, "--consume")
    failed = subprocess.run(words, preexec_fn=limit_files, capture_output=True, text=True, env={})
    written = [json.loads(line)["body"] for line in file.read_text().splitlines()]
    assert failed.returncode == 1
    assert f"Wrote {len(written)} messages; the rest stay queued" in failed.stderr
    assert 0 < len(written) < 600
    assert [(it, 0) for it in written] + counted(broker.browse("Q")) == [
        (f"m{n}", 0) for n in range(600)
    ]


@pytest.mark.parametrize("name", ["q.txt", "q.jsonl"])
def test_an_unload_that_is_killed_loses_nothing_of_long_messages(broker, tmp_path, name):
    def die_inside_a_message():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_001, 1_000_001))

    def cut_off(complaint):
        assert "cut short" in baton(broker, "load", "COPY", "-f", file, status=1).stderr
        os.truncate(file, int(re.findall(r"truncate -s (\d+)", complaint)[0]))

    long = random.Random(8).randbytes(5_000_000)
    contents = [b"first", long, long[:1_000_000].hex(), b"last"]
    broker.put("Q", [Message(body=it, durable=True, inferred=True) for it in contents])
    file = tmp_path / name
    unload = ["unload", "Q", "-f", file, "--consume", "--append"]
    words = command(broker, *unload)
    died = subprocess.run(words, preexec_fn=die_inside_a_message, env={}, timeout=DEADLINE_SECONDS)
    assert died.returncode == -signal.SIGXFSZ
    broker.expect("Q", depth=4, held=0)
    cut_off(baton(broker, *unload, status=1).stderr)

    with subprocess.Popen([*words, "--wait", "forever"], env={}) as running:
        try:
            wait_until(lambda: file.stat().st_size > 1_000_000, "a part of the long message")
        finally:
            running.kill()
    broker.expect("Q", held=0)
    again = subprocess.run(words, capture_output=True, text=True, env={}, timeout=DEADLINE_SECONDS)
    if again.returncode != 0:
        cut_off(again.stderr)
        baton(broker, *unload)
    assert broker.depth("Q") == 0
    baton(broker, "load", "COPY", "-f", file)
    assert list(dict.fromkeys(bodies(broker.browse("COPY")))) == contents


def test_a_waiting_unload_takes_what_comes_until_it_is_stopped(broker, tmp_path):
    file = tmp_path / "q.jsonl"
    words = command(broker, "unload", "Q", "-f", file, "--consume", "--wait", "forever")
    broker.put("Q", ["first"])
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env={}) as unload:
        try:
            broker.expect("Q", dequeued=1)
            broker.put("Q", ["second"])
            broker.expect("Q", dequeued=2)
            assert file.read_text().count("\n") == 2
        finally:
            unload.terminate()
        assert unload.communicate(timeout=DEADLINE_SECONDS)[0].startswith("Moved 2 messages")


def test_a_failed_load_says_how_much_was_loaded(broker):
    lines = [json.dumps({"body": f"m{n}"}) + "\n" for n in range(7)]
    failed = baton(broker, "load", "Q", stdin="".join(lines)[:-4], status=1)
    assert "standard input:7:" in failed.stderr
    assert "Nothing was loaded" in failed.stderr

    broker.alter("Q", max_depth=5)
    failed = baton(broker, "load", "Q", stdin="".join(lines), status=1)
    assert "standard input:6: 2053" in failed.stderr
    assert broker.depth("Q") == 0
    failed = baton(broker, "load", "Q", "--batch", "2", stdin="".join(lines), status=1)
    assert "Loaded 4 messages; go on with --skip 4" in failed.stderr

    broker.alter("Q", max_depth=0)
    broker.admin("manager_alter", attributes={"max_unit_messages": "2"})
    baton(broker, "load", "Q", "--skip", "4", stdin="".join(lines))
    broker.crash_and_restart()
    assert bodies(broker.browse("Q")) == [f"m{n}" for n in range(7)]


def test_a_load_tells_of_duplicates_that_the_queue_drops(broker):
    broker.put("Q", [Message(body="once", durable=True, properties={"BATON_DEDUP_ID": "1"})])
    file = baton(broker, "unload", "Q").stdout
    again = baton(broker, "load", "Q", "--json", stdin=file)
    assert json.loads(again.stdout) == {"queue": "Q", "loaded": 0, "duplicates": 1, "warnings": 0}
    assert "--no-dedup" in again.stderr
    baton(broker, "load", "Q", "--no-dedup", stdin=file)
    assert broker.depth("Q") == 2


@pytest.mark.parametrize(("order", "encoding"), [("big", 273), ("little", 546)])
def test_ibms_messages_can_be_selected_and_read(broker, client, order, encoding):
    def numbers(*values):
        return b"".join(it.to_bytes(4, order) for it in values)

    folder = "<usr><n dt='i4'>7</n></usr> ".encode("utf-16-be" if order == "big" else "utf-16-le")
    header = b"RFH " + numbers(2, 40 + len(folder), encoding, 1386) + b"MQSTR   "
    data = header + numbers(0, 1200, len(folder)) + folder + "订单".encode("gbk")
    file = f"A FMT MQHRF2\nA ENC {encoding}\nA MSI {'0A' * 24}\nX {data.hex()}\n"
    every = bytes(range(256))
    file += "".join(f"A FMT MQSTR\nA CCS {it}\nX {every.hex()}\n" for it in (37, 500, 819, 930))
    assert (
        "standard input:14: 2119 MQRC_NOT_CONVERTED"
        in baton(broker, "load", "Q", stdin=file).stderr
    )
    chosen = select(client, "Q", f"n = 7 AND JMSMessageID = 'ID:{'0a' * 24}'").drain()
    assert bodies(chosen) == ["订单"]
    texts = [every.decode(it) for it in ("cp037", "cp500", "latin-1")]
    assert bodies(client.receiver("Q").drain()) == [*texts, every]
