package baton.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.qpid.jms.message.JmsMessage;

/** What a token looks like, and what becomes of anything else on a token queue. */
final class Tokens {
    static final String DEAD_LETTER_QUEUE = "SYSTEM.DEAD.LETTER.QUEUE";
    private static final String MARKER = "BATON-TOKEN";
    private static final Pattern FIRST_LINE = Pattern.compile(MARKER + "(\\r?\\n|\\z)");
    private static final long ADMIN_TIMEOUT_MILLIS = 10_000;

    private Tokens() {
    }

    static Message carrying(Session session, String data) throws JMSException {
        return session.createTextMessage(MARKER + "\n" + data);
    }

    /** A token's application data, or null if the message is not a token. */
    static String dataOf(Message message) throws JMSException {
        String text = textOf(message);
        Matcher firstLine = FIRST_LINE.matcher(text);
        return firstLine.lookingAt() ? text.substring(firstLine.end()) : null;
    }

    /** The body of a text or bytes message, and otherwise nothing. */
    static String textOf(Message message) throws JMSException {
        if (message instanceof TextMessage text) {
            return Objects.requireNonNullElse(text.getText(), "");
        }
        byte[] bytes = message instanceof BytesMessage ? message.getBody(byte[].class) : null;
        return bytes == null ? "" : new String(bytes, StandardCharsets.UTF_8);
    }

    /** Puts a stray, which the session has received, on the dead-letter queue. */
    static void setAside(Session session, String queue, Message stray) throws JMSException {
        ((JmsMessage) stray).setReadOnlyProperties(false);
        stray.setStringProperty("BATON_DLQ_REASON", Reason.FORMAT_ERROR.toString());
        stray.setStringProperty("BATON_DLQ_SOURCE", queue);
        stray.setStringProperty("BATON_DLQ_DETAIL",
                "it was on a token queue, but its first line is not " + MARKER);
        try (MessageProducer deadLetters =
                session.createProducer(session.createQueue(DEAD_LETTER_QUEUE))) {
            deadLetters.send(stray, stray.getJMSDeliveryMode(), stray.getJMSPriority(), 0);
        }
    }

    /** Asks the broker, and says null if its answer was lost. */
    static Boolean isTokenQueue(BatonConnection connection, String queue) throws JMSException {
        TemporaryQueue replyTo = null;
        try (Session session = connection.createSession()) {
            replyTo = session.createTemporaryQueue();
            MessageConsumer replies = session.createConsumer(replyTo);
            String name = queue.replace("\\", "\\\\").replace("\"", "\\\"");
            Message request = session.createTextMessage(
                    "{\"command\": \"token_status\", \"queue\": \"" + name + "\"}");
            request.setJMSReplyTo(replyTo);
            session.createProducer(session.createQueue("$admin"))
                    .send(request, DeliveryMode.NON_PERSISTENT, Message.DEFAULT_PRIORITY, 0);
            Message reply = replies.receive(ADMIN_TIMEOUT_MILLIS);
            // Inside a JSON string the quotes would be escaped, so only the field can match.
            return reply == null ? null : textOf(reply).contains("\"is_token_queue\":true");
        } finally {
            if (replyTo != null) {
                replyTo.delete();
            }
        }
    }
}
