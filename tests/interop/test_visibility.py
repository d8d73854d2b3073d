"""A user learns only of what it has a right to."""

import pytest

from harness.access import add_user, denied, grant, log_in
from harness.errors import RefusedError
from harness.links import bodies
from harness.operations import (
    DEAD,
    LISTS,
    XID,
    ask,
    bridged,
    leave_durable,
    others_branch,
    prepare_branch,
    with_entry,
    xa,
)


def recover(client):
    replies = client.temporary_queue()
    xa(client, "recover", reply_to=replies.address)
    return replies.get().body.split()


def test_lists_show_only_what_the_user_may_view(secured):
    leave_durable(secured)
    others_branch(secured)
    bridged("topic:t.a", "queue:Q")(secured)
    client = log_in(secured, "user")

    def counts():
        return [len(*client.admin(command).values()) for command in LISTS]

    assert counts() == [0, 0, 0, 0, 0]
    grant(secured, "user", "view queue Q", "view topic t.*")
    assert counts() == [1, 1, 1, 1, 0]
    grant(secured, "user", "view")
    assert counts() == [len(secured.admin(command)) for command in LISTS]


def test_so_do_the_figures(secured):
    leave_durable(secured)
    client = log_in(secured, "user")
    with denied(secured):
        client.sender("Q")

    def seen():
        figures = client.admin("figures")["figures"]
        queues = [it["topic"] or it["name"] for it in figures["queues"]]
        recent = [it["user"] for code in figures["refusals"] for it in code["recent"]]
        has_whole = any(figures[it] for it in ("stores", "channels", "refusals", "host"))
        return queues, [it["name"] for it in figures["topics"]], has_whole, recent

    assert seen() == ([], [], False, [])
    grant(secured, "user", "view queue Q", "view topic t.*")
    assert seen() == (["t.a", "Q"], ["t.a"], False, [])
    grant(secured, "user", "view")
    assert seen() == (["t.a", "$sys.undelivered", "Q", DEAD], ["t.>", "t.a"], True, [])
    grant(secured, "user", "administer")
    assert seen()[3] == ["user"]


def test_recovery_lists_the_branches_that_the_user_may_settle(secured):
    grant(secured, "user", "send queue Q")
    add_user(secured, "viewer", "view")
    prepare_branch(log_in(secured, "user"))
    secured.crash_and_restart()
    assert recover(log_in(secured, "viewer")) == []
    assert recover(secured.connect()) == [XID]
    client = log_in(secured, "user")
    assert recover(client) == [XID]
    xa(client, "commit")
    assert bodies(secured.browse("Q")) == ["m"]


def test_whoever_may_connect_may_look_up_a_factory_but_not_list_them(secured):
    with_entry("factory", "F")(secured)
    client = log_in(secured, "user")
    assert ask("entry_show", kind="factory", name="F")(client)["entry"]["name"] == "F"
    with denied(secured, "lacks view"):
        ask("entry_list", kind="factory")(client)


def test_a_refusal_makes_nothing_and_does_not_tell_what_exists(secured):
    secured.create("SECRET1")
    grant(secured, "user", "send queue SECRET2")
    client = log_in(secured, "user")
    for name in ("dynamic.a", "SECRET1", "SECRET3"):
        with denied(secured):
            client.sender(name)
    with pytest.raises(RefusedError, match="2085") as caught:
        client.sender("SECRET2")
    assert "SECRET1" not in caught.value.description
    assert "dynamic.a" not in [queue["name"] for queue in secured.admin("queue_list")]
