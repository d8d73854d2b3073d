package baton.jms;

import java.util.Map;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.meta.JmsConsumerInfo;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.amqp.AmqpSession;
import org.apache.qpid.jms.provider.amqp.builders.AmqpConsumerBuilder;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.messaging.Source;
import org.apache.qpid.proton.engine.Receiver;

/**
 * Stands for the temporary queue on which a token queue's worker hears from operators. The broker
 * makes it for a consumer's link, which JMS has no way to ask for.
 */
@SuppressWarnings("serial")
final class ControlQueue extends JmsQueue {
    private static final Symbol TOKEN_QUEUE = Symbol.valueOf("baton-token-queue");

    ControlQueue(String tokenQueue) {
        super(tokenQueue);
    }

    /** Runs on the line's thread. */
    void open(AmqpSession session, JmsConsumerInfo consumer, AsyncResult result) {
        new AmqpConsumerBuilder(session, consumer) {
            @Override
            protected Receiver createEndpoint(JmsConsumerInfo info) {
                Receiver link = super.createEndpoint(info);
                Source source = (Source) link.getSource();
                source.setAddress(null);
                source.setDynamic(true);
                link.setProperties(Map.of(TOKEN_QUEUE, getAddress()));
                return link;
            }
        }.buildResource(result);
    }
}
