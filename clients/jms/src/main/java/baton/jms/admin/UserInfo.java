package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.List;

/**
 * A built-in user.
 *
 * @param name its name
 * @param description what it is for
 * @param hasPassword whether it has a password here
 * @param subject that of the certificate which stands for it, or null
 * @param isEnabled whether it may log in
 * @param groups the built-in groups that it is in
 * @param connections how many it has now
 */
public record UserInfo(String name, String description, boolean hasPassword, String subject,
        boolean isEnabled, List<String> groups, long connections) {
    static UserInfo read(Json json) {
        return new UserInfo(json.get("name").text(), json.get("description").text(),
                json.get("has_password").isTrue(), json.get("subject").textOr(null),
                json.get("enabled").isTrue(), Values.texts(json.get("groups")),
                json.get("connections").number());
    }
}
