package baton.jms.admin;

import baton.jms.BatonConnectionFactory;
import baton.jms.internal.Json;
import baton.jms.internal.Printable;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.List;
import java.util.function.Function;

/**
 * Request and reply on {@code $admin}, one command at a time. A reply queue goes with its
 * connection, so a lost one is replaced whole, and only a command that reports is ever repeated.
 */
final class AdminLink implements AutoCloseable {
    /** The reply is on its queue before the request is accepted, so this is only its way here. */
    private static final long REPLY_MILLIS = 60_000;

    private final BatonConnectionFactory factory;
    private volatile Exchange exchange;
    private volatile boolean isClosed;

    AdminLink(BatonConnectionFactory given) throws JMSException {
        factory = given.copy();
        // The application's own connection may hold the id.
        factory.setClientID(null);
        factory.setReconnectTimeoutMillis(0);
        factory.setNpSendCheckMode("always");
        factory.setPrefetch(1);
        exchange = new Exchange(factory);
    }

    void run(Command command) throws JMSException {
        ask(command, "done", reply -> reply);
    }

    <T> List<T> list(Command command, String kind, Function<Json, T> reader) throws JMSException {
        return ask(command, kind, all -> all.items().stream().map(reader).toList());
    }

    /** The kind names the reply that the command has unless it is refused. */
    <T> T ask(Command command, String kind, Function<Json, T> reader) throws JMSException {
        String text = send(command);
        try {
            Json reply = Json.parse(text);
            if (reply.isScalar() && reply.text().equals(kind)) {
                return reader.apply(reply);
            } else if (!reply.get("refused").isNull()) {
                throw RefusedException.read(reply.get("refused"));
            } else if (reply.get(kind).isNull()) {
                throw reply.get(kind).wrong("is missing");
            }
            return reader.apply(reply.get(kind));
        } catch (Json.Malformed unfit) {
            throw new JMSException("2110 MQRC_FORMAT_ERROR: the queue manager's " + kind
                    + " cannot be read: " + Printable.of(unfit.getMessage()), "2110");
        }
    }

    private synchronized String send(Command command) throws JMSException {
        boolean mayBeStale = exchange != null;
        try {
            return sendOnce(command);
        } catch (JMSException failure) {
            if (mayBeStale && command.isQuery() && !isClosed) {
                return sendOnce(command);
            }
            throw failure;
        }
    }

    private String sendOnce(Command command) throws JMSException {
        if (exchange != null && exchange.isLost) {
            hangUp();
        }
        if (exchange == null && !isClosed) {
            exchange = new Exchange(factory);
        }
        Exchange current = exchange;
        if (isClosed || current == null) {
            hangUp();
            throw new IllegalStateException("this BatonAdmin is closed");
        }
        try {
            return current.call(command.json());
        } catch (JMSException failure) {
            hangUp();
            throw failure;
        }
    }

    private void hangUp() {
        Exchange last = exchange;
        exchange = null;
        if (last != null) {
            last.close();
        }
    }

    /** It does not wait for a command under way, which fails. */
    @Override
    public void close() {
        isClosed = true;
        Exchange last = exchange;
        if (last != null) {
            last.close();
        }
    }

    /** One connection, with its reply queue. */
    private static final class Exchange {
        private final Connection connection;
        private final Session session;
        private final Queue replyTo;
        private final MessageConsumer replies;
        private final MessageProducer requests;
        private volatile boolean isLost;

        Exchange(BatonConnectionFactory factory) throws JMSException {
            connection = factory.createConnection();
            try {
                connection.start();
                connection.setExceptionListener(failure -> isLost = true);
                session = connection.createSession();
                replyTo = session.createTemporaryQueue();
                replies = session.createConsumer(replyTo);
                requests = session.createProducer(session.createQueue("$admin"));
            } catch (JMSException failure) {
                close();
                throw failure;
            }
        }

        String call(String json) throws JMSException {
            Message request = session.createTextMessage(json);
            request.setJMSReplyTo(replyTo);
            requests.send(request, DeliveryMode.NON_PERSISTENT, Message.DEFAULT_PRIORITY, 0);
            // Others may have the right to send to temporary queues.
            for (Message reply = replies.receive(REPLY_MILLIS); reply != null;
                    reply = replies.receive(REPLY_MILLIS)) {
                if (request.getJMSMessageID().equals(reply.getJMSCorrelationID())
                        && reply instanceof TextMessage answer && answer.getText() != null) {
                    return answer.getText();
                }
            }
            throw new JMSException("2549 MQRC_CALL_INTERRUPTED: no reply came, so the command may"
                    + " or may not have been carried out", "2549");
        }

        void close() {
            try {
                connection.close();
            } catch (JMSException alreadyBroken) {
                // Nothing on it is worth keeping.
            }
        }
    }
}
