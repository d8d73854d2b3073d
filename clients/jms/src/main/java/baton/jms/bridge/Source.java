package baton.jms.bridge;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import javax.naming.NamingException;
import org.apache.qpid.jms.message.JmsMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The end that a lane takes from. */
final class Source extends End {
    private static final Logger LOG = LoggerFactory.getLogger(Source.class);

    private final String selector;
    private MessageConsumer consumer;
    private Connection current;
    private Destination deadLetterQueue;

    Source(Side side, Route route, String selector) {
        super(side, route);
        this.selector = selector;
    }

    @Override
    Place place() {
        return route.from();
    }

    /**
     * A queue's lane has a client id too. It keeps the lane from reading on while the broker still
     * holds earlier messages for a dead connection, or for a second copy of the bridge.
     */
    @Override
    void prepare(Connection fresh) throws JMSException {
        try {
            fresh.setClientID(route.clientId());
        } catch (IllegalStateException fixed) {
            if (fresh.getClientID() == null) {
                throw fixed;
            }
            LOG.info("{}: keeps its factory's client id, {}", route.key(), fresh.getClientID());
        }
    }

    @Override
    void attach(Connection fresh) throws JMSException, NamingException {
        current = fresh;
        if (route.deadLetter() != null) {
            using("dead_letter");
            deadLetterQueue = side.find(session, route.deadLetter());
            // A wrong name shows before it is needed.
            session.createProducer(deadLetterQueue).close();
        }
        using("from");
        Destination from = side.find(session, route.from());
        consumer = route.from().isTopic()
                ? session.createDurableSubscriber(
                        (Topic) from, route.subscription(), selector, false)
                : session.createConsumer(from, selector);
    }

    Message receive(long timeoutMillis) throws JMSException {
        return consumer.receive(timeoutMillis);
    }

    Message receiveNoWait() throws JMSException {
        return consumer.receiveNoWait();
    }

    /**
     * Copies it within its own provider, which needs no conversion. That has a transaction of its
     * own, since a refusal would back the batch out.
     */
    void deadLetter(Message message) throws JMSException {
        if (message instanceof JmsMessage batons && batons.propertyExists(Packer.DEDUP_ID)) {
            // As the broker does: the dead-letter queue may have seen that id on another message.
            batons.setReadOnlyProperties(false);
            batons.setObjectProperty(
                    "BATON_DLQ_DEDUP_ID", Body.plain(batons.getObjectProperty(Packer.DEDUP_ID)));
            batons.setObjectProperty(Packer.DEDUP_ID, null);
        }
        try (Session own = current.createSession(true, Session.SESSION_TRANSACTED)) {
            own.createProducer(deadLetterQueue).send(message, DeliveryMode.PERSISTENT,
                    message.getJMSPriority(), Message.DEFAULT_TIME_TO_LIVE);
            own.commit();
        }
    }

    void commit() throws JMSException {
        checkNotLost();
        session.commit();
    }
}
