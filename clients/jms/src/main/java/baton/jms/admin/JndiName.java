package baton.jms.admin;

import baton.jms.internal.Json;

/**
 * Another name in JNDI for a destination or a connection factory.
 *
 * @param name what applications look up
 * @param kind what the target is
 * @param target the target's name
 */
public record JndiName(String name, Kind kind, String target) {
    /** What a JNDI name may stand for. */
    public enum Kind {
        /** A queue. */
        QUEUE,
        /** A topic. */
        TOPIC,
        /** Whatever a lookup of the target gives, such as a connection factory. */
        JNDINAME
    }

    static JndiName read(Json json) {
        Json attributes = json.get("attributes");
        return new JndiName(json.get("name").text(),
                Values.constant(Kind.values(), attributes.get("kind")),
                attributes.get("name").text());
    }
}
