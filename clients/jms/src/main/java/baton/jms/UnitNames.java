package baton.jms;

import io.netty.buffer.ByteBuf;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.UUID;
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
    private final Pool pool;
    /** Null until the first commit. */
    private Series series;
    /** The broker may yet commit the last unit that was named, or be asked about it. */
    private boolean isInDoubt;
    private Moment namedAt;
    private JmsProducerInfo markers;
    private Line markersLine;

    UnitNames(BatonSession session) {
        this.session = session;
        pool = session.connection().unitNames();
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
        advance();
        send(line, markers, Map.of("session", series.name, "sequence", series.last), true);
    }

    private synchronized void advance() {
        if (series == null) {
            series = pool.take();
        }
        series.last++;
        isInDoubt = true;
        namedAt = Moment.now();
    }

    /** The broker has said how the last unit that was named ended. */
    synchronized void onResolved() {
        isInDoubt = false;
    }

    /** Another thread may close the session in the middle of a commit, which keeps its name. */
    synchronized void onSessionClosed() {
        if (series != null && !isInDoubt) {
            pool.giveBack(series);
            series = null;
        }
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
            send(line, questions, Map.of("session", series.name, "sequence", series.last,
                    "age", namedAt.ageMillis()), false);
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

    /**
     * A connection's spare names. The broker remembers only so many, and frameworks open a session
     * for each message.
     */
    static final class Pool {
        private final Deque<Series> spare = new ArrayDeque<>();

        private synchronized Series take() {
            return spare.isEmpty() ? new Series() : spare.pop();
        }

        private synchronized void giveBack(Series series) {
            spare.push(series);
        }
    }

    /** Rising numbers under one name, for one session at a time. */
    private static final class Series {
        private final String name = UUID.randomUUID().toString();
        private long last;
    }
}
