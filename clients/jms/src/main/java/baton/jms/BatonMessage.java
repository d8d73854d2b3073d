package baton.jms;

import jakarta.jms.JMSException;
import org.apache.qpid.jms.message.JmsMessage;

/** Qpid's message with the habits of EMS and MQ: see {@link Messages}. */
final class BatonMessage extends JmsMessage {
    BatonMessage(JmsMessage plain) {
        super(plain.getFacade());
        copy(plain);
    }

    @Override
    public BatonMessage copy() throws JMSException {
        return new BatonMessage(super.copy());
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
}
