package baton.jms;

import jakarta.jms.JMSException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.qpid.jms.message.JmsMapMessage;
import org.apache.qpid.jms.message.facade.JmsMapMessageFacade;

/** Qpid's message with the habits of EMS and MQ: see {@link Messages}. */
final class BatonMapMessage extends JmsMapMessage {
    private final Extensions extensions;

    BatonMapMessage(JmsMapMessage plain, Extensions extensions) {
        super((JmsMapMessageFacade) plain.getFacade());
        copy(plain);
        this.extensions = extensions;
    }

    @Override
    public BatonMapMessage copy() throws JMSException {
        return new BatonMapMessage(super.copy(), extensions);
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
    public void setObject(String name, Object value) throws JMSException {
        if (Extensions.isExtension(value)) {
            Object encoded = Extensions.encode(this, value);
            // That makes the usual checks of the name and of the message's state.
            super.setObject(name, null);
            entries().put(name, encoded);
        } else {
            super.setObject(name, value);
        }
    }

    @Override
    public Object getObject(String name) throws JMSException {
        return extensions.decode(this, super.getObject(name));
    }

    @Override
    protected <T> T doGetBody(Class<T> type) throws JMSException {
        if (!entries().hasBody()) {
            return null;
        }
        Map<String, Object> body = new LinkedHashMap<>();
        for (String name : Collections.list(getMapNames())) {
            body.put(name, getObject(name));
        }
        return type.cast(body);
    }

    @Override
    public void onSend(long timeToLive) throws JMSException {
        for (String name : Collections.list(getMapNames())) {
            if (Extensions.isCompound(entries().get(name))) {
                entries().put(name, Extensions.boxed(entries().get(name)));
            }
        }
        super.onSend(timeToLive);
    }

    private JmsMapMessageFacade entries() {
        return (JmsMapMessageFacade) getFacade();
    }
}
