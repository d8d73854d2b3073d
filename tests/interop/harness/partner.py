"""A Proton client that speaks as another queue manager would, or as none would."""

import json
import struct

from proton import Message, symbol

from harness.client import Client
from harness.links import Sender


def _attach(client: Client, address: str, properties: dict[str, object]) -> Sender:
    link = client.session.sender(client._link_name())
    link.target.address = address
    link.properties = {symbol(name): value for name, value in properties.items()}
    return client._attach(Sender(client, link), link.remote_target)


def open_raw_link(client: Client, hello: object, deflate: bool = False) -> Sender:
    return _attach(client, "$link", {"baton-hello": hello, "baton-deflate": deflate})


def open_link(client: Client, channel: str | None, deflate: bool = False, **more: object) -> Sender:
    hello = {"channel": channel, "origin": "X", "source": 1, "onward": [], "reset": None} | more
    return open_raw_link(client, json.dumps(hello), deflate)


def open_adverts(client: Client) -> Sender:
    return _attach(client, "$route", {})


def with_waybill(waybill: object, **fields: object) -> Message:
    fields = {"body": "cargo", "durable": True} | fields
    return Message(instructions={symbol("x-baton-transit"): waybill}, **fields)


def waybill(number: int, **heading: object) -> bytes:
    """For the queue Q on B, unless the heading says otherwise."""
    usual = {"cargo": "put", "name": "Q", "managers": ["B"], "origin": "X", "hops": 0}
    return struct.pack(">Q?", number, False) + json.dumps(usual | heading).encode()


def advert(server: str, settings: dict[str, str]) -> Message:
    return Message(body=json.dumps([server, settings]))
