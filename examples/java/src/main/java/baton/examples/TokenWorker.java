package baton.examples;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;

/**
 * One of several workers that take turns on a queue, so that its order holds.
 *
 * <p>Each turn is one transaction: get the token, put it back, get the next message, put the
 * result, commit. The token that was put back appears only at the commit, so nobody overtakes.
 * If a worker or the broker dies, the token and the message return to their places together.
 */
public final class TokenWorker {
    private static final long RECONNECT_DELAY_MILLIS = 200;

    private TokenWorker() {
    }

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 4) {
            System.err.println("usage: token-worker URL TOKEN_QUEUE INPUT_QUEUE OUTPUT_QUEUE");
            System.exit(2);
        }
        // With any prefetch, a worker would hold messages outside its turn.
        JmsDefaultPrefetchPolicy noPrefetch = new JmsDefaultPrefetchPolicy();
        noPrefetch.setAll(0);
        JmsConnectionFactory factory = new JmsConnectionFactory(args[0]);
        factory.setPrefetchPolicy(noPrefetch);

        // A failover: URL would resume a waiting receive although the token was lost, so the
        // worker reconnects by itself and starts the turn again.
        while (true) {
            try {
                takeTurns(factory, args[1], args[2], args[3]);
            } catch (JMSException failure) {
                // Whether or not the last commit happened, the queues say what comes next.
                System.err.println("reconnecting: " + failure.getMessage());
            }
            Thread.sleep(RECONNECT_DELAY_MILLIS);
        }
    }

    private static void takeTurns(
            ConnectionFactory factory, String tokenQueue, String inputQueue, String outputQueue)
            throws JMSException {
        try (Connection connection = factory.createConnection()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer tokenIn = session.createConsumer(session.createQueue(tokenQueue));
            MessageProducer tokenOut = session.createProducer(session.createQueue(tokenQueue));
            MessageConsumer messages = session.createConsumer(session.createQueue(inputQueue));
            MessageProducer results = session.createProducer(session.createQueue(outputQueue));
            connection.start();
            while (true) {
                tokenOut.send(session.createTextMessage(next(tokenIn).getBody(String.class)));
                results.send(process(session, next(messages)));
                session.commit();
            }
        }
    }

    private static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive();
        if (message == null) {
            throw new JMSException("the consumer was closed while it waited");
        }
        return message;
    }

    /** Your work goes here. */
    private static Message process(Session session, Message message) throws JMSException {
        Message result = session.createTextMessage(message.getBody(String.class));
        result.setLongProperty("worker", ProcessHandle.current().pid());
        return result;
    }
}
