import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;

/** Transacted sessions. */
final class TransactionChecks {
    private TransactionChecks() {
    }

    static void commitAndRollback(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Support.send(connection.createSession(), "IN", "request");
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer requests = Support.consumer(session, "IN");

            Support.expectNext(requests, "request", 1);
            Support.send(session, "OUT", "discarded");
            session.rollback();

            Support.expectNext(requests, "request", 2);
            Support.send(session, "OUT", "kept");
            session.commit();
        }
    }

    static void rollbackWithPrefetch(String url) throws JMSException {
        try (Connection connection = Support.connect(url + "?jms.prefetchPolicy.all=10")) {
            Support.send(connection.createSession(), "Q", "0123456789".split(""));
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = Support.consumer(session, "Q");
            Support.expectNext(consumer, "0", 1);
            Support.expectNext(consumer, "1", 1);

            session.rollback();

            for (int number = 0; number < 10; number++) {
                Support.expectNext(consumer, Integer.toString(number), number < 2 ? 2 : 1);
            }
            session.commit();
        }
    }

    static void refusedSendFailsCommit(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageProducer producer = session.createProducer(null);
            // Transacted sends are asynchronous, so the application hears of no refusal here.
            producer.send(session.createQueue("ROOMY"), session.createTextMessage("fits"));
            producer.send(session.createQueue("FULL"), session.createTextMessage("too many"));

            Support.expectFailure(TransactionRolledBackException.class, "2003", session::commit);

            Support.send(session, "ROOMY", "next transaction");
            session.commit();
        }
    }
}
