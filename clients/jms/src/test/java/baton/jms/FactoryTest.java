package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueSession;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicSession;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Path;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FactoryTest extends Fixture {
    @Test
    void readsAddressesAndEscapedCredentials() {
        factory.setUrl("AMQP://a%20b:p%40s+:s@one, [::1]:7,two:9/");
        assertEquals("amqp://one:5672,[::1]:7,two:9", factory.getUrl());
        assertEquals("a b", factory.getUser());
        assertEquals("p@s+:s", factory.getPassword());
        assertFalse(factory.toString().contains("p@s"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ' ', value = {
        "tcp://a,TCP://b:1/ amqp://a:7222,b:1", "ssl://a|ssl://b amqps://a:7243,b:7243",
        "tibjmsnaming://a:9 amqp://a:9",
        "tcp://7000,tcp://:7001 amqp://localhost:7000,localhost:7001"})
    void readsUrlsAsEmsWritesThem(String given, String meant) {
        assertEquals(meant, new BatonConnectionFactory(given).getUrl());
    }

    @ParameterizedTest
    @CsvSource(delimiter = ' ', value = {
        "u:secret@host start", "amqps://u:secret@host?cert=a@b %40", "amqp://u:secret 65535",
        "amqp://u:secret%@host escape", "amqp://u:secret@ lacks", "amqp://u:secret@host, lacks",
        "amqp://u:secret@::1 brackets", "amqp://u:secret@[zz]:1 malformed",
        "ssl://u:secret@a,tcp://b without", "amqp://u:secret@7222 lacks",
        "tcp://u:secret@a,tcp://u:secret@b after",
        "amqp://u:secret@host:0 65535", "amqp://u:secret@host?jms.clientID=x options"})
    void aBadUrlNamesItsFaultAndNeverThePassword(String url, String fault) {
        Exception failure = assertThrows(IllegalArgumentException.class, () -> factory.setUrl(url));
        assertTrue(failure.getMessage().contains(fault), failure::getMessage);
        assertFalse(failure.getMessage().contains("secret"));
        assertNull(failure.getCause());
    }

    @Test
    void refusesBadSettings() {
        assertThrows(IllegalArgumentException.class, () -> factory.setPrefetch(-2));
        assertThrows(IllegalArgumentException.class, () -> factory.setNpSendCheckMode("auth"));
        assertThrows(IllegalArgumentException.class, () -> factory.setIdleTimeoutMillis(499));
        assertThrows(IllegalArgumentException.class, () -> factory.setReconnectTimeoutMillis(-1));
    }

    @Test
    void triesEachAddressOnce() throws Exception {
        Proxy dead = proxy();
        dead.refuse(true);
        refused(JMSException.class, 2538, factory::createConnection);
        assertEquals("2538",
                assertThrows(JMSRuntimeException.class, factory::createContext).getErrorCode());

        factory.setUrl(dead.url() + ",127.0.0.1:" + broker.port());
        assertCarriesAMessage(factory, queue());
    }

    @Test
    void authenticates(@TempDir Path directory) throws Exception {
        try (Broker closed = new Broker(directory, false)) {
            closed.run("queue", "create", "Q");
            factory.setUrl(closed.url());
            // A channel may admit anonymous clients, so only the open can refuse one.
            refused(JMSSecurityException.class, 2035, closing(factory.createConnection())::start);
            refused(JMSSecurityException.class, 2035, () -> factory.createConnection("admin", "x"));
            assertThrows(JMSSecurityRuntimeException.class, () -> factory.createContext("a", "x"));

            factory.setUrl(closed.url().replace("//", "//admin:" + closed.secret() + "@"));
            try (Connection connection = factory.createConnection()) {
                connection.start();
                Session session = connection.createSession();
                refused(InvalidDestinationException.class, 2085,
                        () -> session.createProducer(session.createQueue("MISSING")));
                session.createProducer(session.createQueue("Q")).send(session.createMessage());
                assertEquals("admin", next(session.createConsumer(session.createQueue("Q")))
                        .getStringProperty("JMSXUserID"));
            }
        }
    }

    @Test
    void aClientIdBelongsToOneConnection() throws Exception {
        Connection second = closing(factory.createConnection());
        factory.setClientID("only");
        assertEquals("only", connection().getClientID());
        refused(InvalidClientIDException.class, 2042, factory::createConnection);
        refused(InvalidClientIDException.class, 2042, () -> second.setClientID("only"));
    }

    @Test
    void keepsTheQueueAndTopicInterfacesApart() throws Exception {
        QueueConnection queues = closing(factory.createQueueConnection());
        QueueSession queueSession = queues.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
        TopicSession topicSession = closing(factory.createTopicConnection())
                .createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
        Topic topic = topicSession.createTopic(newName());
        Queue queue = queue();
        assertThrows(IllegalStateException.class, queueSession::createTemporaryTopic);
        assertThrows(IllegalStateException.class, () -> queueSession.createConsumer(topic));
        assertThrows(IllegalStateException.class, () -> topicSession.createBrowser(queue));
        assertEquals(topic, topicSession.createSubscriber(topic).getTopic());
        assertEquals(queue, queueSession.createSender(queue).getQueue());
    }

    @Test
    void survivesSerializationAndAJndiReference() throws Exception {
        factory.setPrefetch(7);
        factory.setNpSendCheckMode("always");
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream output = new ObjectOutputStream(bytes)) {
            output.writeObject(factory);
        }
        Object read =
                new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        Object resolved = NamingManager.getObjectInstance(factory.getReference(), null, null, null);
        for (Object copy : List.of(read, resolved)) {
            BatonConnectionFactory same = assertInstanceOf(BatonConnectionFactory.class, copy);
            assertEquals(7, same.getPrefetch());
            assertEquals("always", same.getNpSendCheckMode());
            assertCarriesAMessage(same, queue());
        }
    }

    @Test
    void anInitialContextHasFactoriesAndDestinations() throws Exception {
        Hashtable<String, String> environment = new Hashtable<>(Map.of(
                Context.INITIAL_CONTEXT_FACTORY, BatonInitialContextFactory.class.getName(),
                Context.PROVIDER_URL, broker.url(),
                "connectionfactory.eager", broker.url(),
                "property.connectionfactory.eager.prefetch", "100",
                "queue.orders", newName(),
                "topic.prices", "prices.eur"));
        Context context = new InitialContext(environment);
        assertCarriesAMessage((ConnectionFactory) context.lookup("ConnectionFactory"),
                (Queue) context.lookup("orders"));
        assertEquals(100, ((BatonConnectionFactory) context.lookup("eager")).getPrefetch());
        assertEquals("prices.eur", ((Topic) context.lookup("prices")).getTopicName());
        assertEquals("ANY", ((Queue) context.lookup("dynamicQueues/ANY")).getQueueName());

        environment.put("property.connectionfactory.eager.prefech", "1");
        assertTrue(assertThrows(ConfigurationException.class, () -> new InitialContext(environment))
                .getMessage().contains("prefech"));
    }

    @Test
    void contextsShareAConnectionUntilTheLastCloses() throws Exception {
        JMSContext first = factory.createContext();
        first.setClientID("shared");
        JMSContext second = first.createContext(Baton.EXPLICIT_CLIENT_ACKNOWLEDGE);
        first.close();
        first.close();
        assertThrows(IllegalStateRuntimeException.class, first::createMessage);
        assertEquals("shared", second.getClientID());
        assertNotNull(second.createTemporaryQueue());
        second.close();
        closing(factory.createContext()).setClientID("shared");
    }

    @Test
    void refusalsCarryTheirReasonCode() throws Exception {
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        Queue full = queue("max_depth=1");
        put(full, "only");
        refused(ResourceAllocationException.class, 2053,
                () -> session.createProducer(full).send(session.createMessage()));
        refused(InvalidSelectorException.class, 2459, () -> session.createConsumer(full, "a = = "));
        refused(JMSException.class, 2046, () -> connection().createSession(99));

        JMSProducer producer = closing(factory.createContext()).createProducer();
        Exception unchecked = assertThrows(
                ResourceAllocationRuntimeException.class, () -> producer.send(full, "more"));
        assertEquals(2053, Baton.reasonCode(new RuntimeException("a framework's", unchecked)));
        assertEquals(0, Baton.reasonCode(new JMSException("none", "not a number")));
    }

    private static void assertCarriesAMessage(ConnectionFactory maker, Queue queue) {
        try (JMSContext context = maker.createContext()) {
            context.createProducer().send(queue, "hello");
            assertEquals("hello",
                    context.createConsumer(queue).receiveBody(String.class, PATIENCE_MILLIS));
        }
    }
}
