package baton.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.MapMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.Topic;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

/** What Java makes of a Rendezvous message with a field of every type. */
class RendezvousTest extends Fixture {
    private static final String OBSERVED = "crates/baton-rendezvous/tests/observed.txt";

    @Test
    void nestedMessagesAndArraysCanBeRead() throws Exception {
        try (ServerSocket daemon = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            daemon.setSoTimeout((int) PATIENCE_MILLIS);
            broker.run("transport", "create", "RV", "type=tibrv", "heartbeat=1m",
                    "daemon=127.0.0.1:" + daemon.getLocalPort());
            // It dials at once, and again when it has something to import.
            closing(daemon.accept());
            broker.run("queue", "create", "a.b", "import=RV");
            try (Socket client = daemon.accept()) {
                replay(client, "version", "offer", "agreement", "host", "welcome");
                replay(client, "every_type", "every_type");
                withBatonsClient(imported(factory));
                withPlainQpid(imported(new JmsConnectionFactory(
                        broker.url() + "?jms.prefetchPolicy.all=0")));
            }
        }
    }

    private static void withBatonsClient(MapMessage message) throws Exception {
        MapMessage nested = (MapMessage) message.getObject("nested");
        assertEquals("inner", nested.getString("name"));
        assertEquals(2, ((MapMessage) nested.getObject("deeper")).getInt("level"));
        StreamMessage messages = (StreamMessage) message.getObject("messages");
        assertEquals(1, ((MapMessage) messages.readObject()).getInt("n"));
        assertEquals(2, ((MapMessage) messages.readObject()).getInt("n"));
    }

    private static void withPlainQpid(MapMessage message) throws Exception {
        assertEquals(Map.of("name", "inner", "deeper", Map.of("level", 2)),
                message.getObject("nested"));
        assertEquals(List.of(Map.of("n", 1), Map.of("n", 2)), message.getObject("messages"));
    }

    /** Receives the message, and checks what every client reads alike. */
    private static MapMessage imported(ConnectionFactory factory) throws Exception {
        try (Connection connection = factory.createConnection()) {
            connection.start();
            Session session = connection.createSession();
            MapMessage message = assertInstanceOf(MapMessage.class,
                    session.createConsumer(session.createQueue("a.b")).receive(PATIENCE_MILLIS));
            assertTrue(message.getBooleanProperty("JMS_TIBCO_IMPORTED"));
            assertEquals("answers.here", ((Topic) message.getJMSReplyTo()).getTopicName());
            assertEquals(session.createQueue("a.b"), message.getJMSDestination());
            assertEquals(200, message.getShort("u8"));
            assertEquals(4_000_000_000L, message.getLong("u32"));
            assertEquals(1_700_000_000_123L, message.getLong("time"));
            assertEquals("second", message.getString("twice#2"));
            assertArrayEquals(new byte[] {-1, 2}, message.getBytes("i8s"));
            assertArrayEquals(new short[] {255, 2}, (short[]) message.getObject("u8s"));
            assertArrayEquals(new int[] {-1, 2}, (int[]) message.getObject("i32s"));
            assertArrayEquals(new long[] {1, 2}, (long[]) message.getObject("u64s"));
            assertArrayEquals(new float[] {0.5f, 2}, (float[]) message.getObject("f32s"));
            assertArrayEquals(new double[] {0.25, 2}, (double[]) message.getObject("f64s"));
            assertArrayEquals(new String[] {"a", "bc"}, (String[]) message.getObject("texts"));
            return message;
        }
    }

    /** Sends what the open daemon did. */
    private static void replay(Socket client, String... names) throws Exception {
        Path root = Path.of("").toAbsolutePath();
        while (!Files.exists(root.resolve(OBSERVED))) {
            root = root.getParent();
        }
        List<String> lines = Files.readAllLines(root.resolve(OBSERVED));
        for (String name : names) {
            String line = lines.stream().filter(it -> it.startsWith(name + " ")).findAny().get();
            client.getOutputStream().write(HexFormat.of().parseHex(line.split(" ")[1]));
        }
    }
}
