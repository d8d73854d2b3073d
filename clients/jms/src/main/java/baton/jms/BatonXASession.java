package baton.jms;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicSession;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XATopicSession;
import javax.transaction.xa.XAResource;

/** A session whose work belongs to the branches of global transactions. */
final class BatonXASession extends BatonSession implements XAQueueSession, XATopicSession {
    private final BatonXAResource resource;

    BatonXASession(BatonXAConnection connection, Domain domain) throws JMSException {
        super(connection, SESSION_TRANSACTED, domain, BranchWork::new);
        resource = new BatonXAResource(connection, this, (BranchWork) unit());
    }

    @Override
    public XAResource getXAResource() {
        return resource;
    }

    @Override
    public Session getSession() throws JMSException {
        checkClosed();
        return this;
    }

    @Override
    public QueueSession getQueueSession() throws JMSException {
        checkClosed();
        return this;
    }

    @Override
    public TopicSession getTopicSession() throws JMSException {
        checkClosed();
        return this;
    }

    @Override
    public void commit() throws JMSException {
        throw notOurs();
    }

    @Override
    public void rollback() throws JMSException {
        throw notOurs();
    }

    private JMSException notOurs() throws JMSException {
        checkClosed();
        return new TransactionInProgressException(
                "only the transaction manager commits or rolls back an XA session");
    }

    @Override
    public void setMessageListener(MessageListener listener) throws JMSException {
        checkTakesListener(listener);
    }

    /** Its message would be taken before anything could start a branch for it. */
    @Override
    void checkTakesListener(MessageListener listener) throws JMSException {
        if (listener != null) {
            throw new IllegalStateException(
                    "an XA session takes no listener: call receive inside the transaction");
        }
    }

    /** Any connection may roll a branch back, and nothing prefetched may overtake its messages. */
    @Override
    int prefetch() {
        return 0;
    }
}
