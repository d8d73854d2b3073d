package baton.jms;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import java.io.Serializable;
import java.util.Map;
import javax.naming.Reference;
import javax.naming.Referenceable;

/**
 * Makes connections to a Baton queue manager. They reconnect by themselves, learn the outcome of a
 * commit whose answer was lost, and resend persistent messages without duplicating them.
 *
 * <p>A setting applies to the connections made after it. Setters throw {@link
 * IllegalArgumentException} for a bad value.
 */
public sealed class BatonConnectionFactory implements ConnectionFactory, QueueConnectionFactory,
        TopicConnectionFactory, Referenceable, Serializable permits BatonXAConnectionFactory {
    private static final long serialVersionUID = 1L;

    private String url;
    private String ccdtUrl;
    private String queueManager;
    private String user;
    private String password;
    private String trustStore;
    private String trustStorePassword;
    private String revocationList;
    private String keyStore;
    private String keyStorePassword;
    private String channel;
    private boolean allowPlaintextPassword;
    private String clientID;
    private int prefetch = -1;
    private String npSendCheckMode;
    private long connectRetryMillis;
    private long reconnectTimeoutMillis = 30 * 60_000;
    /** 0 until it is set. */
    private int idleTimeoutMillis;

    /**
     * A factory without a URL. Until it has one, it finds its queue manager as IBM MQ's clients do,
     * from {@code MQSERVER}, {@code mqclient.ini} or a JSON CCDT, and failing those uses {@code
     * amqp://127.0.0.1:5672}.
     */
    public BatonConnectionFactory() {
    }

    /**
     * A factory for the queue manager at a URL.
     *
     * @param url as for {@link #setUrl}
     */
    public BatonConnectionFactory(String url) {
        setUrl(url);
    }

    /** {@return another factory of this class, with the same settings} */
    public BatonConnectionFactory copy() {
        return FactorySettings.copy(this);
    }

    /** {@return the URL, without any user, password and options, or null} */
    public String getUrl() {
        return url;
    }

    /**
     * Sets the addresses, which are tried in order, and whatever else the URL has. Its options
     * {@code ca}, {@code crl} and {@code cert} set the trust store, the revocation list and the key
     * store; the others are {@code channel} and {@code allow_plaintext_password}.
     *
     * @param url {@code amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][?OPTION=VALUE&...]}, or
     *     the same with EMS's {@code tcp://} or {@code ssl://}
     */
    public final void setUrl(String url) {
        BrokerUrl parsed = BrokerUrl.parse(url);
        this.url = parsed.toString();
        if (parsed.user() != null) {
            user = parsed.user();
            password = parsed.password();
        }
        Map<String, String> options = parsed.options();
        trustStore = options.getOrDefault("ca", trustStore);
        revocationList = options.getOrDefault("crl", revocationList);
        keyStore = options.getOrDefault("cert", keyStore);
        channel = options.getOrDefault("channel", channel);
        allowPlaintextPassword = Boolean.parseBoolean(options.getOrDefault(
                "allow_plaintext_password", String.valueOf(allowPlaintextPassword)));
    }

    /** {@return the client channel definition table that the application named, or null} */
    public String getCcdtUrl() {
        return ccdtUrl;
    }

    /**
     * Sets where a factory without a URL finds its queue manager, whatever the environment says.
     *
     * @param ccdtUrl the path or {@code file:} URL of a JSON CCDT, or null
     */
    public void setCcdtUrl(String ccdtUrl) {
        this.ccdtUrl = ccdtUrl;
    }

    /** {@return the name of the queue manager to connect to, or null} */
    public String getQueueManager() {
        return queueManager;
    }

    /**
     * Names the queue manager, which chooses among a CCDT's channels. One that answers under
     * another name is refused with 2058.
     *
     * @param queueManager its name, or {@code *} and that of a group whose members may have any
     *     names, or null
     */
    public void setQueueManager(String queueManager) {
        this.queueManager =
                queueManager == null || queueManager.isBlank() ? null : queueManager.strip();
    }

    /** {@return the user of connections that name none, or null} */
    public String getUser() {
        return user;
    }

    /**
     * Sets the user of connections that name none.
     *
     * @param user a name, or null to be anonymous
     */
    public void setUser(String user) {
        this.user = user;
    }

    /** {@return that user's password, or null} */
    public String getPassword() {
        return password;
    }

    /**
     * Sets that user's password.
     *
     * @param password the password, or null
     */
    public void setPassword(String password) {
        this.password = password;
    }

    /** {@return the file of the trusted authorities, or null} */
    public String getTrustStore() {
        return trustStore;
    }

    /**
     * Sets the authorities that may vouch for an {@code amqps://} broker.
     *
     * @param trustStore a PEM, PKCS#12 or JKS file, or null for the JVM's own
     */
    public void setTrustStore(String trustStore) {
        this.trustStore = trustStore;
    }

    /** {@return the trust store's password, or null} */
    public String getTrustStorePassword() {
        return trustStorePassword;
    }

    /**
     * Sets the trust store's password.
     *
     * @param trustStorePassword the password, or null for {@code changeit}
     */
    public void setTrustStorePassword(String trustStorePassword) {
        this.trustStorePassword = trustStorePassword;
    }

    /** {@return the file of those authorities' revocation lists, or null} */
    public String getRevocationList() {
        return revocationList;
    }

    /**
     * Has the broker's certificate checked against revocation lists.
     *
     * @param revocationList a PEM or DER file, or null
     */
    public void setRevocationList(String revocationList) {
        this.revocationList = revocationList;
    }

    /** {@return the file of the client's certificate and key, or null} */
    public String getKeyStore() {
        return keyStore;
    }

    /**
     * Sets the client's certificate. It is the login of connections that have no password.
     *
     * @param keyStore a PKCS#12 or JKS file, or null
     */
    public void setKeyStore(String keyStore) {
        this.keyStore = keyStore;
    }

    /** {@return the key store's password, or null} */
    public String getKeyStorePassword() {
        return keyStorePassword;
    }

    /**
     * Sets the key store's password.
     *
     * @param keyStorePassword the password, or null for {@code changeit}
     */
    public void setKeyStorePassword(String keyStorePassword) {
        this.keyStorePassword = keyStorePassword;
    }

    /** {@return the client channel, or null} */
    public String getChannel() {
        return channel;
    }

    /**
     * Sets the client channel to enter by. A broker that has none of that name uses its default.
     *
     * @param channel its name, or null
     */
    public void setChannel(String channel) {
        this.channel = channel;
    }

    /** {@return whether a password may go to another host without TLS} */
    public boolean isAllowPlaintextPassword() {
        return allowPlaintextPassword;
    }

    /**
     * Lets the password itself go to another host without TLS, where anyone on the way can read it.
     * Otherwise it is proven there by SCRAM-SHA-256, which serves only built-in users.
     *
     * @param isAllowed false by default
     */
    public void setAllowPlaintextPassword(boolean isAllowed) {
        allowPlaintextPassword = isAllowed;
    }

    /** {@return the client id that connections get, or null} */
    public String getClientID() {
        return clientID;
    }

    /**
     * Gives connections a client id. Only one connection at a time can have it.
     *
     * @param clientID the id, or null to leave it to the application
     */
    public void setClientID(String clientID) {
        this.clientID = clientID;
    }

    /** {@return how many messages a consumer fetches ahead, or -1} */
    public int getPrefetch() {
        return prefetch;
    }

    /**
     * Sets how many messages a consumer fetches ahead of its application.
     *
     * @param prefetch a count, or -1 (the default) for the destination's {@code prefetch}
     *     attribute, and without one 64 on an unshared subscription and otherwise 0
     */
    public void setPrefetch(int prefetch) {
        require(prefetch >= -1, "prefetch must be -1 or more", prefetch);
        this.prefetch = prefetch;
    }

    /** {@return which non-persistent sends wait for the broker's answer, or null} */
    public String getNpSendCheckMode() {
        return npSendCheckMode;
    }

    /**
     * Sets which non-persistent sends outside a transaction wait for the broker's answer.
     *
     * @param mode {@code always}, {@code never}, {@code temp_dest}, or null (the default) for the
     *     queue manager's {@code npsend_check_mode}
     */
    public void setNpSendCheckMode(String mode) {
        require(mode == null || SendCheck.named(mode) != null,
                "npSendCheckMode must be always, never or temp_dest", mode);
        npSendCheckMode = mode;
    }

    /** {@return how long a new connection goes on trying its addresses} */
    public long getConnectRetryMillis() {
        return connectRetryMillis;
    }

    /**
     * Sets how long a new connection goes on trying its addresses before it fails.
     *
     * @param millis 0 by default, which tries each once
     */
    public void setConnectRetryMillis(long millis) {
        require(millis >= 0, "connectRetryMillis must be 0 or more", millis);
        connectRetryMillis = millis;
    }

    /** {@return how long a connection tries to reconnect} */
    public long getReconnectTimeoutMillis() {
        return reconnectTimeoutMillis;
    }

    /**
     * Sets how long a connection tries to reconnect before it fails.
     *
     * @param millis 30 minutes by default; 0 never reconnects
     */
    public void setReconnectTimeoutMillis(long millis) {
        require(millis >= 0, "reconnectTimeoutMillis must be 0 or more", millis);
        reconnectTimeoutMillis = millis;
    }

    /** {@return the silence after which each end takes the other for dead} */
    public int getIdleTimeoutMillis() {
        return idleTimeoutMillis(url != null && url.contains(","));
    }

    /** Null while it depends on the addresses. */
    Integer chosenIdleTimeoutMillis() {
        return idleTimeoutMillis > 0 ? idleTimeoutMillis : null;
    }

    private int idleTimeoutMillis(boolean hasSeveralAddresses) {
        // With somewhere else to go, it pays to give up sooner.
        int byDefault = hasSeveralAddresses ? 3_000 : 5_000;
        return idleTimeoutMillis > 0 ? idleTimeoutMillis : byDefault;
    }

    /**
     * Sets the silence after which each end takes the other for dead. Heartbeats go on while the
     * application works, so it only has to outlast the JVM's longest pause.
     *
     * @param millis 500 or more; by default 5,000, or 3,000 with several addresses. The broker caps
     *     it at its own idle timeout.
     */
    public void setIdleTimeoutMillis(int millis) {
        require(millis >= 500, "idleTimeoutMillis must be 500 or more", millis);
        idleTimeoutMillis = millis;
    }

    @Override
    public Connection createConnection() throws JMSException {
        return createConnection(user, password);
    }

    @Override
    public Connection createConnection(String user, String password) throws JMSException {
        return connect(Domain.ANY, user, password);
    }

    @Override
    public QueueConnection createQueueConnection() throws JMSException {
        return createQueueConnection(user, password);
    }

    @Override
    public QueueConnection createQueueConnection(String user, String password)
            throws JMSException {
        return connect(Domain.QUEUES, user, password);
    }

    @Override
    public TopicConnection createTopicConnection() throws JMSException {
        return createTopicConnection(user, password);
    }

    @Override
    public TopicConnection createTopicConnection(String user, String password)
            throws JMSException {
        return connect(Domain.TOPICS, user, password);
    }

    @Override
    public JMSContext createContext() {
        return createContext(JMSContext.AUTO_ACKNOWLEDGE);
    }

    @Override
    public JMSContext createContext(int sessionMode) {
        return createContext(user, password, sessionMode);
    }

    @Override
    public JMSContext createContext(String user, String password) {
        return createContext(user, password, JMSContext.AUTO_ACKNOWLEDGE);
    }

    @Override
    public JMSContext createContext(String user, String password, int sessionMode) {
        return Unchecked.get(() -> {
            BatonSession.checkMode(sessionMode);
            return new BatonContext(connect(Domain.ANY, user, password), sessionMode);
        });
    }

    /** The reference holds every setting, the passwords too. */
    @Override
    public Reference getReference() {
        return FactorySettings.referenceTo(this);
    }

    @Override
    public String toString() {
        return getClass().getSimpleName() + "[" + (url == null ? "no URL" : url) + "]";
    }

    /** Where the next connection is to go. Its only option, if it has one, is the channel. */
    BrokerUrl locate() throws JMSException {
        boolean hasCertificates = trustStore != null || keyStore != null;
        try {
            return url != null ? BrokerUrl.parse(url) : ClientConfiguration.ofThisProcess()
                    .locate(ccdtUrl, queueManager, hasCertificates);
        } catch (Refusal fault) {
            throw fault.toJMSException();
        }
    }

    BatonConnection connectWithoutPrefetch() throws JMSException {
        return connect(BatonConnection::new, Domain.ANY, user, password, 0);
    }

    private BatonConnection connect(Domain domain, String user, String password)
            throws JMSException {
        return connect(BatonConnection::new, domain, user, password, prefetch);
    }

    <C extends BatonConnection> C connect(BatonConnection.Kind<C> kind, Domain domain, String user,
            String password, int prefetch) throws JMSException {
        BrokerUrl located = locate();
        String entrance = channel != null ? channel : located.options().get("channel");
        Security security = new Security(trustStore, trustStorePassword, revocationList, keyStore,
                keyStorePassword, entrance, allowPlaintextPassword);
        Settings settings = new Settings(located, queueManager, security, prefetch,
                SendCheck.named(npSendCheckMode), connectRetryMillis, reconnectTimeoutMillis,
                idleTimeoutMillis(located.addresses().size() > 1));
        return BatonConnection.open(kind, settings, domain, user, password, clientID);
    }

    private static void require(boolean condition, String rule, Object value) {
        if (!condition) {
            throw new IllegalArgumentException(
                    Reason.OPTIONS_ERROR.describe(rule + ", not " + value));
        }
    }
}
