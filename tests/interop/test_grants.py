"""What a grant covers, what needs more than the usual right, and EMS's switches."""

from harness.access import audit_records, denied, grant, log_in
from harness.links import bodies
from harness.operations import DEAD, ask, leave_durable, made, put, receive, relay
from harness.sources import find_subscription
from harness.waiting import eventually


def test_picking_where_a_consumer_could_not_needs_administer(secured):
    client = log_in(secured, "user")
    for name, attributes in {
        "STRICT": {"order": "strict"},
        "GROUPS": {"order": "group"},
        "ACTIVE": {"exclusive": True},
        "UNSHARED": {"share": False},
    }.items():
        secured.create(name, **attributes)
        secured.put(name, ["first", "second"])
        secured.connect().receiver(name)
        delete = ask("messages_delete", queue=name, positions=["4.1"])
        grant(secured, "user", f"receive queue {name}")
        with denied(secured, "lacks administer"):
            delete(client)
        grant(secured, "user", f"administer queue {name}")
        assert delete(client)["handled"]["done"] == 1


def test_a_leading_wildcard_gives_no_monitor_topic(secured):
    grant(secured, "user", "subscribe topic >", "subscribe topic #")
    with denied(secured, "lacks subscribe"):
        log_in(secured, "user").receiver("$sys.monitor.admin.change")


def test_a_retry_needs_the_right_to_put_each_letter(secured):
    secured.put("Q", ["m"])
    with secured.connect() as client:
        client.receiver("Q").get().reject()
    grant(secured, "user", f"receive queue {DEAD}")
    retry = ask("messages_retry", queue=DEAD, positions=["4.0"])
    [[_, refusal]] = retry(log_in(secured, "user"))["handled"]["left"]
    assert (refusal["code"], secured.depth(DEAD)) == (2035, 1)
    grant(secured, "user", "send queue Q")
    assert retry(log_in(secured, "user"))["handled"] == {"done": 1, "left": []}

    def audited():
        requests = [(it["user"], it.get("request", {})) for it in audit_records(secured)]
        return [user for user, it in requests if it.get("command") == "messages_retry"]

    eventually(audited, ["user", "user"])


def test_a_wildcard_needs_one_grant_over_all_that_it_matches(secured):
    grant(secured, "user", "subscribe topic t.a", "subscribe topic t.*")
    client = log_in(secured, "user")
    client.receiver("t.*")
    for wider in ("t.>", ">", "*.a", "topic://t/#"):
        with denied(secured, "covers all that the wildcard matches"):
            client.receiver(wider)


def test_a_leading_wildcard_leaves_out_the_queue_managers_own(secured):
    grant(secured, "user", "send,receive queue >")
    client, temporary = log_in(secured, "user"), secured.connect().temporary_queue()
    client.receiver("Q")
    for address in ("$sys.undelivered", temporary.address):
        with denied(secured):
            client.sender(address)


def test_ending_a_durable_subscription_takes_more_than_using_it(secured):
    leave_durable(secured)
    grant(secured, "user", "use_durable topic t.a")
    client = log_in(secured, "user", name="app")
    link = find_subscription(client, "kept")
    link.close()
    assert link.link.remote_condition.info["reason-code"] == 2035
    assert secured.subscriptions("name") == [("kept",)]
    grant(secured, "user", "durable topic t.a")
    find_subscription(log_in(secured, "user", name="app"), "kept").close()
    assert secured.subscriptions("name") == []


def test_only_the_queue_managers_administrator_sets_secure_or_what_a_trigger_starts(secured):
    grant(secured, "user", "administer queue Q")
    for attributes in ({"SECURE": "false"}, {"PROCESS": "P"}, {"TRIGDATA": "d"}):
        with denied(secured, "lacks administer on the queue manager"):
            ask("queue_alter", name="Q", attributes=attributes)(log_in(secured, "user"))


def test_a_grant_of_create_makes_a_destination_on_first_use(secured):
    grant(secured, "user", "send,create queue app.>", "publish,create topic news.>")
    client = log_in(secured, "user")
    relay("app.a")(client)
    put("topic://news.a")(client)
    assert bodies(secured.browse("app.a")) == ["m"]
    assert secured.admin("topic_show", name="news.a")["defined"]


def test_secure_false_opens_messages_but_not_definitions(secured):
    secured.alter("dynamic.>", secure=False)
    secured.admin("topic_alter", name="t.>", attributes={"secure": "false"})
    made("topic", "t.closed", secure="true")(secured)
    client = log_in(secured, "user")
    link = client.receiver("dynamic.a")
    client.receiver("t.open.*")
    for act in (receive("t.*"), put("t.closed"), ask("queue_purge", name="dynamic.a")):
        with denied(secured):
            act(client)
    secured.alter("dynamic.>", secure="inherit")
    with denied(secured):
        link.wait_for_detach()


def test_authorization_disabled_lets_anyone_at_messages_but_not_definitions(secured):
    secured.admin("manager_alter", attributes={"authorization": "disabled"})
    client = secured.connect(user=None)
    put("Q")(client)
    with denied(secured):
        ask("queue_purge", name="Q")(client)
    with denied(secured, "lacks subscribe"):
        client.receiver("$sys.monitor.connection.*")
    secured.admin("manager_alter", attributes={"authorization": "enabled"})
    with denied(secured, "lacks connect"):
        client.wait_for_close()
