package baton.jms.bridge;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;

/**
 * Prevents loops. A message lists the places that lanes have taken it from, each as a hash. A bare
 * "was bridged" flag would also stop the replies of applications that copy a request's properties.
 */
final class Trail {
    static final String PROPERTY = "BATON_BRIDGE_TRAIL";
    private static final int MAX_MARKS = 100;
    private static final int MAX_ROUNDS = 10;

    private final String source;
    private final String target;

    Trail(Route route) {
        source = mark(route.bridge(), !route.isImport(), route.from());
        target = mark(route.bridge(), route.isImport(), route.to());
    }

    private static String mark(String bridge, boolean isOnBaton, Place place) {
        String name = bridge + (isOnBaton ? " baton " : " provider ") + place;
        return HexFormat.of().toHexDigits(UUID.nameUUIDFromBytes(
                name.getBytes(StandardCharsets.UTF_8)).getMostSignificantBits());
    }

    /** Narrows a selector, which may be null, to messages that have not come from the target. */
    String leavingEchoes(String selector) {
        String guard = PROPERTY + " IS NULL OR " + PROPERTY + " NOT LIKE '%" + target + "%'";
        return selector == null ? guard : "(" + selector + ") AND (" + guard + ")";
    }

    boolean isEcho(String trail) {
        return trail != null && trail.contains(target);
    }

    /** The trail of a message that this lane carries. It ends any loop that one file cannot see. */
    String extend(String trail) throws Unfit {
        List<String> marks = new ArrayList<>(trail == null ? List.of() : List.of(trail.split(" ")));
        if (Collections.frequency(marks, source) >= MAX_ROUNDS) {
            throw new Unfit("it is in a loop, and has come this way " + MAX_ROUNDS + " times."
                    + " Put the lanes of both directions in one file");
        }
        marks.add(source);
        return String.join(" ", marks.subList(Math.max(0, marks.size() - MAX_MARKS), marks.size()));
    }
}
