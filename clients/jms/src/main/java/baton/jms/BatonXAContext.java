package baton.jms;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.XAJMSContext;
import javax.transaction.xa.XAResource;

/** The simplified API over an XA session. */
final class BatonXAContext extends BatonContext implements XAJMSContext {
    BatonXAContext(BatonXAConnection connection) {
        super(connection, SESSION_TRANSACTED);
    }

    @Override
    BatonSession createSession(BatonConnection on) throws JMSException {
        return ((BatonXAConnection) on).createXASession();
    }

    @Override
    public JMSContext getContext() {
        return this;
    }

    @Override
    public XAResource getXAResource() {
        return Unchecked.get(() -> ((BatonXASession) session()).getXAResource());
    }
}
