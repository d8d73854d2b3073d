package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;

/** The modes and properties that Baton adds to JMS. Their values are TIBCO EMS's. */
public final class Baton {
    /** A delivery mode: not persistent, and never answered, not even by a refusal. */
    public static final int RELIABLE_DELIVERY = 22;

    /** A session mode: the broker forgets a message as it sends it. */
    public static final int NO_ACKNOWLEDGE = 22;

    /** A session mode: {@code acknowledge} covers only the message that it is called on. */
    public static final int EXPLICIT_CLIENT_ACKNOWLEDGE = 23;

    /** A session mode that behaves as {@link #EXPLICIT_CLIENT_ACKNOWLEDGE}. */
    public static final int EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE = 24;

    /** A boolean property: the body travels and is stored compressed. */
    public static final String JMS_TIBCO_COMPRESS = "JMS_TIBCO_COMPRESS";

    /** A boolean property: a map or stream message may hold arrays, maps and streams. */
    public static final String JMS_TIBCO_MSG_EXT = "JMS_TIBCO_MSG_EXT";

    private Baton() {
    }

    /**
     * Finds the reason code of a failure, however a framework has wrapped it.
     *
     * @param failure any exception
     * @return the outermost reason code among it and its causes, such as 2053, or 0 if none has one
     */
    public static int reasonCode(Throwable failure) {
        Throwable next = failure;
        // A chain of causes can be a loop.
        for (int depth = 0; next != null && depth < 64; depth++, next = next.getCause()) {
            String code = null;
            if (next instanceof Refusal refusal) {
                return refusal.code();
            } else if (next instanceof JMSException checked) {
                code = checked.getErrorCode();
            } else if (next instanceof JMSRuntimeException unchecked) {
                code = unchecked.getErrorCode();
            }
            if (code != null && code.matches("\\d{1,9}")) {
                return Integer.parseInt(code);
            }
        }
        return 0;
    }
}
