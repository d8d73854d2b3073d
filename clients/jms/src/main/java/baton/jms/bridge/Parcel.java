package baton.jms.bridge;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.message.JmsMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a message is to be on the target. It can be sent again on each new connection. */
record Parcel(Message original, Body body, Map<String, Object> properties, String correlationId,
        String type, Place replyTo, int priority, boolean isPersistent, long expiration) {
    private static final Logger LOG = LoggerFactory.getLogger(Parcel.class);
    /** Providers add the time to it, which must not overflow. */
    private static final long LONGEST_LIFE_MILLIS = TimeUnit.DAYS.toMillis(365_000);

    Message write(Session session) throws JMSException {
        Message message = body.write(session);
        if (message instanceof JmsMessage batons) {
            // Baton takes a name such as trace-id, which JMS does not.
            batons.setValidatePropertyNames(false);
        }
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            try {
                message.setObjectProperty(property.getKey(), property.getValue());
            } catch (JMSException | RuntimeException refused) {
                // JMS keeps these names for providers, each of which knows only its own.
                if (!property.getKey().startsWith("JMS_")) {
                    throw refused;
                }
                LOG.debug("The target does not take {}", Text.printable(property.getKey()));
            }
        }
        if (correlationId != null) {
            message.setJMSCorrelationID(correlationId);
        }
        if (type != null) {
            message.setJMSType(type);
        }
        if (replyTo != null) {
            message.setJMSReplyTo(replyTo.in(session));
        }
        return message;
    }

    void send(MessageProducer producer, Message written) throws JMSException {
        // One that has expired on the way gets a millisecond, for the target's rules to apply.
        long life = expiration == 0 ? Message.DEFAULT_TIME_TO_LIVE : Math.max(1,
                Math.min(expiration - System.currentTimeMillis(), LONGEST_LIFE_MILLIS));
        producer.send(written, isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT,
                priority, life);
    }
}
