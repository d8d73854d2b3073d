"""The wire between two brokers on loopback, which a test can cut, silence and measure."""

import select
import socket
import threading
from contextlib import suppress

OUTWARD, BACK = "outward", "back"


class Relay:
    """Passes each connection on to `port`, which a test may change."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.calls = 0
        self.carried = {OUTWARD: 0, BACK: 0}
        self._is_cut = False
        self._lost: set[str] = set()
        self._ends: dict[socket.socket, tuple[socket.socket, str]] = {}
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"amqp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def cut(self) -> None:
        """Ends every connection, and each new one at once."""
        with self._lock:
            self._is_cut = True
            self._hang_up()

    def lose(self, *directions: str) -> None:
        """Drops what is sent that way, without a word to either end."""
        with self._lock:
            self._lost = set(directions)

    def mend(self) -> None:
        with self._lock:
            # A stream with a hole in it is of no more use.
            self._hang_up()
            self._is_cut, self._lost = False, set()

    def close(self) -> None:
        self._stop.close()
        self._thread.join()
        for each in (self._listener, self._stopped, *self._ends):
            each.close()

    def _hang_up(self) -> None:
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        while True:
            ready = select.select([self._stopped, self._listener, *self._ends], [], [])[0]
            if self._stopped in ready:
                return
            with self._lock:
                for each in ready:
                    if each is self._listener:
                        self._accept()
                    elif each in self._ends:
                        self._pass_on(each)

    def _accept(self) -> None:
        near = self._listener.accept()[0]
        self.calls += 1
        with suppress(OSError):
            if not self._is_cut:
                far = socket.create_connection(("127.0.0.1", self.port))
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._ends |= {near: (far, OUTWARD), far: (near, BACK)}
                return
        near.close()

    def _pass_on(self, end: socket.socket) -> None:
        other, direction = self._ends[end]
        with suppress(OSError):
            if received := end.recv(1 << 18):
                if direction not in self._lost:
                    self.carried[direction] += len(received)
                    other.sendall(received)
                return
        del self._ends[end]
        end.close()
        # The other end learns nothing of a close that is lost too.
        if direction not in self._lost:
            with suppress(OSError):
                other.shutdown(socket.SHUT_RDWR)
