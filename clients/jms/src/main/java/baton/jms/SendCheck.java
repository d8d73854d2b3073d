package baton.jms;

import org.apache.qpid.jms.JmsDestination;

/** Which non-persistent sends wait for the broker's answer: EMS's {@code npsend_check_mode}. */
enum SendCheck {
    ALWAYS,
    NEVER,
    TEMP_DEST;

    /** Null if there is none of that name. */
    static SendCheck named(Object name) {
        for (SendCheck check : values()) {
            if (check.name().equalsIgnoreCase(String.valueOf(name))) {
                return check;
            }
        }
        return null;
    }

    boolean covers(JmsDestination destination) {
        // A reply-to from a client other than JMS does not say that it is temporary.
        return this == ALWAYS || this == TEMP_DEST
                && (destination.isTemporary() || destination.getAddress().startsWith("$tmp."));
    }
}
