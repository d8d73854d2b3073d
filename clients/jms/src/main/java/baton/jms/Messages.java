package baton.jms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import java.io.Serializable;
import org.apache.qpid.jms.message.JmsBytesMessage;
import org.apache.qpid.jms.message.JmsMapMessage;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsMessageFactory;
import org.apache.qpid.jms.message.JmsObjectMessage;
import org.apache.qpid.jms.message.JmsStreamMessage;
import org.apache.qpid.jms.message.JmsTextMessage;
import org.apache.qpid.jms.provider.amqp.AmqpConsumer;

/**
 * Makes Baton's messages. Each of the six is Qpid's, with the same few additions: reliable
 * delivery, MQ's {@link Identifiers} and {@link MqProperties}, and EMS's {@link Extensions}.
 */
final class Messages implements JmsMessageFactory {
    private static final String RELIABLE = "x-opt-baton-reliable";

    private final JmsMessageFactory qpids;
    private final Extensions extensions = new Extensions(this);

    interface ModeSetter {
        void set(int mode) throws JMSException;
    }

    Messages(JmsMessageFactory qpids) {
        this.qpids = qpids;
    }

    /** Qpid JMS calls them tracing annotations, but they are any message annotations. */
    static boolean isReliable(JmsMessage message) {
        return !message.getFacade().isPersistent()
                && Boolean.TRUE.equals(message.getFacade().getTracingAnnotation(RELIABLE));
    }

    static void setDeliveryMode(JmsMessage message, int mode, ModeSetter qpids)
            throws JMSException {
        if (mode == Baton.RELIABLE_DELIVERY) {
            qpids.set(DeliveryMode.NON_PERSISTENT);
            message.getFacade().setTracingAnnotation(RELIABLE, true);
        } else {
            qpids.set(mode);
            message.getFacade().removeTracingAnnotation(RELIABLE);
        }
    }

    JmsMessage received(JmsMessage plain, AmqpConsumer link) {
        return plain instanceof JmsBytesMessage bytes && Compression.mayCover(bytes)
                ? new CompressedMessage(bytes, link, this) : adopt(plain);
    }

    JmsMessage adopt(JmsMessage plain) {
        if (plain instanceof JmsTextMessage text) {
            return new BatonTextMessage(text);
        } else if (plain instanceof JmsBytesMessage bytes) {
            return new BatonBytesMessage(bytes);
        } else if (plain instanceof JmsMapMessage map) {
            return new BatonMapMessage(map, extensions);
        } else if (plain instanceof JmsStreamMessage stream) {
            return new BatonStreamMessage(stream, extensions);
        } else if (plain instanceof JmsObjectMessage object) {
            return new BatonObjectMessage(object);
        }
        return new BatonMessage(plain);
    }

    @Override
    public JmsMessage createMessage() throws JMSException {
        return new BatonMessage(qpids.createMessage());
    }

    @Override
    public JmsTextMessage createTextMessage() throws JMSException {
        return new BatonTextMessage(qpids.createTextMessage());
    }

    @Override
    public JmsTextMessage createTextMessage(String text) throws JMSException {
        return new BatonTextMessage(qpids.createTextMessage(text));
    }

    @Override
    public JmsBytesMessage createBytesMessage() throws JMSException {
        return new BatonBytesMessage(qpids.createBytesMessage());
    }

    @Override
    public JmsMapMessage createMapMessage() throws JMSException {
        return new BatonMapMessage(qpids.createMapMessage(), extensions);
    }

    @Override
    public JmsStreamMessage createStreamMessage() throws JMSException {
        return new BatonStreamMessage(qpids.createStreamMessage(), extensions);
    }

    @Override
    public JmsObjectMessage createObjectMessage() throws JMSException {
        return new BatonObjectMessage(qpids.createObjectMessage());
    }

    @Override
    public JmsObjectMessage createObjectMessage(Serializable object) throws JMSException {
        return new BatonObjectMessage(qpids.createObjectMessage(object));
    }
}
