"""Provoking event messages, and reading them."""

PERFORMANCE = "SYSTEM.ADMIN.PERFM.EVENT"


def fields(deliveries, *names):
    return [tuple(it.message.properties.get(name) for name in names) for it in deliveries]


def enable(broker, **attributes):
    broker.admin("manager_alter", attributes=attributes)
