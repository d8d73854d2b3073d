package baton.jms.admin;

import baton.jms.internal.Json;
import baton.jms.internal.Printable;
import jakarta.jms.JMSException;

/** An admin command was refused, and changed nothing. The error code is the reason code. */
public final class RefusedException extends JMSException {
    private static final long serialVersionUID = 1L;

    /** What the command was about. */
    private final String object;
    /** What would mend it. */
    private final String remedy;

    RefusedException(long code, String object, String cause, String remedy) {
        super(code + ": " + (object.isEmpty() ? "" : Printable.of(object) + ": ")
                + Printable.of(cause) + (remedy.isEmpty() ? "" : ". " + Printable.of(remedy)),
                String.valueOf(code));
        this.object = object;
        this.remedy = remedy;
    }

    static RefusedException read(Json json) {
        return new RefusedException(json.get("code").number(), json.get("object").text(),
                json.get("cause").text(), json.get("remedy").text());
    }

    /** {@return the reason code, such as 2085} */
    public int reasonCode() {
        return Integer.parseInt(getErrorCode());
    }

    /** {@return the name of the object that it is about, which may be empty} */
    public String object() {
        return object;
    }

    /** {@return what would mend it, in words} */
    public String remedy() {
        return remedy;
    }
}
