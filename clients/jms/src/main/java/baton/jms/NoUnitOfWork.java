package baton.jms;

import jakarta.jms.JMSException;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsNoTxTransactionContext;
import org.apache.qpid.jms.message.JmsInboundMessageDispatch;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;

/** Acknowledges for a session that is not transacted. */
final class NoUnitOfWork extends JmsNoTxTransactionContext {
    @Override
    public void acknowledge(JmsConnection connection, JmsInboundMessageDispatch delivery,
            ACK_TYPE answer) throws JMSException {
        if (!(delivery.getConsumerInfo().getDispatcher() instanceof BatonConsumer consumer)) {
            super.acknowledge(connection, delivery, answer);
        } else if (answer == ACK_TYPE.RELEASED) {
            // The listener threw. That must count, and nothing prefetched may overtake the message.
            consumer.handBack();
            try {
                super.acknowledge(connection, delivery, ACK_TYPE.MODIFIED_FAILED);
            } finally {
                consumer.resume();
            }
        } else {
            super.acknowledge(connection, delivery, answer);
            consumer.onTaken(true);
        }
    }
}
