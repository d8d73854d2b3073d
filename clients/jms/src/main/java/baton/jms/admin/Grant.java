package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Someone's rights on something.
 *
 * @param to who has them
 * @param on what they are on
 * @param rights the rights
 */
public record Grant(Grantee to, Resource on, Set<Right> rights) {
    static Grant read(Json json) {
        Set<Right> rights = json.get("rights").items().stream()
                .map(right -> Values.constant(Right.values(), right))
                .collect(Collectors.toUnmodifiableSet());
        return new Grant(Grantee.read(json.get("to")), Resource.read(json.get("on")), rights);
    }

    Object asJson() {
        return Map.of("to", to.asJson(), "on", on.asJson(),
                "rights", rights.stream().map(Values::word).toList());
    }
}
