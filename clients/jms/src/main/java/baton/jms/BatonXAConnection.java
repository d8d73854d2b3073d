package baton.jms;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XATopicConnection;
import java.util.Map;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.provider.ProviderException;

/** Makes XA sessions, and carries their resources' requests, also once they are closed. */
final class BatonXAConnection extends BatonConnection
        implements XAQueueConnection, XATopicConnection {
    static final String ADDRESS = "$xa";

    private final Object attaching = new Object();
    private Requests requests;

    BatonXAConnection(JmsConnectionInfo info, BatonProvider provider, Settings settings,
            Domain domain) throws JMSException {
        super(info, provider, settings, domain);
    }

    @Override
    public BatonXASession createXASession() throws JMSException {
        return xaSession(Domain.ANY);
    }

    @Override
    public BatonXASession createXAQueueSession() throws JMSException {
        return xaSession(Domain.QUEUES);
    }

    @Override
    public BatonXASession createXATopicSession() throws JMSException {
        return xaSession(Domain.TOPICS);
    }

    private BatonXASession xaSession(Domain wanted) throws JMSException {
        return adopt(wanted, () -> new BatonXASession(this, wanted));
    }

    /** Sends a request outside any unit of work, and returns once the broker has accepted it. */
    void ask(Line line, Map<String, Object> properties, Destination replyTo)
            throws ProviderException {
        requestsOn(line).ask(properties, replyTo);
    }

    private Requests requestsOn(Line line) throws ProviderException {
        synchronized (attaching) {
            if (requests == null || requests.line() != line) {
                JmsProducerId id = new JmsProducerId(Requests.beginSession(line, this).getId(), 1);
                requests = Requests.attach(line, id, ADDRESS);
            }
            return requests;
        }
    }
}
