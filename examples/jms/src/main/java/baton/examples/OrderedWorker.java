package baton.examples;

import baton.jms.BatonConnectionFactory;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.TransactionRolledBackRuntimeException;

/**
 * One of any number of workers on a queue with {@code order=strict}.
 *
 * <p>It is an ordinary transacted consumer. The broker lets one worker hold a message at a time,
 * and the factory reconnects, and finds out what became of a commit whose answer was lost.
 */
public final class OrderedWorker {
    private OrderedWorker() {
    }

    public static void main(String[] args) throws JMSException {
        if (args.length != 3) {
            System.err.println("usage: ordered-worker URL INPUT_QUEUE OUTPUT_QUEUE");
            System.exit(2);
        }
        ConnectionFactory factory = new BatonConnectionFactory(args[0]);
        try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            JMSConsumer input = context.createConsumer(context.createQueue(args[1]));
            Queue output = context.createQueue(args[2]);
            for (Message message = input.receive(); message != null; message = input.receive()) {
                context.createProducer().send(output, process(context, message));
                try {
                    context.commit();
                } catch (TransactionRolledBackRuntimeException backedOut) {
                    // The message is at the front of its queue again, and no result was sent.
                    System.err.println("backed out: " + backedOut.getMessage());
                }
            }
        }
    }

    /** Your work goes here. */
    private static Message process(JMSContext context, Message message) throws JMSException {
        Message result = context.createTextMessage(message.getBody(String.class));
        result.setLongProperty("worker", ProcessHandle.current().pid());
        // The fence only grows. A database that keeps the highest can refuse a stale worker.
        result.setLongProperty("fence", message.getLongProperty("BATON_FENCE"));
        return result;
    }
}
