package baton.jms;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.FactoryInfo;
import baton.jms.admin.JndiName;
import baton.jms.admin.RefusedException;
import baton.jms.internal.Printable;
import jakarta.jms.JMSException;
import java.util.Optional;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.ConfigurationException;
import javax.naming.LinkLoopException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/**
 * One JNDI lookup on the queue manager. It has a connection of its own, since few applications
 * close their contexts. No answer is ever passed to JNDI, which would follow URLs and load classes.
 */
final class Lookup {
    private static final int MOST_ALIASES = 16;
    private static final String DEFAULT_NAME = "(XA)?(Queue|Topic)?ConnectionFactory";

    private final BatonAdmin admin;
    private final BatonConnectionFactory provider;

    private Lookup(BatonAdmin admin, BatonConnectionFactory provider) {
        this.admin = admin;
        this.provider = provider;
    }

    static Object of(String name, NamingEnvironment environment) throws NamingException {
        BatonConnectionFactory provider = environment.provider();
        Object found;
        try (BatonAdmin admin = BatonAdmin.connect(pinned(provider))) {
            found = new Lookup(admin, provider).resolve(name);
        } catch (JMSException failure) {
            boolean isAnonymous = provider.getUser() == null && provider.getKeyStore() == null;
            if (!isAnonymous || !Reason.NOT_AUTHORIZED.isOf(failure)
                    || !name.matches(DEFAULT_NAME)) {
                throw translate(name, failure);
            }
            // The application may give its login to createConnection alone.
            found = defaultFactory(name, provider);
        }
        return found instanceof BatonConnectionFactory factory
                ? environment.adjust(name, factory) : found;
    }

    /** The files may change, and what is looked up must be compared with where it came from. */
    private static BatonConnectionFactory pinned(BatonConnectionFactory provider)
            throws JMSException {
        BrokerUrl located = provider.locate();
        provider.setUrl(located.toString());
        if (provider.getChannel() == null) {
            provider.setChannel(located.options().get("channel"));
        }
        return provider;
    }

    private Object resolve(String asked) throws JMSException, NamingException {
        String name = asked;
        for (int aliases = 0; aliases <= MOST_ALIASES; aliases++) {
            if (StaticNames.isPrefixed(name)) {
                return unbound(asked, name);
            }
            Optional<FactoryInfo> factory = admin.names().factory(name);
            if (factory.isPresent()) {
                return AdministeredFactory.make(factory.get(), provider);
            }
            JndiName alias = admin.names().jndiName(name).orElse(null);
            if (alias == null) {
                return unbound(asked, name);
            } else if (alias.kind() == JndiName.Kind.QUEUE) {
                return new JmsQueue(alias.target());
            } else if (alias.kind() == JndiName.Kind.TOPIC) {
                return new JmsTopic(alias.target());
            }
            name = alias.target();
        }
        throw new LinkLoopException(Printable.of(asked) + " leads through more than "
                + MOST_ALIASES + " JNDI names; they may form a loop");
    }

    private Object unbound(String asked, String name) throws JMSException, NamingException {
        if (name.matches(DEFAULT_NAME)) {
            return defaultFactory(name, provider);
        }
        String what = Printable.of(asked.equals(name) ? name : asked + " stands for " + name);
        StaticNames destinations = new StaticNames(admin);
        return destinations.find(name).orElseThrow(() -> new NameNotFoundException(what
                + ": the queue manager has no such factory, JNDI name, or static queue or topic"
                + destinations.doubt()));
    }

    private static Object defaultFactory(String name, BatonConnectionFactory provider) {
        return FactorySettings.copy(provider, name.startsWith("XA")
                ? new BatonXAConnectionFactory() : new BatonConnectionFactory());
    }

    private static NamingException translate(String name, JMSException failure) {
        String message = "cannot look up " + Printable.of(name) + ": " + failure.getMessage();
        NamingException translated = switch (Baton.reasonCode(failure)) {
            case 2035 -> failure instanceof RefusedException
                    ? new NoPermissionException(message) : new AuthenticationException(message);
            case 2046, 2058, 2110, 2381 -> new ConfigurationException(message);
            case 2025, 2161, 2162, 2537, 2538, 2543 -> new ServiceUnavailableException(message);
            default -> new CommunicationException(message);
        };
        translated.setRootCause(failure);
        return translated;
    }
}
