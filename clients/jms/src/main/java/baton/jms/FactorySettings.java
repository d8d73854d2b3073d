package baton.jms;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.naming.ConfigurationException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.StringRefAddr;

/** A connection factory's settings as text, by name. */
final class FactorySettings {
    private static final Map<String, Supplier<BatonConnectionFactory>> CLASSES = Map.of(
            BatonConnectionFactory.class.getName(), BatonConnectionFactory::new,
            BatonXAConnectionFactory.class.getName(), BatonXAConnectionFactory::new);

    /** The URL comes first, so that a separate user and password replace those in it. */
    private static final List<Setting> SETTINGS = List.of(
            new Setting("url", BatonConnectionFactory::getUrl, BatonConnectionFactory::setUrl),
            new Setting("ccdtUrl",
                    BatonConnectionFactory::getCcdtUrl, BatonConnectionFactory::setCcdtUrl),
            new Setting("queueManager", BatonConnectionFactory::getQueueManager,
                    BatonConnectionFactory::setQueueManager),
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
            new Setting("connectRetryMillis", BatonConnectionFactory::getConnectRetryMillis,
                    (factory, text) -> factory.setConnectRetryMillis(Long.parseLong(text))),
            new Setting("reconnectTimeoutMillis", BatonConnectionFactory::getReconnectTimeoutMillis,
                    (factory, text) -> factory.setReconnectTimeoutMillis(Long.parseLong(text))),
            new Setting("idleTimeoutMillis", BatonConnectionFactory::chosenIdleTimeoutMillis,
                    (factory, text) -> factory.setIdleTimeoutMillis(Integer.parseInt(text))));

    private record Setting(
            String name,
            Function<BatonConnectionFactory, Object> getter,
            BiConsumer<BatonConnectionFactory, String> setter) {
    }

    private FactorySettings() {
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

    /** Null if it refers to anything but one of Baton's factories. */
    static BatonConnectionFactory resolve(Reference reference) throws ConfigurationException {
        if (!CLASSES.containsKey(reference.getClassName())) {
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

    static BatonConnectionFactory copy(BatonConnectionFactory from) {
        return copy(from, CLASSES.get(from.getClass().getName()).get());
    }

    static BatonConnectionFactory copy(BatonConnectionFactory from, BatonConnectionFactory to) {
        for (Setting setting : SETTINGS) {
            Object value = setting.getter().apply(from);
            if (value != null) {
                setting.setter().accept(to, value.toString());
            }
        }
        return to;
    }

    static BatonConnectionFactory configure(
            BatonConnectionFactory factory, Map<String, String> settings)
            throws ConfigurationException {
        Map<String, String> left = new HashMap<>(settings);
        for (Setting setting : SETTINGS) {
            String value = left.remove(setting.name());
            try {
                if (value != null) {
                    setting.setter().accept(factory, value);
                }
            } catch (IllegalArgumentException bad) {
                throw new ConfigurationException("bad " + setting.name() + ": " + bad.getMessage());
            }
        }
        if (!left.isEmpty()) {
            throw new ConfigurationException("a connection factory has no setting "
                    + left.keySet() + "; use " + SETTINGS.stream().map(Setting::name).toList());
        }
        return factory;
    }

    private static boolean parseBoolean(String text) {
        if (!text.strip().matches("(?i)true|false")) {
            throw new IllegalArgumentException("it must be true or false, not " + text);
        }
        return Boolean.parseBoolean(text.strip());
    }
}
