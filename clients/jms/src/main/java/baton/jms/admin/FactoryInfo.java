package baton.jms.admin;

import baton.jms.BatonConnectionFactory;
import baton.jms.internal.Json;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/**
 * The definition of a connection factory on the queue manager.
 *
 * @param name what applications look up
 * @param type the interfaces that it is meant for
 * @param url its addresses, such as {@code tcp://a:7222,tcp://b:7222} or {@code tcp://7222}, or
 *     null for those that it is looked up at
 * @param clientId the client id of its connections, or null
 * @param attributes EMS's other keys, such as {@code reconnect_attempt_count}
 */
public record FactoryInfo(String name, Type type, String url, String clientId,
        Map<String, String> attributes) {
    private static final int OPTIONS_ERROR = 2046;

    /** EMS's types of factory. Baton's serve both queues and topics, whatever the type. */
    public enum Type {
        /** For queues and topics. */
        GENERIC,
        /** For queues. */
        QUEUE,
        /** For topics. */
        TOPIC,
        /** For queues and topics, with XA. */
        XAGENERIC,
        /** For queues, with XA. */
        XAQUEUE,
        /** For topics, with XA. */
        XATOPIC;

        /** {@return whether a transaction manager can enlist its sessions} */
        public boolean isXa() {
            return name().startsWith("XA");
        }
    }

    static FactoryInfo read(Json json) {
        Json all = json.get("attributes");
        Type type = given(all, "type") == null
                ? Type.GENERIC : Values.constant(Type.values(), all.get("type"));
        return new FactoryInfo(json.get("name").text(), type, given(all, "url"),
                given(all, "clientID"), Values.attributes(all, "type", "url", "clientID"));
    }

    private static String given(Json attributes, String key) {
        String text = attributes.get(key).textOr("");
        return text.isBlank() ? null : text;
    }

    /** Refuses secrets, and a URL that no lookup could use. */
    void check() throws RefusedException {
        String cause = null;
        if (attributes.keySet().stream().anyMatch(key -> key.matches("(?is).*password.*"))
                || url != null && url.contains("@")) {
            cause = "whoever may connect can read a factory, so it may have no login or password";
        } else if (attributes.keySet().stream()
                .anyMatch(key -> key.matches("(?i)type|url|clientID"))) {
            cause = "its type, url and clientID do not go among the other attributes";
        } else if (url != null) {
            cause = faultOfUrl();
        }
        if (cause != null) {
            throw new RefusedException(OPTIONS_ERROR, name, cause, "");
        }
    }

    private String faultOfUrl() {
        if (url.matches("(?s).*(&|\\?(?!channel=)).*")) {
            return "its URL may have no option but channel";
        }
        try {
            // A lookup supplies the host of an address that is only a port.
            new BatonConnectionFactory(url.replaceAll("(?<=[/,|]):?(\\d+)(?![\\w.:-])", "host:$1"));
            return null;
        } catch (IllegalArgumentException bad) {
            return bad.getMessage().replaceFirst("^\\d+ \\w+: ", "");
        }
    }

    Map<String, String> asAttributes() {
        Map<String, String> all = new TreeMap<>();
        attributes.forEach((key, value) -> all.put(key.toLowerCase(Locale.ROOT), value));
        all.put("type", Values.word(type));
        all.put("url", url);
        all.put("clientID", clientId);
        all.values().removeIf(value -> value == null);
        return all;
    }
}
