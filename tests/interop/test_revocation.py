"""Every way to lose a right takes effect at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from proton import Message, symbol

from harness.access import add_user, denied, grant, log_in, revoke
from harness.errors import RefusedError
from harness.links import bodies
from harness.operations import GRANT, made
from harness.waiting import wait_until


def test_a_revoked_right_stops_open_links_at_once(secured):
    rights = ["send queue Q", "receive queue Q", "subscribe topic t.>"]
    grant(secured, "user", *rights, "publish topic t.a")
    client = log_in(secured, "user")
    links = [client.sender("Q"), client.receiver("Q"), client.receiver("t.*")]
    anywhere, unaffected = client.sender(None), client.sender("t.a")
    anywhere.send(Message(body="m", address="Q"))
    links[1].get()
    for right, link in zip(rights, links, strict=True):
        revoke(secured, "user", right)
        with denied(secured, f"lacks {right.split()[0]}"):
            link.wait_for_detach()
    with denied(secured):
        anywhere.send(Message(body="late", address="Q"))
    unaffected.send("m")
    assert bodies(secured.browse("Q")) == ["m"]


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("group_alter", {"name": "G", "attributes": {"remove": "user"}}),
        ("group_delete", {"name": "G"}),
        ("user_alter", {"name": "user", "attributes": {"enabled": "false"}}),
        ("user_delete", {"name": "user"}),
        ("revoke", {"grant": GRANT | {"to": {"user": "user"}}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_so_does_every_other_way_to_lose_it(secured, command, arguments):
    made("group", "G", members="user")(secured)
    secured.admin(
        "grant", grant={"to": {"group": "G"}, "on": {"queue": "Q"}, "rights": ["receive"]}
    )
    link = log_in(secured, "user").receiver("Q")
    secured.admin(command, **arguments)
    with denied(secured):
        link.wait_for_detach()


def test_a_deleted_user_leaves_nothing_to_the_next_of_its_name(secured):
    grant(secured, "user", "send queue Q")
    made("group", "G", members="user,other")(secured)
    secured.admin("user_delete", name="user")
    secured.crash_and_restart()
    assert secured.admin("grant_list") == []
    assert secured.admin("group_show", name="G")["members"] == ["other"]


def test_deleting_a_user_whose_connections_end_each_other(secured):
    add_user(secured, "other")
    grant(secured, "shared", "connect")
    made("channel", "C", user="shared")(secured)
    instance = {symbol("baton-instance"): "one"}
    sole = {"name": "id", "channel": "C", "capabilities": ["sole-connection-for-container"]}
    holder = log_in(secured, "user", **sole)
    log_in(secured, "user", channel="C", properties=instance)
    with ThreadPoolExecutor() as threads:
        contender = threads.submit(log_in, secured, "other", properties=instance, **sole)
        # The contender takes the second connection's place when it first asks.
        wait_until(lambda: secured.admin("channel_show", name="C")["connections"] == 1, "it")
        log_in(secured, "user", channel="C", properties=instance)
        secured.admin("user_delete", name="user")
        contender.result().temporary_queue()
    with pytest.raises(RefusedError):
        holder.wait_for_close()
