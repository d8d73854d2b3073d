package baton.jms;

import static baton.jms.Fixture.refused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.FactoryInfo;
import baton.jms.admin.FactoryInfo.Type;
import baton.jms.admin.Grant;
import baton.jms.admin.Grantee;
import baton.jms.admin.JndiName;
import baton.jms.admin.JndiName.Kind;
import baton.jms.admin.Resource;
import baton.jms.admin.Right;
import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Queue;
import jakarta.jms.XAConnection;
import jakarta.jms.XAConnectionFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.naming.AuthenticationException;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.LinkLoopException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Finding things: administered objects through JNDI, and a queue manager from MQ's settings. */
class LookupTest extends Administered {
    private final Hashtable<String, Object> environment = new Hashtable<>();

    @BeforeAll
    static void define() throws Exception {
        for (String user : List.of("guest", "app", "viewer")) {
            createUser(user);
        }
        for (String queue : List.of("ORDERS", "both", "any.>")) {
            admin.destinations().createQueue(queue, Map.of());
        }
        for (String topic : List.of("prices", "both", "any.>")) {
            admin.destinations().createTopic(topic, Map.of());
        }
        grant("app", Resource.queue("ORDERS"), Right.SEND, Right.RECEIVE);
        grant("app", Resource.topic("prices"), Right.SUBSCRIBE);
        grant("viewer", Resource.MANAGER, Right.VIEW);
        broker.run("channel", "create", "APP.SVRCONN");
    }

    @BeforeEach
    void describeTheProvider() {
        environment.put(
                Context.INITIAL_CONTEXT_FACTORY, BatonInitialContextFactory.class.getName());
        environment.put(Context.PROVIDER_URL, "tibjmsnaming://127.0.0.1:" + broker.port());
        environment.put(Context.SECURITY_PRINCIPAL, "guest");
        environment.put(Context.SECURITY_CREDENTIALS, PASSWORD.toCharArray());
    }

    private Object lookUp(String name) throws NamingException {
        return new InitialContext(environment).lookup(name);
    }

    private BatonConnectionFactory defined(Type type, String url, Map<String, String> attributes)
            throws Exception {
        admin.names().putFactory(new FactoryInfo("cf", type, url, null, attributes));
        return (BatonConnectionFactory) lookUp("cf");
    }

    private static void bind(String name, Kind kind, String target) throws JMSException {
        admin.names().putJndiName(new JndiName(name, kind, target));
    }

    private void assertFails(Class<? extends NamingException> type, String name, String words) {
        NamingException failure = assertThrows(NamingException.class, () -> lookUp(name));
        assertEquals(type, failure.getClass(), failure::toString);
        assertTrue(failure.getMessage().contains(words), failure::getMessage);
        assertFalse(failure.toString().contains("secret"));
    }

    @Test
    void anApplicationWorksWithWhatItLooksUp() throws Exception {
        admin.names().putFactory(new FactoryInfo(
                "Orders", Type.QUEUE, "tcp://" + broker.port(), "orders", Map.of()));
        environment.put(Context.SECURITY_PRINCIPAL, "app");
        try (JMSContext context = ((BatonConnectionFactory) lookUp("Orders")).createContext()) {
            assertEquals("orders", context.getClientID());
            Queue queue = (Queue) lookUp("ORDERS");
            context.createProducer().send(queue, "hello");
            assertEquals("app", context.createConsumer(queue).receive(Fixture.PATIENCE_MILLIS)
                    .getStringProperty("JMSXUserID"));
        }
        assertEquals(new JmsTopic("prices"), lookUp("prices"));
    }

    @Test
    void whoeverMayConnectMayLookUp() throws Exception {
        bind("jms/orders", Kind.QUEUE, "ORDERS");
        bind("jms/prices", Kind.TOPIC, "prices");
        bind("again", Kind.JNDINAME, "jms/orders");
        bind("jms/xa", Kind.JNDINAME, "cf");
        assertEquals(new JmsQueue("ORDERS"), lookUp("again"));
        assertEquals(new JmsTopic("prices"), lookUp("jms/prices"));
        assertEquals(new JmsQueue("both"), lookUp("$queues.both"));
        assertEquals(new JmsTopic("both"), lookUp("$topics:both"));
        assertFails(NameNotFoundException.class, "nothing", "no such factory");

        assertFalse(defined(Type.TOPIC, null, Map.of()) instanceof XAConnectionFactory);
        defined(Type.XAGENERIC, null, Map.of());
        try (XAConnection xa = ((XAConnectionFactory) lookUp("jms/xa")).createXAConnection()) {
            assertEquals(0, xa.createXASession().getXAResource().recover(1 << 24).length);
        }
    }

    @Test
    void onlyStaticDestinationsHaveNames() throws Exception {
        environment.put(Context.SECURITY_PRINCIPAL, "viewer");
        assertEquals(new JmsQueue("ORDERS"), lookUp("ORDERS"));
        assertEquals(new JmsTopic("prices"), lookUp("prices"));
        assertFails(NamingException.class, "both", "both a queue and a topic");
        try (JMSContext context = factoryOf("admin", broker.secret()).createContext()) {
            context.createProducer().send(context.createQueue("any.dynamic"), "keeps it there");
        }
        for (String name : List.of("any.dynamic", "$queues.any.>", "$topics.ORDERS", "a*b")) {
            assertFails(NameNotFoundException.class, name, name);
        }
    }

    @Test
    void anyRightFindsADestinationAndNoneLeavesItHidden() throws Exception {
        for (String name : List.of("ORDERS", "NOWHERE")) {
            assertFails(NameNotFoundException.class, name, "on which this user has a right");
            assertEquals(new JmsQueue(name), lookUp("$queues." + name));
        }
        createUser("one");
        environment.put(Context.SECURITY_PRINCIPAL, "one");
        for (Right right : EnumSet.complementOf(EnumSet.of(Right.CONNECT))) {
            boolean isOfTopics = EnumSet.range(Right.PUBLISH, Right.USE_DURABLE).contains(right);
            Grant grant = new Grant(Grantee.user("one"),
                    isOfTopics ? Resource.topic("both") : Resource.queue("both"), Set.of(right));
            admin.access().grant(grant);
            assertEquals(isOfTopics ? new JmsTopic("both") : new JmsQueue("both"), lookUp("both"));
            admin.access().revoke(grant);
        }
    }

    @Test
    void wildcardGrantsOfAMappedUserFindJustWhatExists() throws Exception {
        createUser("wide");
        grant("wide", Resource.queue(">"), Right.SEND);
        grant("wide", Resource.topic(">"), Right.PUBLISH);
        broker.run("channel", "create", "WIDE", "user=wide");
        environment.put("property.provider.channel", "WIDE");
        assertEquals(new JmsQueue("ORDERS"), lookUp("ORDERS"));
        assertEquals(new JmsTopic("prices"), lookUp("prices"));
        assertFails(NameNotFoundException.class, "NOWHERE", "no such factory");
        assertFails(NameNotFoundException.class, "$queues.prices", "no such factory");
    }

    @Test
    void aFactoryHasTheLoginOnlyForTheAddressesThatWereAsked() throws Exception {
        environment.put("property.provider.allowPlaintextPassword", "true");
        environment.put("property.provider.channel", "APP.SVRCONN");
        try (Proxy other = new Proxy(broker.port())) {
            String port = other.url().replaceFirst(".*:", "");
            for (String url : List.of("ssl://" + broker.port(), broker.url() + "," + other.url(),
                    "tcp://" + port)) {
                BatonConnectionFactory factory = defined(Type.GENERIC, url, Map.of());
                assertNull(factory.getUser());
                assertNull(factory.getPassword());
                assertNull(factory.getChannel());
                assertFalse(factory.isAllowPlaintextPassword());
            }
            BatonConnectionFactory elsewhere = (BatonConnectionFactory) lookUp("cf");
            assertEquals(other.url(), elsewhere.getUrl());
            refused(JMSSecurityException.class, 2035, () -> BatonAdmin.connect(elsewhere));

            environment.put("property.connectionfactory.cf.user", "app");
            environment.put("property.connectionfactory.cf.password", PASSWORD);
            BatonAdmin.connect((BatonConnectionFactory) lookUp("cf")).close();
        }
    }

    @Test
    void aDefinitionGivesNoFilesAndTakesNoKey() throws Exception {
        BatonConnectionFactory provider = new BatonConnectionFactory("ssl://a,b?ca=ca.pem&cert=k");
        BatonConnectionFactory made = AdministeredFactory.make(new FactoryInfo("f", Type.GENERIC,
                "ssl://9?channel=C", null, Map.of("ssl_identity", "x", "keyStore", "x")), provider);
        assertEquals(List.of("amqps://a:9,b:9", "ca.pem", "C"),
                List.of(made.getUrl(), made.getTrustStore(), made.getChannel()));
        assertNull(made.getKeyStore());
        for (String url : List.of("ssl://c?cert=k", "tcp://c?allow_plaintext_password=true",
                "tcp://u:p@c", "ldap://c")) {
            FactoryInfo bad = new FactoryInfo("f", Type.GENERIC, url, null, Map.of());
            assertThrows(ConfigurationException.class,
                    () -> AdministeredFactory.make(bad, provider));
        }
    }

    @Test
    void anAliasIsNeverFollowedOutOfTheQueueManager() throws Exception {
        bind("away", Kind.JNDINAME, "ldap://127.0.0.1:" + broker.port() + "/x");
        assertFails(NameNotFoundException.class, "away", "away stands for ldap://");
        bind("loop", Kind.JNDINAME, "loop");
        assertFails(LinkLoopException.class, "loop", "16");
    }

    @Test
    void attemptsBecomeTimes() throws Exception {
        try (Proxy late = new Proxy(broker.port())) {
            BatonConnectionFactory factory = defined(Type.GENERIC, late.url(), Map.of(
                    "connect_attempt_count", "301", "connect_attempt_delay", "100",
                    "reconnect_attempt_count", "3", "reconnect_attempt_timeout", "1000"));
            assertEquals(30_000, factory.getConnectRetryMillis());
            assertEquals(4_500, factory.getReconnectTimeoutMillis());
            late.refuse(true);
            Future<Connection> made = Fixture.inBackground(factory::createConnection);
            assertThrows(TimeoutException.class, () -> made.get(200, TimeUnit.MILLISECONDS));
            late.refuse(false);
            Fixture.resultOf(made).close();
        }
        assertThrows(ConfigurationException.class,
                () -> defined(Type.GENERIC, null, Map.of("reconnect_attempt_count", "many")));
    }

    @Test
    void theQueueManagerOutranksTheDefaultNamesAndTheEnvironmentOutranksIt() throws Exception {
        String name = "QueueConnectionFactory";
        admin.names().putFactory(new FactoryInfo(name, Type.QUEUE, null, "kept", Map.of()));
        assertEquals("kept", ((BatonConnectionFactory) lookUp(name)).getClientID());
        assertEquals("guest", ((BatonConnectionFactory) lookUp("XA" + name)).getUser());
        environment.put("connectionfactory." + name, broker.url());
        assertNull(((BatonConnectionFactory) lookUp(name)).getClientID());
    }

    @Test
    void aFailureHasItsOwnException() throws Exception {
        environment.put(Context.SECURITY_CREDENTIALS, "a wrong secret");
        assertFails(AuthenticationException.class, "ConnectionFactory", "2035");
        environment.remove(Context.SECURITY_PRINCIPAL);
        assertFails(AuthenticationException.class, "cf", "2035");
        assertInstanceOf(BatonConnectionFactory.class, lookUp("ConnectionFactory"));
        try (Proxy dead = new Proxy(broker.port())) {
            dead.refuse(true);
            environment.put(Context.PROVIDER_URL, dead.url());
            assertFails(ServiceUnavailableException.class, "cf", "2538");
            assertEquals(new JmsQueue("a/b"), lookUp("dynamicQueues/a/b"));
            environment.put(Context.SECURITY_PROTOCOL, "ssl");
            assertFails(ConfigurationException.class, "cf", "must start with amqps://");
        }
    }

    @Test
    void aTableLeadsToTheQueueManagerOfThatNameOnly(@TempDir Path directory) throws Exception {
        String table = """
                {"channel": [{"name": "APP.SVRCONN", "clientConnection": {"queueManager": "%s",
                  "connection": [{"host": "127.0.0.1", "port": %d}]}}]}""";
        Path file =
                Files.writeString(directory.resolve("t"), table.formatted("QM1", broker.port()));
        environment.remove(Context.PROVIDER_URL);
        environment.put("property.provider.ccdtUrl", file.toString());
        environment.put("property.provider.queueManager", "QM1");
        assertEquals("APP.SVRCONN",
                ((BatonConnectionFactory) lookUp("ConnectionFactory")).getChannel());

        Files.writeString(file, table.formatted("QM2", broker.port()));
        BatonConnectionFactory factory = new BatonConnectionFactory();
        factory.setCcdtUrl(file.toString());
        factory.setQueueManager("QM2");
        try (Connection wrong = factory.createConnection("guest", PASSWORD)) {
            refused(JMSException.class, 2058, wrong::start);
        }
        factory.setQueueManager("*QM2");
        try (Connection any = factory.createConnection("guest", PASSWORD)) {
            any.start();
            assertTrue(admin.connections().stream().anyMatch(it -> it.user().equals("guest")
                    && it.channel().equals("APP.SVRCONN")));
        }
    }

    @Test
    void aProcessFindsItsQueueManagerFromMqserver() throws Exception {
        ProcessBuilder java = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"),
                Application.class.getName(), broker.url());
        java.environment().put("MQSERVER", "APP.SVRCONN/TCP/127.0.0.1(" + broker.port() + ")");
        Process process = java.redirectErrorStream(true).start();
        try {
            String output =
                    new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            assertTrue(output.contains("viewer by APP.SVRCONN"), output);
        } finally {
            process.destroyForcibly();
        }
    }

    /** It has no URL, and stops short of any broker but the one that its argument names. */
    static final class Application {
        private Application() {
        }

        public static void main(String[] arguments) throws JMSException {
            BatonConnectionFactory factory = new BatonConnectionFactory();
            assertEquals(arguments[0], factory.locate().toString());
            factory.setUser("viewer");
            factory.setPassword(PASSWORD);
            try (BatonAdmin found = BatonAdmin.connect(factory)) {
                found.connections()
                        .forEach(it -> System.out.println(it.user() + " by " + it.channel()));
            }
        }
    }
}
