package baton.jms.admin;

import baton.jms.internal.Json;
import java.time.Duration;

/**
 * How a queue manager is doing.
 *
 * @param name its name
 * @param version Baton's version
 * @param isQuiescing whether it is on its way down
 * @param uptime the time since it started
 * @param queues how many lasting queues it has
 * @param messages how many messages they and the durable subscriptions hold
 * @param connections how many clients are connected
 * @param isDiskFull whether puts are being refused with 2056
 */
public record ManagerStatus(String name, String version, boolean isQuiescing, Duration uptime,
        long queues, long messages, long connections, boolean isDiskFull) {
    static ManagerStatus read(Json json) {
        return new ManagerStatus(json.get("name").text(), json.get("version").text(),
                json.get("state").text().equals("quiescing"),
                Duration.ofMillis(json.get("uptime_ms").number()), json.get("queues").number(),
                json.get("messages").number(), json.get("connections").number(),
                json.get("disk_full").isTrue());
    }
}
