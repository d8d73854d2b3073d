package baton.jms.admin;

import baton.jms.internal.Json;

/**
 * A bridge, which copies what is put on one destination to another.
 *
 * @param source a queue or topic, which may have wildcards
 * @param target a queue or topic
 * @param selector chooses the messages, or null for all
 */
public record Bridge(Resource source, Resource target, String selector) {
    static Bridge read(Json json) {
        return new Bridge(Resource.readEnd(json.get("source")),
                Resource.readEnd(json.get("target")), json.get("selector").textOr(null));
    }
}
