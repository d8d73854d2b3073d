import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The exceptions that refusals become. */
final class RefusalChecks {
    private RefusalChecks() {
    }

    static void refusals(String url) throws JMSException, IOException {
        String secret = readSecret();
        ConnectionFactory factory = new JmsConnectionFactory(url);
        Support.expectFailure(JMSSecurityException.class, "", () -> logIn(factory, null, null));
        Support.expectFailure(JMSSecurityException.class, "", () -> logIn(factory, "admin", "no"));

        try (Connection connection = factory.createConnection("admin", secret)) {
            Session session = connection.createSession();
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> Support.consumer(session, "MISSING"));
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> Support.send(session, "MISSING", "lost"));
            Support.expectFailure(ResourceAllocationException.class, "2053",
                    () -> Support.send(session, "Q", "fits", "too many"));
        }
    }

    static void createdTopics(String url) throws JMSException, IOException {
        ConnectionFactory factory = new JmsConnectionFactory(url);
        try (Connection connection = factory.createConnection("admin", readSecret())) {
            connection.start();
            Session session = connection.createSession();
            MessageConsumer all = session.createConsumer(session.createTopic(">"));
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> session.createConsumer(session.createTopic("news")));
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> Support.publish(session, "news", "lost"));

            Support.publish(session, "prices.eur", "covered");
            Support.expectOnly(all, "covered");
        }
    }

    static void duplicateClientId(String url) throws JMSException {
        try (Connection first = Support.connect(url, "app");
                Connection second = new JmsConnectionFactory(url).createConnection()) {
            Support.expectFailure(InvalidClientIDException.class, "2042",
                    () -> second.setClientID("app"));
            Support.expectFailure(InvalidClientIDException.class, "2042",
                    () -> Support.connect(url, "app"));
            Support.send(first.createSession(), "Q", "undisturbed");
        }
        try (Connection successor = Support.connect(url, "app")) {
            Support.send(successor.createSession(), "Q", "free again");
        }
    }

    /** Without --dev, the administrator's secret comes on standard input. */
    private static String readSecret() throws IOException {
        return new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
    }

    private static void logIn(ConnectionFactory factory, String user, String password)
            throws JMSException {
        try (Connection connection = factory.createConnection(user, password)) {
            connection.start();
        }
    }
}
