package baton.jms.admin;

import baton.jms.internal.Json;

/**
 * The definition of a durable subscription.
 *
 * @param name its name
 * @param clientId its client id; only a shared one may have null
 * @param topic the topic, which may have wildcards
 * @param selector its selector, or null
 * @param noLocal whether it leaves out what its own client id publishes
 * @param shared whether it may have several consumers
 */
public record Durable(String name, String clientId, String topic, String selector, boolean noLocal,
        boolean shared) {
    static Durable read(Json json) {
        return new Durable(json.get("name").text(), json.get("client_id").textOr(null),
                json.get("topic").text(), json.get("selector").textOr(null),
                json.get("no_local").isTrue(), json.get("shared").isTrue());
    }
}
