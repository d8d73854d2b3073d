package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Map;

/**
 * Whom a grant is for. The group {@code all} has every user but {@code anonymous}.
 *
 * @param isGroup whether it is a group, rather than a user
 * @param name its name
 */
public record Grantee(boolean isGroup, String name) {
    /**
     * {@return a user, from any source}
     *
     * @param name its name
     */
    public static Grantee user(String name) {
        return new Grantee(false, name);
    }

    /**
     * {@return a group, from any source}
     *
     * @param name its name
     */
    public static Grantee group(String name) {
        return new Grantee(true, name);
    }

    static Grantee read(Json json) {
        Json user = json.get("user");
        return user.isNull() ? group(json.get("group").text()) : user(user.text());
    }

    Object asJson() {
        return Map.of(isGroup ? "group" : "user", name);
    }
}
