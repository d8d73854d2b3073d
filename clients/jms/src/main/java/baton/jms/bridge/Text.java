package baton.jms.bridge;

import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Puts failures, and text that others wrote, on one line of the log. */
final class Text {
    private static final int MAX_CAUSES = 8;
    private static final int MAX_CHARACTERS = 2_000;
    private static final Pattern CONTROL = Pattern.compile("[\\p{Cc}\\p{Zl}\\p{Zp}]");

    private Text() {
    }

    static String printable(String text) {
        String line = CONTROL.matcher(String.valueOf(text)).replaceAll(" ");
        return line.length() > MAX_CHARACTERS ? line.substring(0, MAX_CHARACTERS) + "..." : line;
    }

    /** A failure and its causes, outermost first. Some providers only link theirs. */
    static List<Throwable> causes(Throwable failure) {
        List<Throwable> causes = new ArrayList<>();
        for (Throwable next = failure; next != null && causes.size() < MAX_CAUSES; ) {
            causes.add(next);
            next = next.getCause() == null && next instanceof JMSException jms
                    ? jms.getLinkedException() : next.getCause();
        }
        return causes;
    }

    static String describe(Throwable failure) {
        StringBuilder line = new StringBuilder();
        for (Throwable cause : causes(failure)) {
            String message = cause.getMessage();
            if (message == null || line.indexOf(message) < 0) {
                boolean speaksForItself = cause instanceof JMSException || cause instanceof Unfit;
                line.append(line.isEmpty() ? "" : ": ")
                        .append(speaksForItself && message != null ? message : cause.toString());
            }
        }
        return printable(line.toString());
    }
}
