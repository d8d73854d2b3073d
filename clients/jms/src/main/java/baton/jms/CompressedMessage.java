package baton.jms;

import io.netty.buffer.ByteBuf;
import jakarta.jms.JMSException;
import java.io.IOException;
import org.apache.qpid.jms.message.JmsBytesMessage;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.provider.amqp.AmqpConsumer;
import org.apache.qpid.jms.provider.amqp.message.AmqpCodec;
import org.apache.qpid.proton.codec.ReadableBuffer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A delivery that may be compressed. Applications only ever get a copy of a delivery, so inflating
 * then keeps the work off the line's thread, and keeps prefetched messages small.
 */
final class CompressedMessage extends JmsMessage {
    private static final Logger LOG = LoggerFactory.getLogger(CompressedMessage.class);

    private final JmsBytesMessage delivered;
    private final AmqpConsumer link;
    private final Messages messages;

    CompressedMessage(JmsBytesMessage delivered, AmqpConsumer link, Messages messages) {
        super(delivered.getFacade());
        copy(delivered);
        this.delivered = delivered;
        this.link = link;
        this.messages = messages;
    }

    @Override
    public JmsMessage copy() throws JMSException {
        JmsMessage copy = messages.adopt(inflated());
        copy.onDispatch();
        copy.setAcknowledgeCallback(getAcknowledgeCallback());
        copy.setConnection(getConnection());
        copy.setValidatePropertyNames(isValidatePropertyNames());
        return copy;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public boolean isBodyAssignableTo(Class type) {
        // The copy decides, in doGetBody, so that the body is inflated only once.
        return true;
    }

    @Override
    protected <T> T doGetBody(Class<T> type) throws JMSException {
        return copy().getBody(type);
    }

    private JmsMessage inflated() throws JMSException {
        try {
            ByteBuf original = Compression.inflate((ByteBuf) facade.encodeMessage());
            if (original != null) {
                return AmqpCodec.decodeMessage(link,
                        ReadableBuffer.ByteBufferReader.wrap(original.nioBuffer())).asJmsMessage();
            }
        } catch (IOException | RuntimeException | StackOverflowError failure) {
            LOG.warn("Message {} cannot be inflated, and is delivered as its compressed bytes: {}",
                    getJMSMessageID(), failure.toString());
        }
        return delivered.copy();
    }
}
