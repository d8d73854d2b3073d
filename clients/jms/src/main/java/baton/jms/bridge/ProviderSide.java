package baton.jms.bridge;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.net.URISyntaxException;
import java.util.Hashtable;
import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NamingSecurityException;
import javax.naming.NoInitialContextException;

/** The other provider, reached through JNDI. Only calls that JMS 1.1 has are made on it. */
final class ProviderSide implements Side {
    private static final String JNDI = "provider.jndi.";
    private static final String CONTEXT_FACTORY = JNDI + Context.INITIAL_CONTEXT_FACTORY;
    private static final String FACTORY = "provider.factory";

    private final ProviderJars jars;
    private final Map<String, String> environment;
    private final String factoryName;
    private final String user;
    private final String password;
    private final boolean looksUpDestinations;

    ProviderSide(SettingsFile file) throws BadSetting {
        jars = new ProviderJars(file);
        String contextFactory = file.required(CONTEXT_FACTORY, "the provider's JNDI class");
        environment = file.under(JNDI);
        environment.put(Context.INITIAL_CONTEXT_FACTORY, contextFactory);
        String credentials = file.secret("provider.jndi_password");
        if (credentials != null) {
            environment.put(Context.SECURITY_CREDENTIALS, credentials);
        }
        factoryName = file.optional(FACTORY, "ConnectionFactory");
        user = file.optional("provider.user", null);
        password = file.secret("provider.password");
        if (user == null && password != null) {
            throw new BadSetting("provider.user", "is missing, but there is a password");
        }
        looksUpDestinations = file.flag("provider.lookup_destinations");
        try {
            jars.loadClass(contextFactory);
        } catch (ClassNotFoundException missing) {
            throw new BadSetting(CONTEXT_FACTORY,
                    "no jar in " + ProviderJars.KEY + " has the class " + contextFactory);
        } catch (LinkageError unusable) {
            throw new BadSetting(ProviderJars.KEY, Text.describe(unusable));
        }
    }

    @Override
    public String name() {
        return "the provider";
    }

    @Override
    public ClassLoader loader() {
        return jars;
    }

    @Override
    public Connection connect(Route route) throws JMSException, NamingException {
        Object found;
        try {
            found = lookUp(factoryName);
        } catch (NoClassDefFoundError missing) {
            if (String.valueOf(missing.getMessage()).matches("(javax|jakarta)/jms/.*")) {
                throw new NoClassDefFoundError(missing.getMessage() + ". " + whichBuild());
            }
            throw missing;
        }
        if (!(found instanceof ConnectionFactory factory)) {
            throw new NameNotFoundException(factoryName + " is " + kindOf(found) + ", which is no "
                    + ConnectionFactory.class.getName() + ". " + whichBuild());
        }
        return user == null ? factory.createConnection() : factory.createConnection(user, password);
    }

    private static String whichBuild() {
        boolean isJavax = ConnectionFactory.class.getName().startsWith("javax.");
        return "If the jars are for " + (isJavax ? "jakarta" : "javax") + ".jms, run the bridge of "
                + (isJavax ? "baton-jms" : "baton-jms-javax") + ".";
    }

    private static String kindOf(Object found) {
        return found == null ? "null" : "a " + found.getClass().getName();
    }

    @Override
    public Destination find(Session session, Place place) throws JMSException, NamingException {
        if (!looksUpDestinations) {
            return place.in(session);
        }
        Object found = lookUp(place.name());
        if (place.isTopic() ? found instanceof Topic : found instanceof Queue) {
            return (Destination) found;
        }
        throw new InvalidDestinationException("in JNDI, " + place + " is " + kindOf(found));
    }

    /** The directory may be the provider's own server, so no context outlives its use. */
    private Object lookUp(String name) throws NamingException {
        Context context = new InitialContext(new Hashtable<>(environment));
        try {
            return context.lookup(name);
        } finally {
            context.close();
        }
    }

    @Override
    public String blame(Throwable failure) {
        for (Throwable cause : Text.causes(failure)) {
            if (cause instanceof LinkageError) {
                return ProviderJars.KEY;
            } else if (cause instanceof NoInitialContextException) {
                return CONTEXT_FACTORY;
            } else if (cause instanceof NameNotFoundException) {
                return FACTORY;
            } else if (cause instanceof NamingSecurityException) {
                return JNDI + Context.SECURITY_PRINCIPAL + " or provider.jndi_password";
            } else if (cause instanceof JMSSecurityException) {
                return "provider.user or provider.password";
            } else if (cause instanceof ConfigurationException
                    || cause instanceof URISyntaxException) {
                return JNDI + "*";
            }
        }
        return null;
    }

    @Override
    public boolean refusesForGood(Exception failure) {
        return Text.causes(failure).stream().anyMatch(MessageFormatException.class::isInstance);
    }
}
