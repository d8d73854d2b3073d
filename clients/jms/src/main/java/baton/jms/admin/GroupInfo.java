package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.List;

/**
 * A built-in group of users.
 *
 * @param name its name
 * @param description what it is for
 * @param members their names, in order
 */
public record GroupInfo(String name, String description, List<String> members) {
    static GroupInfo read(Json json) {
        return new GroupInfo(json.get("name").text(), json.get("description").text(),
                Values.texts(json.get("members")));
    }
}
