"""`baton top` on a pseudo-terminal."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from harness.commands import baton, command
from harness.sites import Sites
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

HOME, ENTER, LEAVE = "\x1b[H", "\x1b[?1049h", "\x1b[?25h\x1b[?1049l"
STYLE = re.compile(r"\x1b\[(2K|[\d;]*m)")
HOSTILE = "evil\x1b]0;title\x07\x9b2J"


class Terminal:
    def __init__(self, broker, rows=40, columns=120):
        self.ours, self.theirs = os.openpty()
        self.modes = termios.tcgetattr(self.theirs)
        self.written = b""
        self.resize(rows, columns)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        words = command(broker, "top", "--interval", "100ms")
        self.process = subprocess.Popen(words, env={"TERM": "xterm"}, **ends)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.ours)
        os.close(self.theirs)

    def resize(self, rows, columns):
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.written += os.read(self.ours, 1 << 16)
        return self.written.decode(errors="replace")

    def lines(self):
        """Those of the last whole frame."""
        frames = self.text().split(HOME)[1:-1]
        return STYLE.sub("", frames[-1]).split("\r\n") if frames else []

    def line_with(self, pattern):
        def find():
            return next((line for line in self.lines() if re.search(pattern, line)), None)

        return wait_until(find, f"{pattern!r} on the screen")

    def queues(self):
        return [found[0] for line in self.lines() if (found := re.match(r"Q\.\w+", line))]

    def press(self, key):
        os.write(self.ours, key)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A full queue, a deep one, and an ordered one whose turn is held while another waits."""
    with Sites(tmp_path_factory.mktemp("top")) as sites:
        [broker] = sites.start("A")
        broker.create("Q.FULL", max_depth=2)
        broker.create("Q.TURN", order="strict")
        for name, count in [("Q.FULL", 2), ("Q.ZDEEP", 30), ("Q.TURN", 1)]:
            broker.put(name, ["x"] * count)
        broker.connect(name=HOSTILE).receiver("Q.TURN").get()
        waiter = broker.connect()
        waiter.receiver("Q.TURN").grant(1)
        waiter.admin("status")
        yield broker


def test_a_frame_has_problems_first_and_keys_sort_it(busy):
    with Terminal(busy) as terminal:
        terminal.line_with(r"CRITICAL .*Q\.FULL")
        # One frame, since the words of an alert change with time.
        assert re.search(r"(?s)CRITICAL [^\n]*Q\.FULL.*\nQUEUES", "\n".join(terminal.lines()))
        terminal.line_with(r"Q\.FULL +2 +100% ")
        terminal.line_with(r"\$sys\.failsafe +ready +33 ")
        terminal.line_with(r"DEFAULT +client")
        assert terminal.queues()[:3] == ["Q.ZDEEP", "Q.FULL", "Q.TURN"]
        terminal.press(b"n")
        eventually(lambda: terminal.queues()[:3], ["Q.FULL", "Q.TURN", "Q.ZDEEP"])


def test_who_holds_the_turn_is_shown_without_control_characters(busy):
    with Terminal(busy) as terminal:
        terminal.line_with(r"Q\.TURN +connection \d+ evil\\u\{1b\}.* 1$")
        assert not re.search("\x1b]|\x07|\x9b", terminal.text())


@pytest.mark.parametrize(("rows", "columns"), [(24, 80), (12, 30), (1, 1)])
def test_a_frame_follows_the_size_of_the_screen(busy, rows, columns):
    with Terminal(busy) as terminal:
        eventually(lambda: len(terminal.lines()), 40)
        terminal.resize(rows, columns)
        eventually(lambda: len(terminal.lines()), rows)
        assert max(map(len, terminal.lines())) <= columns


@pytest.mark.parametrize(
    "ending", [b"q", b"\x03", signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]
)
def test_the_terminal_is_restored(busy, ending):
    with Terminal(busy) as terminal:
        wait_until(lambda: ENTER in terminal.text(), "the first frame")
        assert termios.tcgetattr(terminal.theirs) != terminal.modes
        (terminal.press if isinstance(ending, bytes) else terminal.process.send_signal)(ending)
        wait_until(lambda: terminal.text().endswith(LEAVE), "the usual screen")
        assert terminal.process.wait(DEADLINE_SECONDS) == 0
        assert termios.tcgetattr(terminal.theirs) == terminal.modes


def test_it_shows_rates_and_outlasts_a_restart(broker):
    broker.put("Q.RING", ["x"])
    with Terminal(broker) as terminal:
        terminal.line_with(r"Q\.RING +1 +- +0 +0 ")
        worker = subprocess.Popen(command(broker, "consume", "Q.RING", "--to", "Q.RING"), env={})
        try:
            terminal.line_with(r"Q\.RING +1 +- +[1-9]\d* +[1-9]\d* ")
        finally:
            worker.kill()
            worker.wait()
        broker.kill()
        terminal.line_with("NOT CURRENT")
        broker.start()
        terminal.line_with("q quit")


def test_off_a_terminal_it_prints_one_frame(busy):
    text = baton(busy, "top", "--interval", "50ms").stdout
    assert (text.count("QUEUES"), "\x1b" in text) == (1, False)
    shown = json.loads(baton(busy, "top", "--interval", "50ms", "--sort", "depth", "--json").stdout)
    assert [queue["depth"] for queue in shown["queues"][:3]] == [30, 2, 1]
    assert ("queue_full", "Q.FULL") in [(it["rule"], it["object"]) for it in shown["problems"]]
