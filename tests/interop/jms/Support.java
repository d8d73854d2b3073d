import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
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

    /** Without a client id if that is null. */
    static Connection connect(String url, String clientId) throws JMSException {
        return connect(clientId == null ? url : url + (url.contains("?") ? "&" : "?")
                + "jms.clientID=" + clientId);
    }

    static void publish(Session session, String topic, String... texts) throws JMSException {
        send(session, session.createTopic(topic), texts);
    }

    static void send(Session session, String queue, String... texts) throws JMSException {
        send(session, session.createQueue(queue), texts);
    }

    static void send(Session session, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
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

    /** Expects these texts and no more. A receive without waiting asks the broker, so is exact. */
    static void expectOnly(MessageConsumer consumer, String... texts) throws JMSException {
        List<String> received = new ArrayList<>();
        for (Message each = consumer.receiveNoWait(); each != null;
                each = consumer.receiveNoWait()) {
            received.add(each.getBody(String.class));
        }
        expectEqual(List.of(texts), received);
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
