package baton.jms;

import jakarta.jms.JMSException;
import java.nio.charset.StandardCharsets;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsMessageIDBuilder;

/**
 * MQ's identifiers: 24 bytes, written as {@code ID:} and 48 hex digits. They travel as that text,
 * in lower case, so that they match however an application wrote them.
 */
final class Identifiers implements JmsMessageIDBuilder {
    private static final String PREFIX = "ID:";
    private static final int BYTES = 24;
    private static final String QPID_BINARY_PREFIX = "ID:AMQP_BINARY:";
    private static final HexFormat HEX = HexFormat.of();
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final Pattern IDENTIFIER = Pattern.compile("ID:\\p{XDigit}{48}");
    private static final Pattern COMPARISON = Pattern.compile(
            "(\\bJMS(?:Correlation|Message)ID\\s*(?:=|<>)\\s*')(ID:\\p{XDigit}{48})(?=')");

    private final String stem;
    private final AtomicLong count = new AtomicLong();

    Identifiers() {
        byte[] unique = new byte[BYTES - Long.BYTES];
        RANDOM.nextBytes(unique);
        stem = PREFIX + HEX.formatHex(unique);
    }

    @Override
    public Object createMessageID(String producerId, long sequence) {
        return stem + HEX.toHexDigits(count.incrementAndGet());
    }

    static String normalized(String id) {
        return isIdentifier(id)
                ? PREFIX + id.substring(PREFIX.length()).toLowerCase(Locale.ROOT) : id;
    }

    static String inSelector(String selector) {
        return selector == null ? null : COMPARISON.matcher(selector)
                .replaceAll(match -> "$1" + normalized(match.group(2)));
    }

    /** The bytes that an identifier stands for. Other text stands for itself, in UTF-8. */
    static byte[] bytesOf(String id) {
        if (id == null) {
            return null;
        }
        return isIdentifier(id)
                ? HEX.parseHex(id, PREFIX.length(), id.length())
                : id.getBytes(StandardCharsets.UTF_8);
    }

    static byte[] correlationBytes(JmsMessage message) throws JMSException {
        String id = message.getJMSCorrelationID();
        return id != null && id.startsWith(QPID_BINARY_PREFIX)
                ? message.getFacade().getCorrelationIdBytes() : bytesOf(id);
    }

    static void setCorrelationBytes(JmsMessage message, byte[] id) throws JMSException {
        if (id != null && id.length == BYTES) {
            message.getFacade().setCorrelationId(PREFIX + HEX.formatHex(id));
        } else {
            message.getFacade().setCorrelationIdBytes(id);
        }
    }

    private static boolean isIdentifier(String id) {
        return id != null && IDENTIFIER.matcher(id).matches();
    }
}
