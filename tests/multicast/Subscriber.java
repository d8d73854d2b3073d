import baton.jms.Baton;
import baton.jms.BatonConnectionFactory;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;

/** Prints what the JMS client makes of this host's multicast daemon. */
public final class Subscriber {
    private static final long PATIENCE_MILLIS = 30_000;

    private Subscriber() {
    }

    /** Takes a user and a password. */
    public static void main(String[] login) throws JMSException {
        var factory = new BatonConnectionFactory("amqp://127.0.0.1:7444");
        try (Connection connection = factory.createConnection(login[0], login[1])) {
            connection.start();
            Session acknowledging = connection.createSession(Session.AUTO_ACKNOWLEDGE);
            try {
                acknowledging.createConsumer(acknowledging.createTopic("prices.eu"));
            } catch (JMSException refusal) {
                System.out.println(refusal.getMessage());
            }
            Session session = connection.createSession(Baton.NO_ACKNOWLEDGE);
            MessageConsumer consumer =
                    session.createConsumer(session.createTopic("prices.*"), "n = 2");
            System.out.println(consumer.receiveNoWait() == null ? "subscribed" : "too early");
            System.out.println(consumer.receive(PATIENCE_MILLIS).getBody(String.class));
            long lost = consumer.receive(PATIENCE_MILLIS).getLongProperty("BATON_LOST");
            System.out.println("lost " + lost);
        }
    }
}
