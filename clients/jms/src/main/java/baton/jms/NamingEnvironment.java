package baton.jms;

import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.Map;
import java.util.stream.Stream;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/** What an application has put in a JNDI environment. */
final class NamingEnvironment {
    private static final String EMS_PROTOCOL = "com.tibco.tibjms.naming.security_protocol";

    private final Map<String, String> entries = new HashMap<>();

    NamingEnvironment(Hashtable<?, ?> environment) {
        environment.forEach((key, value) -> entries.put(key.toString(), textOf(value)));
    }

    /** The objects that it describes itself, by name. */
    Map<String, Object> bindings() throws ConfigurationException {
        Map<String, Object> bindings = new HashMap<>();
        for (boolean isXa : new boolean[] {false, true}) {
            for (Map.Entry<String, String> entry : under(factoryKey(isXa)).entrySet()) {
                BatonConnectionFactory factory =
                        isXa ? new BatonXAConnectionFactory() : new BatonConnectionFactory();
                FactorySettings.configure(factory, withLogin(entry.getValue()));
                bindings.put(entry.getKey(), adjust(entry.getKey(), factory));
            }
        }
        under("queue.").forEach((name, queue) -> bindings.put(name, new JmsQueue(queue)));
        under("topic.").forEach((name, topic) -> bindings.put(name, new JmsTopic(topic)));
        return bindings;
    }

    /** The factory for the queue manager that is asked. */
    BatonConnectionFactory provider() throws ConfigurationException {
        boolean wantsTls = Stream.of(Context.SECURITY_PROTOCOL, EMS_PROTOCOL).map(entries::get)
                .anyMatch(protocol -> protocol != null && protocol.strip().equalsIgnoreCase("ssl"));
        String url = entries.get(Context.PROVIDER_URL);
        if (wantsTls && url != null) {
            url = url.replaceAll("(?i)tibjmsnaming://", "ssl://");
        }
        BatonConnectionFactory provider =
                FactorySettings.configure(new BatonConnectionFactory(), withLogin(url));
        FactorySettings.configure(provider, under("property.provider."));
        if (wantsTls && !String.valueOf(provider.getUrl()).startsWith("amqps:")) {
            throw new ConfigurationException("the security protocol is ssl, so the provider URL"
                    + " must start with amqps://, ssl:// or tibjmsnaming://");
        }
        return provider;
    }

    /** Gives a factory the settings that the application has for its name. */
    BatonConnectionFactory adjust(String name, BatonConnectionFactory factory)
            throws ConfigurationException {
        String key = factoryKey(factory instanceof BatonXAConnectionFactory);
        Map<String, String> settings = under("property." + key + name + ".");
        // No setting has a dot, so those are for a longer name.
        settings.keySet().removeIf(setting -> setting.contains("."));
        return FactorySettings.configure(factory, settings);
    }

    private Map<String, String> withLogin(String url) {
        Map<String, String> settings = new HashMap<>();
        settings.put("url", url);
        settings.put("user", entries.get(Context.SECURITY_PRINCIPAL));
        settings.put("password", entries.get(Context.SECURITY_CREDENTIALS));
        return settings;
    }

    private static String factoryKey(boolean isXa) {
        return isXa ? "xaconnectionfactory." : "connectionfactory.";
    }

    private Map<String, String> under(String prefix) {
        Map<String, String> found = new HashMap<>();
        entries.forEach((key, value) -> {
            if (key.startsWith(prefix)) {
                found.put(key.substring(prefix.length()), value);
            }
        });
        return found;
    }

    /** JNDI lets credentials be characters or bytes. */
    private static String textOf(Object value) {
        if (value instanceof char[] characters) {
            return new String(characters);
        }
        return value instanceof byte[] bytes
                ? new String(bytes, StandardCharsets.UTF_8) : value.toString();
    }
}
