package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Map;

/**
 * What a right is on, or an end of a bridge.
 *
 * @param kind what it is
 * @param name its name, which is empty for the queue manager
 */
public record Resource(Kind kind, String name) {
    /** The queue manager itself. */
    public static final Resource MANAGER = new Resource(Kind.MANAGER, "");

    /** The kinds of resource. */
    public enum Kind {
        /** The queue manager. */
        MANAGER,
        /** A queue. */
        QUEUE,
        /** A topic. */
        TOPIC
    }

    /**
     * {@return a queue, or with wildcards several}
     *
     * @param name its name
     */
    public static Resource queue(String name) {
        return new Resource(Kind.QUEUE, name);
    }

    /**
     * {@return a topic, or with wildcards several}
     *
     * @param name its name
     */
    public static Resource topic(String name) {
        return new Resource(Kind.TOPIC, name);
    }

    static Resource read(Json json) {
        if (json.isScalar()) {
            return MANAGER;
        }
        Json queue = json.get("queue");
        return queue.isNull() ? topic(json.get("topic").text()) : queue(queue.text());
    }

    static Resource readEnd(Json json) {
        String name = json.text().substring(json.text().indexOf(':') + 1);
        return json.text().startsWith("queue:") ? queue(name) : topic(name);
    }

    Object asJson() {
        return kind == Kind.MANAGER ? Values.word(kind) : Map.of(Values.word(kind), name);
    }

    String asEnd() {
        return Values.word(kind) + ":" + name;
    }
}
