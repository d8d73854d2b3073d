package baton.jms.admin;

import baton.jms.internal.Json;

/**
 * A durable subscription.
 *
 * @param definition what it is
 * @param consumers how many it has now
 * @param depth the messages that it holds
 * @param queue the name under which the queue commands show and purge it
 */
public record DurableInfo(Durable definition, long consumers, long depth, String queue) {
    static DurableInfo read(Json json) {
        return new DurableInfo(Durable.read(json), json.get("consumers").number(),
                json.get("depth").number(), json.get("queue").text());
    }
}
