package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Map;

/**
 * A topic.
 *
 * @param name its name
 * @param isStatic whether it was defined, rather than only subscribed to or allowed by a wildcard
 *     entry
 * @param subscriptions those to this very name
 * @param attributes as {@code baton topic show} has them
 */
public record TopicInfo(String name, boolean isStatic, long subscriptions,
        Map<String, String> attributes) {
    static TopicInfo read(Json json) {
        return new TopicInfo(json.get("name").text(), json.get("defined").isTrue(),
                json.get("subscriptions").number(), Values.attributes(json.get("attributes")));
    }
}
