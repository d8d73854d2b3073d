package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** A broker for each test class, and for each test whatever it opens, closed afterwards. */
abstract class Fixture {
    static final long PATIENCE_MILLIS = 30_000;
    static Broker broker;
    private static final AtomicInteger NAMES = new AtomicInteger();

    BatonConnectionFactory factory;
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();

    @BeforeAll
    static void startBroker(@TempDir Path directory) throws Exception {
        broker = new Broker(directory, true);
    }

    @AfterAll
    static void stopBroker() {
        broker.close();
    }

    @BeforeEach
    void makeFactory() throws Exception {
        if (!broker.isRunning()) {
            broker.start();
        }
        factory = new BatonConnectionFactory(broker.url());
        // A busy test machine can stall a process for longer than the default.
        factory.setIdleTimeoutMillis((int) PATIENCE_MILLIS);
    }

    @AfterEach
    void closeEverything() throws Exception {
        while (!opened.isEmpty()) {
            opened.pop().close();
        }
    }

    synchronized <T extends AutoCloseable> T closing(T resource) {
        opened.push(resource);
        return resource;
    }

    /** Routes the factory's later connections through a proxy. */
    Proxy proxy() throws Exception {
        Proxy proxy = closing(new Proxy(broker.port()));
        factory.setUrl(proxy.url());
        return proxy;
    }

    Connection connection() throws JMSException {
        return started(factory);
    }

    Session session(int mode) throws JMSException {
        return connection().createSession(mode);
    }

    /** A session of Qpid JMS alone, straight to the broker. */
    Session plainSession() throws JMSException {
        return started(new JmsConnectionFactory(broker.url())).createSession();
    }

    private Connection started(ConnectionFactory maker) throws JMSException {
        Connection connection = closing(maker.createConnection());
        connection.start();
        return connection;
    }

    static String newName() {
        return "TEST." + NAMES.incrementAndGet();
    }

    static Queue queue(String... attributes) throws Exception {
        String name = newName();
        broker.run(Stream.concat(Stream.of("queue", "create", name), Stream.of(attributes))
                .toArray(String[]::new));
        return new JmsQueue(name);
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(String::valueOf).toList();
    }

    static void put(Destination destination, List<String> texts) throws JMSException {
        try (Connection connection = new BatonConnectionFactory(broker.url()).createConnection()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageProducer producer = session.createProducer(destination);
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
            session.commit();
        }
    }

    static void put(Destination destination, String... texts) throws JMSException {
        put(destination, List.of(texts));
    }

    /** Takes whatever is available. */
    static List<String> drain(Queue queue) throws JMSException {
        try (Connection connection = new BatonConnectionFactory(broker.url()).createConnection()) {
            connection.start();
            MessageConsumer consumer = connection.createSession().createConsumer(queue);
            List<String> texts = new ArrayList<>();
            for (Message next = consumer.receiveNoWait(); next != null;
                    next = consumer.receiveNoWait()) {
                texts.add(text(next));
            }
            return texts;
        }
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLIS);
        assertNotNull(message, "no message came");
        return message;
    }

    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        assertNotNull(event, "nothing happened");
        return event;
    }

    /** Waits until the broker has a consumer waiting on the queue, and describes it. */
    static JsonNode awaitWaiter(Queue queue) throws Exception {
        Callable<JsonNode> status = () -> broker.run("token", "status", queue.getQueueName());
        eventually("waiting", () -> status.call().at("/workers/0/state").asText());
        return status.call().required("workers").required(0);
    }

    static String text(Message message) {
        return Unchecked.get(() -> message.getBody(String.class));
    }

    static <T> Future<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task, "background");
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static <T> T resultOf(Future<T> future) throws Exception {
        return future.get(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    }

    static <T> void eventually(T expected, Callable<T> read) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(PATIENCE_MILLIS);
        T actual = read.call();
        while (!Objects.equals(expected, actual) && System.nanoTime() < deadline) {
            Thread.sleep(10);
            actual = read.call();
        }
        assertEquals(expected, actual);
    }

    static <T extends JMSException> T refused(Class<T> type, int code, Executable action) {
        T failure = assertThrows(type, action);
        assertEquals(String.valueOf(code), failure.getErrorCode(), failure::toString);
        return failure;
    }
}
