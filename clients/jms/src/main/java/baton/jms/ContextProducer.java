package baton.jms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import java.io.Serializable;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.qpid.jms.JmsProducer;

/** The simplified API's producer, which also takes {@link Baton#RELIABLE_DELIVERY}. */
final class ContextProducer extends JmsProducer {
    private final BatonProducer link;
    private boolean isReliable;

    ContextProducer(BatonSession session, BatonProducer link) {
        super(session, link);
        this.link = link;
    }

    @Override
    public int getDeliveryMode() {
        return isReliable ? Baton.RELIABLE_DELIVERY : super.getDeliveryMode();
    }

    @Override
    public JMSProducer setDeliveryMode(int mode) {
        super.setDeliveryMode(mode == Baton.RELIABLE_DELIVERY ? DeliveryMode.NON_PERSISTENT : mode);
        isReliable = mode == Baton.RELIABLE_DELIVERY;
        return this;
    }

    @Override
    public JMSProducer send(Destination destination, Message message) {
        return inMode(() -> super.send(destination, message));
    }

    @Override
    public JMSProducer send(Destination destination, String body) {
        return inMode(() -> super.send(destination, body));
    }

    @Override
    public JMSProducer send(Destination destination, Map<String, Object> body) {
        return inMode(() -> super.send(destination, body));
    }

    @Override
    public JMSProducer send(Destination destination, byte[] body) {
        return inMode(() -> super.send(destination, body));
    }

    @Override
    public JMSProducer send(Destination destination, Serializable body) {
        return inMode(() -> super.send(destination, body));
    }

    private JMSProducer inMode(Supplier<JMSProducer> send) {
        // A context's producers share one link.
        synchronized (link) {
            link.setSendsReliably(isReliable);
            return send.get();
        }
    }
}
