package baton.jms.internal;

import java.util.regex.Pattern;

/** Keeps someone else's text from forging a log line or filling one. */
public final class Printable {
    private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");
    private static final int MOST_CHARACTERS = 2_000;

    private Printable() {
    }

    /**
     * Makes a text fit for a message.
     *
     * @param text any text
     * @return its beginning, with control characters escaped
     */
    public static String of(String text) {
        String start =
                text.length() > MOST_CHARACTERS ? text.substring(0, MOST_CHARACTERS) + "..." : text;
        return CONTROL.matcher(start)
                .replaceAll(found -> String.format("\\\\x%02x", (int) found.group().charAt(0)));
    }
}
