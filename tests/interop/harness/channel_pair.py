"""Two queue managers and a channel between them, whose wire and ends can be tampered with."""

import shutil
import time

from harness.access import run_as_owner
from harness.gateways import channel, remote_queue
from harness.waiting import wait_until

SEQUENCE_MISMATCH, IN_DOUBT, UNDELIVERABLE = 65540, 65541, 65542
START_OF_2025 = 1_735_689_600


class Pair:
    """A channel from A to B by way of a relay, and A's remote queue Q."""

    def __init__(self, sites, **attributes):
        self.a, self.b = sites.start("AB")
        self.wire = sites.relay(self.b)
        self.b.create("Q")
        self.sender, self.receiver = channel(self.a, self.b, url=self.wire.url, **attributes)
        remote_queue(self.a, "Q", "B")

    def carry(self, contents):
        self.a.put("Q", contents)
        self.sender.expect(backlog=0)

    def put_in_doubt(self, contents, lost):
        self.sender.expect(state="running")
        self.wire.lose(lost)
        self.a.put("Q", contents)
        self.sender.expect(in_doubt=len(contents))

    def replace_receiver(self):
        self.receiver.ask("delete")
        self.receiver.create(type="receiver")


def save(broker, way):
    """Returns what takes the broker back to this moment."""
    saved = broker.data.with_suffix(".saved")
    if way == "backup":
        run_as_owner(broker, f'"$BINARY" backup {saved} --url {broker.url}', check=True)
    else:
        broker.stop()
        shutil.copytree(broker.data, saved)
        broker.start()

    def restore():
        epoch = broker.admin("status")["epoch"]
        broker.kill()
        # The tests start brokers more often than once a second.
        wait_until(lambda: time.time() - START_OF_2025 > epoch + 1, "the clock to pass the epoch")
        shutil.rmtree(broker.data)
        if way == "backup":
            run_as_owner(broker, f'"$BINARY" restore {saved} --data "$DATA"', check=True)
        else:
            saved.rename(broker.data)
        broker.start()

    return restore
