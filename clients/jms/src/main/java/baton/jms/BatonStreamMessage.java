package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.util.List;
import org.apache.qpid.jms.message.JmsStreamMessage;
import org.apache.qpid.jms.message.facade.JmsStreamMessageFacade;

/** Qpid's message with the habits of EMS and MQ: see {@link Messages}. */
final class BatonStreamMessage extends JmsStreamMessage {
    private final Extensions extensions;

    BatonStreamMessage(JmsStreamMessage plain, Extensions extensions) {
        super((JmsStreamMessageFacade) plain.getFacade());
        copy(plain);
        this.extensions = extensions;
    }

    @Override
    public BatonStreamMessage copy() throws JMSException {
        return new BatonStreamMessage(super.copy(), extensions);
    }

    @Override
    public int getJMSDeliveryMode() throws JMSException {
        return Messages.isReliable(this) ? Baton.RELIABLE_DELIVERY : super.getJMSDeliveryMode();
    }

    @Override
    public void setJMSDeliveryMode(int mode) throws JMSException {
        Messages.setDeliveryMode(this, mode, super::setJMSDeliveryMode);
    }

    @Override
    public void setJMSCorrelationID(String id) throws JMSException {
        super.setJMSCorrelationID(Identifiers.normalized(id));
    }

    @Override
    public byte[] getJMSCorrelationIDAsBytes() throws JMSException {
        return Identifiers.correlationBytes(this);
    }

    @Override
    public void setJMSCorrelationIDAsBytes(byte[] id) throws JMSException {
        checkReadOnly();
        Identifiers.setCorrelationBytes(this, id);
    }

    @Override
    public Object getObjectProperty(String name) throws JMSException {
        return MqProperties.orDerived(this, name, super.getObjectProperty(name));
    }

    @Override
    public boolean propertyExists(String name) throws JMSException {
        return super.propertyExists(name) || MqProperties.orDerived(this, name, null) != null;
    }

    @Override
    public void writeObject(Object value) throws JMSException {
        if (Extensions.isExtension(value)) {
            checkReadOnlyBody();
            items().put(Extensions.encode(this, value));
        } else {
            super.writeObject(value);
        }
    }

    @Override
    public Object readObject() throws JMSException {
        try {
            return super.readObject();
        } catch (MessageFormatException notInJms) {
            if (!Extensions.isCompound(items().peek())) {
                throw notInJms;
            }
            Object value = extensions.decode(this, items().peek());
            items().pop();
            return value;
        }
    }

    @Override
    public void onSend(long timeToLive) throws JMSException {
        List<Object> all = Extensions.itemsOf(items());
        if (all.stream().anyMatch(Extensions::isCompound)) {
            items().clearBody();
            all.forEach(item -> items().put(Extensions.boxed(item)));
        }
        super.onSend(timeToLive);
    }

    private JmsStreamMessageFacade items() {
        return (JmsStreamMessageFacade) getFacade();
    }
}
