package baton.tck;

import baton.jms.BatonConnectionFactory;
import com.sun.ts.lib.porting.TSJMSObjectsInterface;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/** Gives the tests their factories and destinations. This is all that they know of Baton. */
public final class AdministeredObjects implements TSJMSObjectsInterface {
    private static final String FACTORY_WITH_CLIENT_ID = "DURABLE_SUB_CONNECTION_FACTORY";
    private static final String CLIENT_ID = "cts";

    @Override
    public Queue getQueue(String name) {
        return new JmsQueue(name);
    }

    @Override
    public Topic getTopic(String name) {
        return new JmsTopic(name);
    }

    @Override
    public QueueConnectionFactory getQueueConnectionFactory(String name) {
        return (QueueConnectionFactory) getConnectionFactory(name);
    }

    @Override
    public TopicConnectionFactory getTopicConnectionFactory(String name) {
        return (TopicConnectionFactory) getConnectionFactory(name);
    }

    @Override
    public ConnectionFactory getConnectionFactory(String name) {
        String url = System.getProperty("baton.url");
        String user = System.getProperty("user");
        String password = System.getProperty("password");
        String clientId = name.equals(FACTORY_WITH_CLIENT_ID) ? CLIENT_ID : null;
        if (System.getProperty("baton.client").equals("qpid")) {
            // Many tests leave an idle consumer open, and expect another one to get the message.
            var plain = new JmsConnectionFactory(user, password, url + "?jms.prefetchPolicy.all=0");
            plain.setClientID(clientId);
            return plain;
        }
        var factory = new BatonConnectionFactory(url);
        factory.setUser(user);
        factory.setPassword(password);
        factory.setClientID(clientId);
        return factory;
    }
}
