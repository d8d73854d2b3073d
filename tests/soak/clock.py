"""Time that stands still while the test itself is stopped, as by SIGSTOP or a suspended host."""

import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

POLL_SECONDS = 0.1
# The clock is read many times in this while the test runs.
PAUSE_SECONDS = 1.0
DEADLINE_SECONDS = 60

T = TypeVar("T")


class Clock:
    def __init__(self, source: Callable[[], float] = time.monotonic) -> None:
        self.pauses = 0
        self.woke_at = -math.inf
        self.on_waking: Callable[[], None] = lambda: None
        self._source = source
        self._read_at = source()
        self._seconds = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        with self._lock:
            before, self._read_at = self._read_at, self._source()
            if self._read_at - before < PAUSE_SECONDS:
                self._seconds += self._read_at - before
            else:
                self.pauses += 1
                self.woke_at = self._seconds
                self.on_waking()
            return self._seconds

    def start(self) -> None:
        def tick() -> None:
            while True:
                self.now()
                time.sleep(POLL_SECONDS)

        threading.Thread(target=tick, daemon=True).start()

    def wait(
        self, what: str, condition: Callable[[], T | None], seconds: float = DEADLINE_SECONDS
    ) -> T:
        deadline = self.now() + seconds
        while not (value := condition()):
            if self.now() > deadline:
                raise TimeoutError(f"waited {seconds:.0f} s for {what}")
            time.sleep(POLL_SECONDS)
        return value
