package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.XAConnection;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueConnectionFactory;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicConnectionFactory;

/**
 * Makes connections whose sessions a transaction manager can enlist. It has the settings of any
 * other factory, and makes ordinary connections too.
 */
public final class BatonXAConnectionFactory extends BatonConnectionFactory
        implements XAQueueConnectionFactory, XATopicConnectionFactory {
    private static final long serialVersionUID = 1L;

    /** A factory that finds its queue manager as {@link BatonConnectionFactory} does. */
    public BatonXAConnectionFactory() {
    }

    /**
     * A factory for the queue manager at a URL.
     *
     * @param url as for {@link #setUrl}
     */
    public BatonXAConnectionFactory(String url) {
        super(url);
    }

    @Override
    public XAConnection createXAConnection() throws JMSException {
        return createXAConnection(getUser(), getPassword());
    }

    @Override
    public XAConnection createXAConnection(String user, String password) throws JMSException {
        return connectXA(Domain.ANY, user, password);
    }

    @Override
    public XAQueueConnection createXAQueueConnection() throws JMSException {
        return createXAQueueConnection(getUser(), getPassword());
    }

    @Override
    public XAQueueConnection createXAQueueConnection(String user, String password)
            throws JMSException {
        return connectXA(Domain.QUEUES, user, password);
    }

    @Override
    public XATopicConnection createXATopicConnection() throws JMSException {
        return createXATopicConnection(getUser(), getPassword());
    }

    @Override
    public XATopicConnection createXATopicConnection(String user, String password)
            throws JMSException {
        return connectXA(Domain.TOPICS, user, password);
    }

    @Override
    public XAJMSContext createXAContext() {
        return createXAContext(getUser(), getPassword());
    }

    @Override
    public XAJMSContext createXAContext(String user, String password) {
        return Unchecked.get(() -> new BatonXAContext(connectXA(Domain.ANY, user, password)));
    }

    private BatonXAConnection connectXA(Domain domain, String user, String password)
            throws JMSException {
        return connect(BatonXAConnection::new, domain, user, password, getPrefetch());
    }
}
