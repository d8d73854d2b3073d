import jakarta.jms.Connection;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Qpid JMS over TLS. The URL has the stores, and any user and password. */
final class TlsChecks {
    private TlsChecks() {
    }

    static void sendOverTls(String url) throws Exception {
        try (Connection connection = new JmsConnectionFactory(url).createConnection()) {
            Session session = connection.createSession();
            Queue queue = session.createQueue("Q");
            session.createProducer(queue).send(session.createTextMessage("from Java"));
        }
    }
}
