import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Objects;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Assertions and shortcuts for the checks. */
final class Support {
    private static final long DEADLINE_MILLIS = 20_000;

    private Support() {
    }

    interface Action {
        void run() throws JMSException;
    }

    static Connection connect(String url) throws JMSException {
        Connection connection = new JmsConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    static void send(Session session, String queue, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(queue))) {
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
        }
    }

    static MessageConsumer consumer(Session session, String queue) throws JMSException {
        return session.createConsumer(session.createQueue(queue));
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(DEADLINE_MILLIS), "no message came");
    }

    /** Expects this text, on its first delivery if {@code deliveryCount} is 1. */
    static Message expectNext(MessageConsumer consumer, String text, int deliveryCount)
            throws JMSException {
        Message message = next(consumer);
        expectEqual(text, message.getBody(String.class));
        expectEqual(
                text + " on delivery " + deliveryCount,
                text + " on delivery " + message.getIntProperty("JMSXDeliveryCount"));
        expectEqual(deliveryCount > 1, message.getJMSRedelivered());
        return message;
    }

    static void expectEqual(Object expected, Object actual) {
        if (!Objects.deepEquals(expected, actual)) {
            throw new AssertionError("expected " + expected + ", got " + actual);
        }
    }

    static void expectFailure(Class<? extends JMSException> type, String words, Action action) {
        try {
            action.run();
        } catch (JMSException failure) {
            if (type.isInstance(failure) && failure.getMessage().contains(words)) {
                return;
            }
            throw new AssertionError("expected " + type + " saying '" + words + "'", failure);
        }
        throw new AssertionError("expected " + type + ", but the call succeeded");
    }
}
