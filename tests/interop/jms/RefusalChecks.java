import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.qpid.jms.JmsConnectionFactory;

/** A broker without --dev, whose administrator's secret comes on standard input. */
final class RefusalChecks {
    private RefusalChecks() {
    }

    static void refusals(String url) throws JMSException, IOException {
        String secret = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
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

    private static void logIn(ConnectionFactory factory, String user, String password)
            throws JMSException {
        try (Connection connection = factory.createConnection(user, password)) {
            connection.start();
        }
    }
}
