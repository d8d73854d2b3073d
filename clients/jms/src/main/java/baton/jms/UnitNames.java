package baton.jms;

import io.netty.buffer.ByteBuf;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.message.facade.JmsMessageFacade;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.meta.JmsProducerInfo;
import org.apache.qpid.jms.meta.JmsSessionInfo;
import org.apache.qpid.jms.provider.ProviderException;

/** Names a session's units of work to the broker, so that it can be asked how the last ended. */
final class UnitNames {
    private static final JmsQueue ADDRESS = new JmsQueue("$unit");

    private final BatonSession session;
    private final String name = UUID.randomUUID().toString();
    private long sequence;
    private long namedAtNanos;
    private JmsProducerInfo markers;
    private Line markersLine;

    UnitNames(BatonSession session) {
        this.session = session;
    }

    /** Attaches before there is any work, which a refusal to attach would otherwise undo. */
    void prepare(Line line) throws ProviderException {
        if (markersLine != line && line.hasSequences()) {
            markers = attach(line, session.nextProducerId());
            markersLine = line;
        }
    }

    /** Names the open unit. Once this returns, a commit cannot overtake the name. */
    void nameNext(Line line) throws ProviderException {
        sequence++;
        namedAtNanos = System.nanoTime();
        send(line, markers, Map.of("session", name, "sequence", sequence), true);
    }

    /**
     * Asks about the last unit that was named, which can never commit afterwards. It returns if the
     * unit committed, and fails with 2003 if it was backed out.
     */
    void ask(Line line) throws ProviderException {
        // Whatever is sent on a transacted session would be part of its next unit.
        JmsSessionInfo outside = new JmsSessionInfo(session.connection().nextSessionId());
        outside.setAcknowledgementMode(Session.AUTO_ACKNOWLEDGE);
        line.call(result -> line.amqp().create(outside, result));
        try {
            JmsProducerInfo questions = attach(line, new JmsProducerId(outside.getId(), 1));
            long age = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - namedAtNanos);
            send(line, questions, Map.of("session", name, "sequence", sequence, "age", age), false);
        } finally {
            line.submit(result -> line.amqp().destroy(outside, result), new Result());
        }
    }

    private static JmsProducerInfo attach(Line line, JmsProducerId id) throws ProviderException {
        JmsProducerInfo producer = new JmsProducerInfo(id);
        producer.setDestination(ADDRESS);
        line.call(result -> line.amqp().create(producer, result));
        return producer;
    }

    private static void send(Line line, JmsProducerInfo producer, Map<String, Object> properties,
            boolean presettled) throws ProviderException {
        JmsOutboundMessageDispatch envelope = new JmsOutboundMessageDispatch();
        try {
            JmsMessage message = line.amqp().getMessageFactory().createMessage();
            for (Map.Entry<String, Object> property : properties.entrySet()) {
                message.setObjectProperty(property.getKey(), property.getValue());
            }
            envelope.setMessage(message);
        } catch (JMSException impossible) {
            throw new AssertionError(impossible);
        }
        envelope.setProducerId(producer.getId());
        envelope.setDestination(ADDRESS);
        JmsMessageFacade facade = envelope.getMessage().getFacade();
        facade.setPersistent(false);
        ByteBuf payload = (ByteBuf) facade.encodeMessage();
        line.call(result -> line.transfer(envelope, payload, presettled, () -> { }, result));
    }
}
