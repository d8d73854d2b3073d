"""Waiting for conditions, always with a deadline."""

import time

DEADLINE_SECONDS = 30
POLL_SECONDS = 0.02


def wait_until(condition, what, seconds=DEADLINE_SECONDS):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(POLL_SECONDS)
    return value


def eventually(read, expected, seconds=DEADLINE_SECONDS):
    """Asserts that `read()` comes to return `expected`."""
    deadline = time.monotonic() + seconds
    while (value := read()) != expected:
        assert time.monotonic() < deadline, f"expected {expected!r}, still {value!r}"
        time.sleep(POLL_SECONDS)
