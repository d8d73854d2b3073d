package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Map;

/**
 * A queue.
 *
 * @param name its name
 * @param isStatic whether it was defined, rather than being temporary or allowed by a wildcard
 *     entry
 * @param depth its committed messages, those that consumers hold included
 * @param bytes their size
 * @param held those delivered, but not yet acknowledged or committed
 * @param consumers how many have it open for input
 * @param producers how many have it open for output
 * @param attributes those that have a value, as {@code baton queue show --json} has them
 */
public record QueueInfo(String name, boolean isStatic, long depth, long bytes, long held,
        long consumers, long producers, Map<String, String> attributes) {
    private static final String[] NOT_ATTRIBUTES = {
        "name", "temporary", "dynamic", "depth", "bytes", "held", "awaiting_redelivery",
        "uncommitted_puts", "input_handles", "output_handles", "enqueued", "dequeued", "expired",
        "purged", "dead_lettered", "discarded", "duplicates", "inherited", "holder", "halts",
        "created_at", "altered_at"};

    static QueueInfo read(Json json) {
        return new QueueInfo(json.get("name").text(),
                !json.get("temporary").isTrue() && !json.get("dynamic").isTrue(),
                json.get("depth").number(), json.get("bytes").number(), json.get("held").number(),
                json.get("input_handles").number(), json.get("output_handles").number(),
                Values.attributes(json, NOT_ATTRIBUTES));
    }
}
