"""Sources with filters, and the kinds of subscription, as Proton's own options make them."""

from proton import Described, Terminus, symbol
from proton.reactor import DurableSubscription, Selector

from harness.links import bodies

NO_LOCAL = {symbol("no-local"): Described(symbol("apache.org:no-local-filter:list"), [])}


def put_symbols(field, *names):
    field.put_array(False, field.SYMBOL)
    field.enter()
    for name in names:
        field.put_symbol(symbol(name))
    field.exit()


def select(client, queue, selector, browse=False):
    def configure(link):
        Selector(selector).apply(link)
        if browse:
            link.source.distribution_mode = Terminus.DIST_MODE_COPY

    return client.receiver(queue, configure)


def subscribe(
    client, topic, name=None, durable=False, capabilities=(), selector=None, no_local=False
):
    """The capabilities that matter are `shared` and `global`."""

    def configure(link):
        put_symbols(link.source.capabilities, "topic", *capabilities)
        if durable:
            DurableSubscription().apply(link)
        filters = Selector(selector).filter_set if selector else {}
        link.source.filter.put_dict(filters | (NO_LOCAL if no_local else {}))

    return client.receiver(topic, configure, name=name)


def find_subscription(client, name):
    """Attaches without a source. Closing the link then unsubscribes."""

    def configure(link):
        link.source.type = Terminus.UNSPECIFIED

    return client.receiver(None, configure, name=name)


def temporary_topic(client):
    def configure(link):
        link.source.dynamic = True
        put_symbols(link.source.capabilities, "temporary-topic")

    return client.receiver(None, configure)


def consumed(receiver):
    """Accepts whatever is available now, and returns the bodies."""
    deliveries = receiver.drain()
    for each in deliveries:
        each.accept()
    return bodies(deliveries)
