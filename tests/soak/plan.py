"""Which workload runs where. HUB has each one, for leaks, and a site that is killed has it too."""

from soak import chores, links, queues, tools
from soak.stage import Stage


def arrange(stage: Stage) -> None:
    hub, solo, group, pair = stage.estate.sites
    places = {
        queues.strict_order: (hub, group, pair),
        queues.group_order: (hub, solo, group),
        queues.token_pattern: (hub, group),
        queues.priorities: (hub, pair),
        queues.selectors_and_expiry: (hub, solo),
        queues.delays: (hub, group),
        queues.removals: (hub, solo, group),
        queues.topics: (hub, solo, group),
        queues.reports: (hub, pair),
        queues.dead_letters: (hub, group),
        queues.xa: (hub, solo, group),
        queues.large_messages: (hub, solo, group, pair),
        queues.left_queued: (hub, solo, group, pair),
        queues.across_stores: (hub, solo),
        queues.asynchronous_store: (hub, solo),
        queues.changing_stores: (hub, solo),
        queues.triggers: (hub, solo),
        queues.spill: (hub,),
        tools.bulk: (hub,),
        chores.scripts: (hub, group),
        chores.request_and_reply: (hub, group),
        chores.passing_subscribers: (hub,),
        chores.halts_and_limits: (hub,),
        chores.backups: (hub, solo, group),
    }
    for workload, sites in places.items():
        for site in sites:
            workload(stage, site)
    tools.jms_workers(stage, *places[queues.token_pattern])
    for between_sites in (
        *(links.channels, links.routes, links.transports),
        *(links.rendezvous_transport, links.multicast),
        *(tools.jms_bridge, tools.unload_and_load, tools.rest),
        *(chores.logins, chores.monitoring, chores.alerts, chores.renewals),
    ):
        between_sites(stage)
