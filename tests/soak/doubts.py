"""Commits whose answer may be lost. Asking afterwards is what makes the accounts exact."""

import time
import uuid
from collections import Counter
from collections.abc import Callable

from proton import Message

from harness.client import Client
from harness.errors import RefusedError
from harness.links import Sender, Transaction
from history import RunError

BACKED_OUT = 2003
NO_SUCH_BRANCH = 65550
ASKED = "Commits in doubt that were asked about"
RECOVERED = "Prepared XA branches that were settled after a fault"


def is_accepted(link: Sender, properties: dict[str, object], refusal: int) -> bool:
    try:
        link.send(Message(properties=properties))
    except RefusedError as error:
        if error.info.get("reason-code") != refusal:
            raise
        return False
    return True


class NamedUnits:
    """A wrong answer shows later, as a message that is missing or comes twice."""

    def __init__(self, witnessed: Counter[str]) -> None:
        self.witnessed = witnessed
        self.session = uuid.uuid4().hex
        self.sequence = 0
        self.sent_at = 0.0
        self.if_committed: Callable[[], None] | None = None

    def attach(self, client: Client) -> None:
        self.link = client.sender("$unit")
        if self.if_committed:
            age = int((time.monotonic() - self.sent_at) * 1000)
            if is_accepted(self.link, self._name() | {"age": age}, BACKED_OUT):
                self.if_committed()
            self.if_committed = None
            self.witnessed[ASKED] += 1

    def commit(self, unit: Transaction, if_committed: Callable[[], None]) -> None:
        self.sequence += 1
        self.link.send(Message(properties=self._name()), unit)
        self.sent_at, self.if_committed = time.monotonic(), if_committed
        unit.commit()
        self.if_committed = None
        if_committed()

    def _name(self) -> dict[str, object]:
        return {"session": self.session, "sequence": self.sequence}


class Branches:
    """A transaction manager for one XA branch at a time. It presumes a rollback."""

    def __init__(self, witnessed: Counter[str]) -> None:
        self.witnessed = witnessed
        self.xid: str | None = None
        self.verdict = "rollback"
        self.must_exist = False

    def attach(self, client: Client) -> None:
        self.link = client.sender("$xa")
        if self.xid:
            was_prepared = self.must_exist
            self.settle()
            self.witnessed[RECOVERED] += was_prepared

    def start(self, unit: Transaction) -> None:
        self.xid, self.verdict = f"1:{uuid.uuid4().hex}:01", "rollback"
        self.link.send(Message(properties=self._request("start")), unit)

    def prepare(self, unit: Transaction, verdict: str) -> None:
        unit.commit()
        self.link.send(Message(properties=self._request("prepare")))
        self.verdict, self.must_exist = verdict, True

    def settle(self) -> None:
        # Once the verdict has been sent, it may have ended the branch without an answer.
        must_exist, self.must_exist = self.must_exist, False
        if not is_accepted(self.link, self._request(self.verdict), NO_SUCH_BRANCH) and must_exist:
            raise RunError(f"the prepared branch {self.xid} was forgotten")
        self.xid = None

    def _request(self, operation: str) -> dict[str, object]:
        return {"operation": operation, "xid": self.xid}
