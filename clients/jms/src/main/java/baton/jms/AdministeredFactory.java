package baton.jms;

import baton.jms.admin.FactoryInfo;
import baton.jms.internal.Printable;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.naming.ConfigurationException;

/**
 * Makes a connection factory of a definition on the queue manager. A definition chooses addresses
 * and timings; it cannot name the client's files, or have its login sent anywhere new.
 */
final class AdministeredFactory {
    /** EMS's. */
    private static final long CONNECT_ATTEMPTS = 2;
    private static final long RECONNECT_ATTEMPTS = 4;
    private static final long DELAY_MILLIS = 500;

    private AdministeredFactory() {
    }

    /** The provider is the factory that the lookup used, and has a URL. */
    static BatonConnectionFactory make(FactoryInfo defined, BatonConnectionFactory provider)
            throws ConfigurationException {
        BatonConnectionFactory factory = defined.type().isXa()
                ? new BatonXAConnectionFactory() : new BatonConnectionFactory();
        try {
            aim(factory, defined.url(), provider);
            time(factory, defined.attributes());
        } catch (IllegalArgumentException bad) {
            throw new ConfigurationException(Printable.of("the queue manager's factory "
                    + defined.name() + " cannot be used: " + bad.getMessage()));
        }
        factory.setClientID(defined.clientId());
        return factory;
    }

    private static void aim(
            BatonConnectionFactory factory, String text, BatonConnectionFactory provider) {
        BrokerUrl asked = BrokerUrl.parse(provider.getUrl());
        List<String> hosts = asked.addresses().stream().map(URI::getHost).distinct().toList();
        BrokerUrl url = text == null ? asked : BrokerUrl.parse(text, hosts);
        if (url.user() != null || !Set.of("channel").containsAll(url.options().keySet())) {
            throw new IllegalArgumentException("its URL may have no login, and no option but"
                    + " channel; the application gives those");
        }
        if (asked.addresses().containsAll(url.addresses())) {
            FactorySettings.copy(provider, factory);
        } else if (BrokerUrl.isTls(url.addresses().get(0))) {
            factory.setTrustStore(provider.getTrustStore());
            factory.setTrustStorePassword(provider.getTrustStorePassword());
            factory.setRevocationList(provider.getRevocationList());
        }
        factory.setUrl(url.toString());
        factory.setChannel(url.options().getOrDefault("channel", factory.getChannel()));
    }

    /** EMS counts attempts, where Baton has a time: the longest that they could take. */
    private static void time(BatonConnectionFactory factory, Map<String, String> attributes) {
        if (has(attributes, "connect_attempt_")) {
            long retries = number(attributes, "connect_attempt_count", CONNECT_ATTEMPTS) - 1;
            factory.setConnectRetryMillis(span(attributes, "connect_attempt_", retries));
        }
        if (has(attributes, "reconnect_attempt_")) {
            long count = number(attributes, "reconnect_attempt_count", RECONNECT_ATTEMPTS);
            factory.setReconnectTimeoutMillis(span(attributes, "reconnect_attempt_", count));
        }
    }

    private static boolean has(Map<String, String> attributes, String prefix) {
        return attributes.keySet().stream().anyMatch(key -> key.startsWith(prefix));
    }

    private static long span(Map<String, String> attributes, String prefix, long attempts) {
        long each = number(attributes, prefix + "delay", DELAY_MILLIS)
                + number(attributes, prefix + "timeout", 0);
        // No wait needs more than this, which cannot overflow.
        long most = Integer.MAX_VALUE;
        return Math.min(Math.max(attempts, 0), most) * Math.min(Math.max(each, 1), most);
    }

    private static long number(Map<String, String> attributes, String key, long byDefault) {
        String text = attributes.getOrDefault(key, "").strip();
        if (!text.matches("\\d{0,18}")) {
            throw new IllegalArgumentException(key + " must be a whole number, not " + text);
        }
        return text.isEmpty() ? byDefault : Long.parseLong(text);
    }
}
