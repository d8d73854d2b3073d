package baton.jms;

import io.netty.buffer.ByteBuf;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.util.Map;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.message.facade.JmsMessageFacade;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.meta.JmsProducerInfo;
import org.apache.qpid.jms.meta.JmsSessionInfo;
import org.apache.qpid.jms.provider.ProviderException;

/** A link to one of the broker's own addresses. It goes with its line. */
record Requests(Line line, JmsProducerInfo producer) {
    /** On a transacted session, whatever it sends is part of the open unit of work. */
    static Requests attach(Line line, JmsProducerId id, String address) throws ProviderException {
        JmsProducerInfo producer = new JmsProducerInfo(id);
        producer.setDestination(new JmsQueue(address));
        line.call(result -> line.amqp().create(producer, result));
        return new Requests(line, producer);
    }

    /** Begins a session for requests outside any unit of work. */
    static JmsSessionInfo beginSession(Line line, BatonConnection connection)
            throws ProviderException {
        JmsSessionInfo session = new JmsSessionInfo(connection.nextSessionId());
        session.setAcknowledgementMode(BatonSession.AUTO_ACKNOWLEDGE);
        line.call(result -> line.amqp().create(session, result));
        return session;
    }

    /** Returns once the message is written. */
    void tell(Map<String, Object> properties) throws ProviderException {
        send(properties, null, true);
    }

    /** Returns once the broker has accepted the message. There may be no queue to reply to. */
    void ask(Map<String, Object> properties, Destination replyTo) throws ProviderException {
        send(properties, replyTo, false);
    }

    private void send(Map<String, Object> properties, Destination replyTo, boolean presettled)
            throws ProviderException {
        JmsOutboundMessageDispatch envelope = new JmsOutboundMessageDispatch();
        try {
            JmsMessage message = line.amqp().getMessageFactory().createMessage();
            for (Map.Entry<String, Object> property : properties.entrySet()) {
                message.setObjectProperty(property.getKey(), property.getValue());
            }
            if (replyTo != null) {
                message.setJMSReplyTo(replyTo);
            }
            envelope.setMessage(message);
        } catch (JMSException impossible) {
            throw new AssertionError(impossible);
        }
        envelope.setProducerId(producer.getId());
        envelope.setDestination(producer.getDestination());
        JmsMessageFacade facade = envelope.getMessage().getFacade();
        facade.setPersistent(false);
        ByteBuf payload = (ByteBuf) facade.encodeMessage();
        line.call(result -> line.transfer(envelope, payload, presettled, () -> { }, result));
    }
}
