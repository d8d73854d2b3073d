package baton.jms.bridge;

import baton.jms.Baton;
import baton.jms.BatonConnectionFactory;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.Set;

/** The queue manager. */
final class BatonSide implements Side {
    /** A report with nowhere to go, too long for the queue or for any, and malformed. */
    private static final Set<Integer> FAULTS_OF_A_MESSAGE = Set.of(2027, 2030, 2031, 2110);

    private final BatonConnectionFactory factory = new BatonConnectionFactory();
    private final String user;
    private final String password;
    private final String url;

    BatonSide(SettingsFile file) throws BadSetting {
        url = file.required("baton.url", "amqp://HOST:PORT or amqps://HOST:PORT");
        try {
            factory.setUrl(url);
        } catch (IllegalArgumentException bad) {
            throw new BadSetting("baton.url", bad.getMessage());
        }
        user = file.optional("baton.user", factory.getUser());
        String given = file.secret("baton.password");
        password = given == null ? factory.getPassword() : given;
        if (user == null && password != null) {
            throw new BadSetting("baton.user", "is missing, but there is a password");
        }
        factory.setKeyStorePassword(file.secret("baton.key_store_password"));
        factory.setTrustStorePassword(file.secret("baton.trust_store_password"));
        factory.setIdleTimeoutMillis(file.number(
                "baton.idle_timeout_millis", factory.getIdleTimeoutMillis(), 500, 3_600_000));
    }

    @Override
    public String name() {
        return "Baton";
    }

    @Override
    public ClassLoader loader() {
        return BatonSide.class.getClassLoader();
    }

    @Override
    public Connection connect(Route route) throws JMSException {
        BatonConnectionFactory own = new BatonConnectionFactory(url);
        own.setKeyStorePassword(factory.getKeyStorePassword());
        own.setTrustStorePassword(factory.getTrustStorePassword());
        own.setIdleTimeoutMillis(factory.getIdleTimeoutMillis());
        own.setPrefetch(route.batch());
        // The lane reconnects, so that it can say what it waits for, and be stopped meanwhile.
        own.setReconnectTimeoutMillis(0);
        return own.createConnection(user, password);
    }

    @Override
    public Destination find(Session session, Place place) throws JMSException {
        return place.in(session);
    }

    @Override
    public String blame(Throwable failure) {
        return switch (Baton.reasonCode(failure)) {
            case 2035 -> "baton.user or baton.password";
            case 2046, 2381, 2393 -> "baton.url";
            default -> null;
        };
    }

    @Override
    public boolean refusesForGood(Exception failure) {
        // A refusal in a unit of work is the cause of its commit's 2003.
        return Text.causes(failure).stream().map(Baton::reasonCode)
                .anyMatch(FAULTS_OF_A_MESSAGE::contains);
    }
}
