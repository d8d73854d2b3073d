package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import org.apache.qpid.jms.JmsDestination;
import org.apache.qpid.jms.JmsMessageProducer;

/** A producer that also takes {@link Baton#RELIABLE_DELIVERY}. */
final class BatonProducer extends JmsMessageProducer implements QueueSender, TopicPublisher {
    /** Set while a {@link ContextProducer}, whose superclass knows only two modes, sends. */
    private boolean sendsReliably;

    BatonProducer(BatonSession session, JmsDestination target) throws JMSException {
        super(session.nextProducerId(), session, target);
    }

    @Override
    public void setDeliveryMode(int mode) throws JMSException {
        if (mode == Baton.RELIABLE_DELIVERY) {
            checkClosed();
            deliveryMode = mode;
        } else {
            super.setDeliveryMode(mode);
        }
    }

    boolean sendsReliably() {
        return sendsReliably;
    }

    void setSendsReliably(boolean sendsReliably) {
        this.sendsReliably = sendsReliably;
    }

    @Override
    protected void shutdown(Throwable cause) throws JMSException {
        super.shutdown(cause);
        ((BatonConnection) connection).provider().puts().onProducerClosed(getProducerId());
    }

    @Override
    public Queue getQueue() throws JMSException {
        return (Queue) getDestination();
    }

    @Override
    public void send(Queue queue, Message message) throws JMSException {
        super.send(queue, message);
    }

    @Override
    public void send(Queue queue, Message message, int mode, int priority, long timeToLive)
            throws JMSException {
        super.send(queue, message, mode, priority, timeToLive);
    }

    @Override
    public Topic getTopic() throws JMSException {
        return (Topic) getDestination();
    }

    @Override
    public void publish(Message message) throws JMSException {
        super.send(message);
    }

    @Override
    public void publish(Message message, int mode, int priority, long timeToLive)
            throws JMSException {
        super.send(message, mode, priority, timeToLive);
    }

    @Override
    public void publish(Topic topic, Message message) throws JMSException {
        super.send(topic, message);
    }

    @Override
    public void publish(Topic topic, Message message, int mode, int priority, long timeToLive)
            throws JMSException {
        super.send(topic, message, mode, priority, timeToLive);
    }
}
