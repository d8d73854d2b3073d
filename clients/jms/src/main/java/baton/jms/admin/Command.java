package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.LinkedHashMap;
import java.util.Map;

/** A request for {@code $admin}. */
final class Command {
    private final Map<String, Object> fields = new LinkedHashMap<>();

    Command(String name) {
        fields.put("command", name);
    }

    static Command about(String name, String object) {
        return new Command(name).with("name", object);
    }

    Command with(String key, Object value) {
        fields.put(key, value);
        return this;
    }

    /** Whether it only reports, and so may be repeated. */
    boolean isQuery() {
        return fields.get("command").toString().matches("status|.*_(show|list|check)");
    }

    String json() {
        return Json.print(fields);
    }
}
