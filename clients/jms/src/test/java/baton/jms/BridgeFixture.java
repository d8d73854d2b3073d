package baton.jms;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Adds an ActiveMQ, and a directory with its client jars laid out as a user would have them. */
abstract class BridgeFixture extends Fixture {
    static ActiveMq activeMq;
    static Path home;

    @BeforeAll
    static void startActiveMq(@TempDir Path directory) throws Exception {
        home = directory;
        activeMq = new ActiveMq(home.resolve("activemq"));
        Path lib = Files.createDirectory(home.resolve("lib"));
        for (String jar : BridgeProcess.classPath("(activemq-client|hawtbuf|jakarta\\.jms).*")) {
            Files.createSymbolicLink(lib.resolve(Path.of(jar).getFileName()), Path.of(jar));
        }
        try (JarOutputStream jar =
                new JarOutputStream(Files.newOutputStream(lib.resolve("application.jar")))) {
            for (Class<?> type : List.of(Canary.class, Invoice.class)) {
                String name = type.getName().replace('.', '/') + ".class";
                jar.putNextEntry(new JarEntry(name));
                jar.write(type.getResourceAsStream("/" + name).readAllBytes());
            }
        }
        Files.writeString(home.resolve("password"), ActiveMq.PASSWORD + "\n");
    }

    @AfterAll
    static void stopActiveMq() throws Exception {
        activeMq.stop();
    }

    /** All but the lanes. ActiveMQ trusts every class, so that only the bridge refuses any. */
    static String connections() {
        return """
                name = test
                baton.url = %s
                baton.idle_timeout_millis = 30000
                provider.jars = lib
                provider.jndi.java.naming.factory.initial = \
                org.apache.activemq.jndi.ActiveMQInitialContextFactory
                provider.jndi.java.naming.provider.url = %s
                provider.jndi.trustAllPackages = true
                provider.user = bridge
                provider.password_file = password
                """.formatted(broker.url(), activeMq.url());
    }

    static Path file(String settings) throws IOException {
        return Files.writeString(Files.createTempFile(home, "bridge", ".properties"), settings);
    }

    static BridgeProcess bridge(String lanes) throws IOException {
        return new BridgeProcess(file(connections() + lanes));
    }

    Session foreign() throws JMSException {
        Connection connection = activeMq.factory().createConnection();
        closing(() -> {
            try {
                connection.close();
            } catch (JMSException restartedSince) {
                System.err.println("closing: " + restartedSince);
            }
        });
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    Session ours() throws JMSException {
        return session(Session.AUTO_ACKNOWLEDGE);
    }

    static void send(Session session, String queue, Message... messages) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(queue))) {
            for (Message message : messages) {
                producer.send(message, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 0);
            }
        }
    }

    static void send(Session session, String queue, List<String> texts) throws JMSException {
        for (String text : texts) {
            send(session, queue, session.createTextMessage(text));
        }
    }

    static Message text(Session session, String text, String property, Object value)
            throws JMSException {
        Message message = session.createTextMessage(text);
        message.setObjectProperty(property, value);
        return message;
    }

    static List<Message> take(Session session, String queue, int count) throws JMSException {
        Destination destination = session.createQueue(queue);
        try (MessageConsumer consumer = session.createConsumer(destination)) {
            List<Message> messages = new ArrayList<>();
            while (messages.size() < count) {
                messages.add(next(consumer));
            }
            return messages;
        }
    }

    static List<String> texts(List<Message> messages) {
        return messages.stream().map(Fixture::text).toList();
    }
}
