"""Every kind of definition, with every attribute set, and with none."""

from making.book import Book, settings
from opening.messages import Json
from opening.site import PASSWORD

MANAGER = """
    authority_events=enabled authorization=enabled channel_events=exception
    dead_letter_queue=LETTERS default_xmit_queue=OUTWARD ft_reconnect_timeout=1000d
    max_connections=5000 max_connections_per_user=4000 max_length=100000000 max_links=3000
    max_unit_age=2d max_unit_bytes=200000000 max_unit_messages=2000 npsend_check_mode=always
    outcome_retention=1001d performance_events=enabled trigger_interval=3m"""

DESTINATION = """
    description=Everything max_depth=1001 max_bytes=2000000 max_length=3000 flow_control=400000
    overflow_policy=reject_incoming put=disabled prefetch=7 expiration=8h dedup_window=14d
    dedup_max_ids=15 sender_name=true sender_name_enforced=true secure=false trace=body
    store=orders global=true"""
QUEUE = """
    get=disabled exclusive=true expiry_queue=EXPIRED backout_threshold=9 max_redelivery=10
    backout_queue=BACKED.OUT redelivery_delay=11s order=group turn=12 hold_timeout=13m
    on_poison=dead_letter group_affinity=false token=true share=false fifo=true trigger=true
    trigger_type=depth trigger_depth=16 trigger_priority=5 trigger_data=data
    initiation_queue=INITIATION process=SHIP depth_high=70 depth_low=30 depth_high_event=enabled
    depth_low_event=enabled full_event=disabled"""
OTHER_QUEUES = {
    "ALIAS": "type=alias target=topic://news",
    "MODEL": "type=model definition_type=permanent prefetch=none order=strict trigger_type=every",
    "REMOTE": "type=remote remote_name=THERE remote_manager=QM2 xmit_queue=OUTWARD",
    "SPREAD": "type=remote remote_name=THERE remote_manager=QM2,QM3",
}

# A definition stores only what was set, so a default is as much a part of the format.
QUEUE_DEFAULTS: Json = {
    **dict.fromkeys(["max_depth", "max_bytes", "flow_control", "expiration", "hold_timeout"], 0),
    **dict.fromkeys(["backout_threshold", "max_redelivery", "redelivery_delay"], 0),
    **dict.fromkeys(["put", "get", "group_affinity", "secure", "share", "full_event"], True),
    **dict.fromkeys(["exclusive", "sender_name", "sender_name_enforced", "token", "fifo"], False),
    **dict.fromkeys(["global", "trigger", "depth_high_event", "depth_low_event"], False),
    **dict.fromkeys(["target", "prefetch", "expiry_queue", "backout_queue", "remote_name"]),
    **dict.fromkeys(["xmit_queue", "channel", "initiation_queue", "process"]),
    **{name: [] for name in ["remote_manager", "import", "export"]},
    **settings("""
        type=local description= definition_type=temporary overflow_policy=default order=priority
        on_poison=halt trace=off store=$sys.failsafe usage=normal trigger_type=first
        trigger_data="""),
    "max_length": 512 << 20,
    "turn": 1,
    "dedup_window": 3_600_000,
    "dedup_max_ids": 100_000,
    "trigger_depth": 1,
    "trigger_priority": 0,
    "depth_high": 80,
    "depth_low": 20,
}

# Groups of gateways' attributes: values that differ from the defaults, and the defaults.
RETRYING = (
    "short_retries=3 short_interval=4s long_retries=5 long_interval=6m",
    "short_retries=120 short_interval=500ms long_retries=999999999 long_interval=10s",
)
DIALLING = ("user=dialler heartbeat=7s window=8", "user= heartbeat=5s window=8192")
COMPRESSING = ("compression=true", "compression=false")
SENDING = ("disconnect_interval=9m", "disconnect_interval=0")
RECEIVING = (
    "partner_user=partner require_tls=true dead_letters=false message_retry=11s",
    "partner_user= require_tls=false dead_letters=true message_retry=10s",
)
ENTERING = ("client_channel=PARTNERS", "client_channel=")
ZONING = ("zone_name=near zone_type=1hop", "zone_name=default_mhop_zone zone_type=mhop")
CARRYING = (
    "local_user=carrier queue_import_dm=persistent topic_import_dm=non_persistent "
    "export_headers=false export_properties=false",
    "local_user=admin queue_import_dm=as_sent topic_import_dm=as_sent "
    "export_headers=true export_properties=true",
)
ADDRESSING = (
    "queue_address=/q/{escaped} topic_address=/t/{name} subscription_address=/s/{name}",
    "queue_address={name} topic_address={name} subscription_address=",
)
RENDEZVOUS = (
    "service=7600 network=lo daemon=tcp:daemon.invalid:7601",
    "service=7500 network=",
)
MULTICASTING = (
    "interface=lo ttl=0 maxrate=20000 maxtime=12s maxbytes=70000 priority=-3",
    "interface= ttl=16 maxrate=12582912 maxtime=35s maxbytes=67108864 priority=0",
)
URL = "url=amqp://far.invalid:5672"
# Each type's family, what it must have, and what it may.
GATEWAYS = {
    "sender": ("channel", URL, [RETRYING, DIALLING, COMPRESSING, SENDING]),
    "receiver": ("channel", "", [RECEIVING, ENTERING]),
    "multicast": ("channel", "address=239.192.0.1:7500", [RETRYING, MULTICASTING]),
    "route": ("route", "", [RETRYING, DIALLING, COMPRESSING, RECEIVING, ZONING]),
    "amqp": ("transport", URL, [RETRYING, DIALLING, CARRYING, ADDRESSING]),
    "tibrv": ("transport", "", [RETRYING, CARRYING, RENDEZVOUS]),
}

ENTRY_KINDS = """
    process service listener namelist authinfo comminfo authrec chlauth topic_object sub
    other_channel default factory jndi_name queue_extras topic_extras channel_extras route_extras
    transport_extras store_extras manager_extras"""


def define_the_rest(book: Book, tag: str) -> None:
    define_gateways(book, tag)
    define_destinations(book, tag)
    for kind in ENTRY_KINDS.split():
        entry = {"kind": kind, "name": f"{tag}.EVERY", "attributes": {"DESCR": f"a {kind}: é"}}
        book.define("entry_put", entry=entry)
    delete_some(book, tag)


def define_manager(book: Book) -> None:
    book.definitions = [it for it in book.definitions if it["command"] != "manager_alter"]
    book.define("manager_alter", attributes=settings(MANAGER))


def define_destinations(book: Book, tag: str) -> None:
    destination = f"{DESTINATION} import={tag}.amqp export={tag}.tibrv"
    queues = {"EVERY": destination + QUEUE, "BARE": ""} | OTHER_QUEUES
    for name, attributes in queues.items():
        book.define("queue_create", name=f"{tag}.{name}", attributes=settings(attributes))
    book.check(QUEUE_DEFAULTS, "queue_show", name=f"{tag}.BARE")
    topic = settings(f"{destination} channel={tag}.multicast")
    book.define("topic_create", name=f"{tag}.every", attributes=topic)


def define_gateways(book: Book, tag: str) -> None:
    for name, more in [("XMIT", "trace=basic trigger_type=none"), ("XMIT2", "")]:
        book.define("queue_create", name=f"{tag}.{name}", attributes=settings(f"usage=xmit {more}"))
    for kind, (family, needed, optional) in GATEWAYS.items():
        full, bare = (settings(f"type={kind} {needed}") for _ in range(2))
        full |= settings(" ".join(values for values, _ in optional)) | {"description": "Everything"}
        if kind == "sender":
            full["xmit_queue"], bare["xmit_queue"] = f"{tag}.XMIT", f"{tag}.XMIT2"
        if kind == "route":
            full |= {"incoming_topic": "a.> size > 1", "outgoing_topic": "b size > 2; c size > 3"}
        secret = {"password": PASSWORD} if DIALLING in optional else {}
        define_stopped(book, family, f"{tag}.{kind}", full, secret)
        define_stopped(book, family, f"{tag}.bare.{kind}", bare, {})
        defaults = {"attributes": settings(" ".join(values for _, values in optional))}
        book.check(defaults, "gateway_show", family=family, name=f"{tag}.bare.{kind}")


def define_stopped(book: Book, family: str, name: str, attributes: Json, secret: Json) -> None:
    """In one step, so that it never dials."""
    create = {"command": "gateway_create", "family": family, "name": name}
    stop = {"command": "gateway_stop", "family": family, "name": name}
    book.ask("apply", commands=[create | {"attributes": attributes | secret}, stop])
    book.definitions += [create | {"attributes": attributes}, stop]


def define_access(book: Book, tag: str) -> None:
    user, former, team = f"{tag}.user", f"{tag}.former", f"{tag}.team"
    book.define("user_create", name=user, attributes={"description": "Has a password"})
    book.ask("user_alter", name=user, attributes={"password": PASSWORD})
    book.checks.append({"login": user, "password": PASSWORD})
    book.define("user_create", name=former, attributes=settings(f"enabled=false subject=CN={tag}"))
    members = settings(f"description=Both members={former},{user}")
    book.define("group_create", name=team, attributes=members)

    orders = {"queue": f"{tag}.ORDERS.>"}
    for to, on, rights in [
        ({"group": team}, "manager", "connect view"),
        ({"user": user}, orders, "send receive browse create view administer"),
        ({"user": user}, {"topic": f"{tag}.news"}, "publish subscribe durable use_durable"),
    ]:
        book.define("grant", grant={"to": to, "on": on, "rights": rights.split()})
    for queue, is_allowed in [(f"{tag}.ORDERS.NEW", True), (f"{tag}.BARE", False)]:
        book.check(
            {"allowed": is_allowed}, "auth_check", user=user, right="send", on={"queue": queue}
        )

    channel = f"{tag}.CLIENTS"
    attributes = "description=Apps map_anonymous=true max_connections=17 require_tls=true user=app"
    book.define("channel_create", name=channel, attributes=settings(attributes))
    rules = [
        {"action": "allow", "address": "192.0.2.0/24"},
        {"action": {"map": user}, "user": "app*", "subject": "CN=app"},
        {"action": "block"},
    ]
    book.define("channel_rules_set", name=channel, rules=rules)
    book.define("channel_stop", name=channel)


def delete_some(book: Book, tag: str) -> None:
    """None of these may come back."""
    name = f"{tag}.DELETED"
    for kind in ("store", "user", "queue"):
        book.ask(f"{kind}_create", name=name)
    book.send(name, "deleted with its queue")
    book.ask("queue_delete", name=name, purge=True)
    for kind in ("user", "store"):
        book.ask(f"{kind}_delete", name=name)
