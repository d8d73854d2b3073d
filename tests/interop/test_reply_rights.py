"""Replies and reports are puts, and bound by the rights of whoever asks for them."""

import json

import pytest
from proton import Message

from harness.access import denied, grant, log_in
from harness.errors import RefusedError
from harness.operations import (
    COA,
    DEAD,
    admin_reply_to_queue,
    put,
)


def test_a_user_needs_no_grant_for_its_own_temporary_queue(secured):
    replies = log_in(secured, "user").temporary_queue()
    other = log_in(secured, "user")
    other.sender(replies.address).send("m")
    assert replies.get().body == "m"
    grant(secured, "user", "receive queue $TMP$.>")
    with denied(secured, "only the connection that made"):
        other.receiver(replies.address)


def test_a_report_needs_a_temporary_queue_that_exists(secured):
    client = log_in(secured, "user")
    own = client.temporary_queue()
    put(own.address, reply_to=own.address, properties=COA)(client)
    with denied(secured, "$TMP$.>"):
        put(own.address, reply_to="$tmp.1.999", properties=COA)(client)
    assert secured.depth(DEAD) == 0


def test_a_command_whose_reply_is_not_allowed_is_not_carried_out(secured):
    secured.put("Q", ["m"])
    grant(secured, "user", "administer queue Q")
    purge = Message(reply_to="dynamic.r", body=json.dumps({"command": "queue_purge", "name": "Q"}))
    with denied(secured, "lacks send"):
        log_in(secured, "user").sender("$admin").send(purge)
    assert secured.depth("Q") == 1


def test_a_users_admin_replies_keep_to_the_queues_limits(secured):
    secured.alter("Q", max_depth=1)
    grant(secured, "user", "send queue Q")
    client = log_in(secured, "user")
    admin_reply_to_queue(client)
    with pytest.raises(RefusedError, match="2053"):
        admin_reply_to_queue(client)
