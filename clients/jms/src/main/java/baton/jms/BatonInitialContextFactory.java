package baton.jms;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.Reference;
import javax.naming.spi.InitialContextFactory;
import javax.naming.spi.ObjectFactory;

/**
 * Gives connection factories and destinations to JNDI: as a read-only context of what its
 * environment describes and the queue manager keeps, or from a reference kept in another context.
 */
public final class BatonInitialContextFactory implements InitialContextFactory, ObjectFactory {
    /** For JNDI to call. */
    public BatonInitialContextFactory() {
    }

    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        return new NamingContext(environment == null ? new Hashtable<>() : environment);
    }

    @Override
    public Object getObjectInstance(
            Object object, Name name, Context context, Hashtable<?, ?> environment)
            throws NamingException {
        return object instanceof Reference reference ? FactorySettings.resolve(reference) : null;
    }
}
