package baton.jms;

import java.util.HashMap;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.InitialContextFactory;
import javax.naming.spi.ObjectFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.apache.qpid.jms.jndi.LazyCreateContext;
import org.apache.qpid.jms.jndi.ReadOnlyContext;

/**
 * Gives connection factories and destinations to JNDI: as a read-only context that its environment
 * describes, or from a reference kept in another context.
 */
public final class BatonInitialContextFactory implements InitialContextFactory, ObjectFactory {
    private static final List<String> DEFAULT_NAMES =
            List.of("ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory");
    private static final Map<String, Supplier<BatonConnectionFactory>> CLASSES = Map.of(
            BatonConnectionFactory.class.getName(), BatonConnectionFactory::new,
            BatonXAConnectionFactory.class.getName(), BatonXAConnectionFactory::new);

    /** The URL comes first, so that a separate user and password replace those in it. */
    private static final List<Setting> SETTINGS = List.of(
            new Setting("url", BatonConnectionFactory::getUrl, BatonConnectionFactory::setUrl),
            new Setting("user", BatonConnectionFactory::getUser, BatonConnectionFactory::setUser),
            new Setting("password",
                    BatonConnectionFactory::getPassword, BatonConnectionFactory::setPassword),
            new Setting("trustStore", BatonConnectionFactory::getTrustStore,
                    BatonConnectionFactory::setTrustStore),
            new Setting("trustStorePassword", BatonConnectionFactory::getTrustStorePassword,
                    BatonConnectionFactory::setTrustStorePassword),
            new Setting("revocationList", BatonConnectionFactory::getRevocationList,
                    BatonConnectionFactory::setRevocationList),
            new Setting("keyStore", BatonConnectionFactory::getKeyStore,
                    BatonConnectionFactory::setKeyStore),
            new Setting("keyStorePassword", BatonConnectionFactory::getKeyStorePassword,
                    BatonConnectionFactory::setKeyStorePassword),
            new Setting("channel", BatonConnectionFactory::getChannel,
                    BatonConnectionFactory::setChannel),
            new Setting("allowPlaintextPassword", BatonConnectionFactory::isAllowPlaintextPassword,
                    (factory, text) -> factory.setAllowPlaintextPassword(parseBoolean(text))),
            new Setting("clientID",
                    BatonConnectionFactory::getClientID, BatonConnectionFactory::setClientID),
            new Setting("prefetch", BatonConnectionFactory::getPrefetch,
                    (factory, text) -> factory.setPrefetch(Integer.parseInt(text))),
            new Setting("npSendCheckMode", BatonConnectionFactory::getNpSendCheckMode,
                    BatonConnectionFactory::setNpSendCheckMode),
            new Setting("reconnectTimeoutMillis", BatonConnectionFactory::getReconnectTimeoutMillis,
                    (factory, text) -> factory.setReconnectTimeoutMillis(Long.parseLong(text))),
            new Setting("idleTimeoutMillis", BatonConnectionFactory::getIdleTimeoutMillis,
                    (factory, text) -> factory.setIdleTimeoutMillis(Integer.parseInt(text))));

    private record Setting(
            String name,
            Function<BatonConnectionFactory, Object> getter,
            BiConsumer<BatonConnectionFactory, String> setter) {
    }

    /** For JNDI to call. */
    public BatonInitialContextFactory() {
    }

    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        Map<String, String> entries = new HashMap<>();
        environment.forEach((key, value) -> entries.put(key.toString(), value.toString()));

        Map<String, Object> bindings = new HashMap<>();
        bindings.putAll(factories(entries, "connectionfactory.", "", BatonConnectionFactory::new));
        bindings.putAll(
                factories(entries, "xaconnectionfactory.", "XA", BatonXAConnectionFactory::new));
        under("queue.", entries).forEach((name, queue) -> bindings.put(name, new JmsQueue(queue)));
        under("topic.", entries).forEach((name, topic) -> bindings.put(name, new JmsTopic(topic)));
        bindings.put("dynamicQueues", new Destinations(JmsQueue::new));
        bindings.put("dynamicTopics", new Destinations(JmsTopic::new));
        return new ReadOnlyContext(new Hashtable<Object, Object>(environment), bindings);
    }

    private static Map<String, Object> factories(Map<String, String> entries, String key,
            String defaultPrefix, Supplier<BatonConnectionFactory> kind) throws NamingException {
        Map<String, String> urls = new HashMap<>();
        if (entries.containsKey(Context.PROVIDER_URL)) {
            DEFAULT_NAMES.forEach(
                    name -> urls.put(defaultPrefix + name, entries.get(Context.PROVIDER_URL)));
        }
        urls.putAll(under(key, entries));

        Map<String, Object> factories = new HashMap<>();
        for (Map.Entry<String, String> url : urls.entrySet()) {
            Map<String, String> settings = under("property." + key + url.getKey() + ".", entries);
            settings.putIfAbsent("url", url.getValue());
            settings.putIfAbsent("user", entries.get(Context.SECURITY_PRINCIPAL));
            settings.putIfAbsent("password", entries.get(Context.SECURITY_CREDENTIALS));
            factories.put(url.getKey(), configure(kind.get(), settings));
        }
        return factories;
    }

    @Override
    public Object getObjectInstance(
            Object object, Name name, Context context, Hashtable<?, ?> environment)
            throws NamingException {
        if (!(object instanceof Reference reference)
                || !CLASSES.containsKey(reference.getClassName())) {
            return null;
        }
        // Containers add addresses of their own, so only the known ones are read.
        Map<String, String> settings = new HashMap<>();
        for (Setting setting : SETTINGS) {
            RefAddr address = reference.get(setting.name());
            if (address != null && address.getContent() != null) {
                settings.put(setting.name(), address.getContent().toString());
            }
        }
        return configure(CLASSES.get(reference.getClassName()).get(), settings);
    }

    static Reference referenceTo(BatonConnectionFactory factory) {
        Reference reference = new Reference(factory.getClass().getName(),
                BatonInitialContextFactory.class.getName(), null);
        for (Setting setting : SETTINGS) {
            Object value = setting.getter().apply(factory);
            if (value != null) {
                reference.add(new StringRefAddr(setting.name(), value.toString()));
            }
        }
        return reference;
    }

    private static BatonConnectionFactory configure(
            BatonConnectionFactory factory, Map<String, String> settings)
            throws ConfigurationException {
        for (Setting setting : SETTINGS) {
            String value = settings.remove(setting.name());
            try {
                if (value != null) {
                    setting.setter().accept(factory, value);
                }
            } catch (IllegalArgumentException bad) {
                throw new ConfigurationException("bad " + setting.name() + ": " + bad.getMessage());
            }
        }
        if (!settings.isEmpty()) {
            throw new ConfigurationException("a connection factory has no setting "
                    + settings.keySet() + "; use " + SETTINGS.stream().map(Setting::name).toList());
        }
        return factory;
    }

    private static boolean parseBoolean(String text) {
        if (!text.strip().matches("(?i)true|false")) {
            throw new IllegalArgumentException("it must be true or false, not " + text);
        }
        return Boolean.parseBoolean(text.strip());
    }

    private static Map<String, String> under(String prefix, Map<String, String> entries) {
        Map<String, String> found = new HashMap<>();
        entries.forEach((key, value) -> {
            if (key.startsWith(prefix)) {
                found.put(key.substring(prefix.length()), value);
            }
        });
        return found;
    }

    /** A context that has a destination for every name. Qpid's has raw types in its signatures. */
    @SuppressWarnings({"serial", "unchecked"})
    private static final class Destinations extends LazyCreateContext {
        private final Function<String, Object> maker;

        Destinations(Function<String, Object> maker) {
            this.maker = maker;
        }

        @Override
        protected Object createEntry(String name) {
            return maker.apply(name);
        }
    }
}
