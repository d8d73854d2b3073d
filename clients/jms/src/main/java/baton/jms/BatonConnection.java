package baton.jms;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.net.URI;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionExtensions;
import org.apache.qpid.jms.meta.JmsConnectionId;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.apache.qpid.jms.meta.JmsSessionId;
import org.apache.qpid.jms.meta.JmsTransactionId;
import org.apache.qpid.jms.policy.JmsDefaultMessageIDPolicy;
import org.apache.qpid.jms.provider.ProviderException;

/** A connection that makes Baton's sessions, over a {@link BatonProvider}. */
class BatonConnection extends JmsConnection {
    private static final long CONNECT_TIMEOUT_MILLIS = 10_000;

    private final BatonProvider provider;
    private final Settings settings;
    private final Domain domain;
    private final Set<BatonSession> sessions = ConcurrentHashMap.newKeySet();
    private final UnitNames.Pool unitNames = new UnitNames.Pool();

    BatonConnection(JmsConnectionInfo info, BatonProvider provider, Settings settings,
            Domain domain) throws JMSException {
        super(info, provider);
        this.provider = provider;
        this.settings = settings;
        this.domain = domain;
    }

    /** The constructor of this class or a subclass. */
    interface Kind<C extends BatonConnection> {
        C make(JmsConnectionInfo info, BatonProvider provider, Settings settings, Domain domain)
                throws JMSException;
    }

    static <C extends BatonConnection> C open(Kind<C> kind, Settings settings, Domain domain,
            String user, String password, String clientId) throws JMSException {
        JmsConnectionInfo info = describe(settings);
        secure(info, settings);
        info.setUsername(user);
        info.setPassword(password);
        BatonProvider provider = new BatonProvider(settings);
        C connection = kind.make(info, provider, settings, domain);
        boolean isOpen = false;
        try {
            provider.connect(info);
            if (clientId != null) {
                connection.setClientID(clientId);
            }
            isOpen = true;
            return connection;
        } catch (ProviderException failure) {
            throw failure.toJMSException();
        } finally {
            if (!isOpen) {
                connection.close();
            }
        }
    }

    /** Whoever names certificates expects TLS, and must not silently go without. */
    private static void secure(JmsConnectionInfo info, Settings settings) throws JMSException {
        if (!settings.security().namesFiles()) {
            return;
        } else if (!BrokerUrl.isTls(info.getConfiguredURI())) {
            throw Reason.OPTIONS_ERROR
                    .because("certificates were given, but amqp:// has no TLS. Use amqps://.")
                    .toJMSException();
        }
        try {
            Certificates certificates = new Certificates(settings.security());
            info.getExtensionMap().put(JmsConnectionExtensions.SSL_CONTEXT,
                    (connection, uri) -> certificates.context());
        } catch (Refusal fault) {
            throw fault.toJMSException();
        }
    }

    private static JmsConnectionInfo describe(Settings settings) {
        String instance = "ID:" + UUID.randomUUID();
        JmsConnectionInfo info = new JmsConnectionInfo(new JmsConnectionId(instance));
        info.setClientId(instance, false);
        info.setConfiguredURI(settings.url().addresses().get(0));
        info.setConnectTimeout(CONNECT_TIMEOUT_MILLIS);
        info.setPopulateJMSXUserID(true);
        // Expiry runs on the broker's clock. A client's may be wrong.
        info.setLocalMessageExpiry(false);
        JmsDefaultMessageIDPolicy identifiers = new JmsDefaultMessageIDPolicy();
        identifiers.setMessageIDBuilder(new Identifiers());
        info.setMessageIDPolicy(identifiers);
        Map<String, Object> properties = Map.of(
                "baton-instance", instance,
                "baton-fault-tolerant", settings.isFaultTolerant(),
                "baton-idle-timeout", settings.idleTimeoutMillis());
        info.getExtensionMap()
                .put(JmsConnectionExtensions.AMQP_OPEN_PROPERTIES, (connection, uri) -> properties);
        return info;
    }

    @Override
    public BatonSession createSession() throws JMSException {
        return createSession(Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public BatonSession createSession(int mode) throws JMSException {
        return session(mode == Session.SESSION_TRANSACTED, mode, Domain.ANY);
    }

    @Override
    public BatonSession createSession(boolean transacted, int mode) throws JMSException {
        return session(transacted, mode, Domain.ANY);
    }

    @Override
    public BatonSession createQueueSession(boolean transacted, int mode) throws JMSException {
        return session(transacted, mode, Domain.QUEUES);
    }

    @Override
    public BatonSession createTopicSession(boolean transacted, int mode) throws JMSException {
        return session(transacted, mode, Domain.TOPICS);
    }

    private BatonSession session(boolean transacted, int mode, Domain wanted) throws JMSException {
        checkClosedOrFailed();
        domain.check(wanted);
        if (!transacted && mode == Session.SESSION_TRANSACTED) {
            throw Reason.OPTIONS_ERROR
                    .because("a session that is not transacted needs an acknowledge mode")
                    .toJMSException();
        }
        int actualMode = transacted ? Session.SESSION_TRANSACTED : mode;
        return adopt(wanted, () -> new BatonSession(this, actualMode, wanted));
    }

    <S extends BatonSession> S adopt(Domain wanted, Unchecked.Call<S> make) throws JMSException {
        checkClosedOrFailed();
        domain.check(wanted);
        if (!isConnected()) {
            // Qpid JMS opens the connection with its first session, and offers no other way.
            super.createSession(false, Session.AUTO_ACKNOWLEDGE).close();
        }
        S session = make.get();
        sessions.add(session);
        if (isStarted()) {
            session.startDelivery();
        }
        return session;
    }

    @Override
    public ConnectionConsumer createConnectionConsumer(Queue queue, String selector,
            ServerSessionPool pool, int maxMessages) throws JMSException {
        domain.check(Domain.QUEUES);
        return super.createConnectionConsumer(queue, selector, pool, maxMessages);
    }

    @Override
    public ConnectionConsumer createConnectionConsumer(Topic topic, String selector,
            ServerSessionPool pool, int maxMessages) throws JMSException {
        domain.check(Domain.TOPICS);
        return super.createConnectionConsumer(topic, selector, pool, maxMessages);
    }

    @Override
    public ConnectionConsumer createDurableConnectionConsumer(Topic topic, String name,
            String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
        domain.check(Domain.TOPICS);
        return super.createDurableConnectionConsumer(topic, name, selector, pool, maxMessages);
    }

    /** A stopped connection keeps no message from other consumers. */
    @Override
    public void stop() throws JMSException {
        super.stop();
        forEachConsumer(BatonConsumer::handBackNow);
    }

    @Override
    public void close() throws JMSException {
        provider.reconnector().whileClosing(super::close);
    }

    @Override
    public void onConnectionInterrupted(URI address) {
        forEachConsumer(BatonConsumer::onLineLost);
        super.onConnectionInterrupted(address);
    }

    private void forEachConsumer(Consumer<BatonConsumer> action) {
        sessions.forEach(session -> session.consumers().forEach(action));
    }

    void disown(BatonSession session) {
        sessions.remove(session);
    }

    BatonProvider provider() {
        return provider;
    }

    UnitNames.Pool unitNames() {
        return unitNames;
    }

    Settings settings() {
        return settings;
    }

    JmsSessionId nextSessionId() {
        return getNextSessionId();
    }

    JmsTransactionId nextTransactionId() {
        return getNextTransactionId();
    }
}
