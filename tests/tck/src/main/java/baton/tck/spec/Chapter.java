package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import baton.tck.AdministeredObjects;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;

/**
 * What the tests of every chapter share. Each test's comment gives its sections of the Jakarta
 * Messaging 3.1 specification.
 */
abstract class Chapter {
    static final long TIMEOUT_MILLIS = Long.getLong("jms_timeout");
    static final AdministeredObjects OBJECTS = new AdministeredObjects();

    final ConnectionFactory factory = OBJECTS.getConnectionFactory("MyConnectionFactory");
    final Queue queue = OBJECTS.getQueue("MY_QUEUE");
    final Queue otherQueue = OBJECTS.getQueue("MY_QUEUE2");
    final Topic topic = OBJECTS.getTopic("MY_TOPIC");
    final Topic otherTopic = OBJECTS.getTopic("MY_TOPIC2");

    private final List<AutoCloseable> opened = new ArrayList<>();

    /** Acknowledges automatically, and has no client id. */
    final JMSContext context = open(JMSContext.AUTO_ACKNOWLEDGE);

    final JMSContext open(int sessionMode) {
        return closedAfterwards(factory.createContext(sessionMode));
    }

    final JMSContext openAs(String clientId) {
        JMSContext named = open(JMSContext.AUTO_ACKNOWLEDGE);
        named.setClientID(clientId);
        return named;
    }

    final <T extends AutoCloseable> T closedAfterwards(T resource) {
        opened.add(resource);
        return resource;
    }

    @AfterEach
    final void closeAndEmptyTheQueues() throws Exception {
        for (AutoCloseable resource : opened) {
            resource.close();
        }
        take(queue);
        take(otherQueue);
    }

    final void send(Destination destination, String... texts) {
        for (String text : texts) {
            context.createProducer().send(destination, text);
        }
    }

    /** Returns the message as a consumer of the queue gets it. */
    final Message throughTheQueue(JMSProducer producer, Message message) {
        producer.send(queue, message);
        try (JMSConsumer consumer = context.createConsumer(queue)) {
            return next(consumer);
        }
    }

    /** Consumes what is on a queue now, through a connection of its own. */
    final List<String> take(Queue source) {
        try (JMSContext taker = factory.createContext()) {
            return available(taker.createConsumer(source));
        }
    }

    /** A receive that does not wait asks the broker, so this proves that there is no more. */
    static List<String> available(JMSConsumer consumer) {
        return Stream.generate(consumer::receiveNoWait)
                .takeWhile(message -> message != null)
                .map(Chapter::textOf)
                .toList();
    }

    static Message next(JMSConsumer consumer) {
        Message message = consumer.receive(TIMEOUT_MILLIS);
        assertNotNull(message, "no message came");
        return message;
    }

    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS);
        assertNotNull(event, "nothing happened");
        return event;
    }

    static String textOf(Message message) {
        try {
            return message instanceof TextMessage text ? text.getText() : "not text";
        } catch (JMSException failure) {
            throw new AssertionError(failure);
        }
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }
}
