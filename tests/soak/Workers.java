import baton.jms.BatonConnectionFactory;
import baton.jms.TokenWorker;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;

/** A token worker and a plain one for each queue manager. They reconnect by themselves. */
public final class Workers {
    private interface Job {
        void run(BatonConnectionFactory factory) throws JMSException;
    }

    private Workers() {
    }

    /** Takes the URLs of the queue managers. */
    public static void main(String[] urls) {
        for (String url : urls) {
            start(url, Workers::takeTurns);
            start(url, Workers::move);
        }
    }

    private static void start(String url, Job job) {
        var factory = new BatonConnectionFactory(url);
        factory.setConnectRetryMillis(Integer.MAX_VALUE);
        new Thread(() -> {
            try {
                job.run(factory);
            } catch (JMSException | RuntimeException failure) {
                failure.printStackTrace();
            }
            System.exit(1);
        }).start();
    }

    private static void takeTurns(BatonConnectionFactory factory) throws JMSException {
        new TokenWorker(factory, "TOKEN", "TURNS").run(work -> {
            Session session = work.session();
            Message copy = session.createTextMessage(work.message().getBody(String.class));
            copy.setBooleanProperty("jms", true);
            try (MessageProducer out = session.createProducer(session.createQueue("TURNS.OUT"))) {
                out.send(copy);
            }
        });
    }

    private static void move(BatonConnectionFactory factory) throws JMSException {
        try (Connection connection = factory.createConnection()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer in = session.createConsumer(session.createQueue("JMS"));
            MessageProducer out = session.createProducer(session.createQueue("JMS.OUT"));
            connection.start();
            while (true) {
                try {
                    out.send(in.receive());
                    session.commit();
                } catch (TransactionRolledBackException backedOut) {
                    session.rollback();
                }
            }
        }
    }
}
