package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Chapters 4 and 5. */
final class Domains extends Chapter {
    /** 4.1.2. */
    @Test
    void aQueueGivesEachMessageToOneConsumer() {
        JMSConsumer first = context.createConsumer(queue);
        JMSConsumer second = open(JMSContext.AUTO_ACKNOWLEDGE).createConsumer(queue);
        send(queue, "a", "b", "c");
        assertEquals("a", textOf(next(first)));
        assertEquals("b", textOf(next(second)));
        assertEquals(List.of("c"), available(first));
        assertEquals(List.of(), available(second));
    }

    /** 4.1.2. */
    @Test
    void whatASelectorSkipsStaysInOrder() {
        for (int number = 0; number < 5; number++) {
            context.createProducer().setProperty("odd", number % 2 == 1).send(queue, "" + number);
        }
        assertEquals(List.of("1", "3"), available(context.createConsumer(queue, "odd")));
        assertEquals(List.of("0", "2", "4"), take(queue));
    }

    /** 4.1.5 and 6.2.2. */
    @Test
    void anyoneSendsToATemporaryQueueButOnlyItsConnectionReads() {
        TemporaryQueue temporary = context.createTemporaryQueue();
        JMSContext stranger = open(JMSContext.AUTO_ACKNOWLEDGE);
        stranger.createProducer().send(temporary, "for the owner");
        assertThrows(JMSRuntimeException.class, () -> stranger.createConsumer(temporary));
        assertEquals(List.of("for the owner"), available(context.createConsumer(temporary)));
    }

    /** 4.1.5. */
    @Test
    void aTemporaryQueueGoesWithItsConnection() throws JMSException {
        JMSContext owner = open(JMSContext.AUTO_ACKNOWLEDGE);
        owner.createProducer().setJMSReplyTo(owner.createTemporaryQueue()).send(queue, "request");
        Destination replyTo = next(context.createConsumer(queue)).getJMSReplyTo();
        send(replyTo, "in time");
        owner.close();
        assertThrows(InvalidDestinationRuntimeException.class, () -> send(replyTo, "too late"));
    }

    /** 4.1.6. */
    @Test
    void aBrowserSelectsAndRemovesNothing() throws JMSException {
        send(queue, "a");
        context.createProducer().setJMSType("wanted").send(queue, "b");
        assertEquals(List.of("a", "b"), browsed(context.createBrowser(queue)));
        assertEquals(List.of("b"), browsed(context.createBrowser(queue, "JMSType = 'wanted'")));
        assertEquals(List.of("a", "b"), take(queue));
    }

    /** 4.1.7. */
    @Test
    void aRequestorGetsItsReply() throws JMSException {
        context.createConsumer(queue).setMessageListener(request -> {
            try {
                send(request.getJMSReplyTo(), "re: " + textOf(request));
            } catch (JMSException failure) {
                throw new AssertionError(failure);
            }
        });
        QueueConnection connection = closedAfterwards(
                OBJECTS.getQueueConnectionFactory("MyQueueConnectionFactory")
                        .createQueueConnection());
        QueueSession session = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
        connection.start();
        Message reply = new QueueRequestor(session, queue).request(session.createTextMessage("hi"));
        assertEquals("re: hi", textOf(reply));
    }

    /** 4.2.2. */
    @Test
    void aTopicCopiesToEverySubscriptionThatExists() {
        send(topic, "before");
        JMSConsumer first = context.createConsumer(topic);
        JMSConsumer second = context.createConsumer(topic);
        JMSConsumer elsewhere = context.createConsumer(otherTopic);
        send(topic, "a", "b");
        assertEquals(List.of("a", "b"), available(first));
        assertEquals(List.of("a", "b"), available(second));
        assertEquals(List.of(), available(elsewhere));
    }

    /** 4.2.4. */
    @Test
    void aSubscriptionNameMayHave128LettersDigitsAndMarks() {
        String name = "_.-aZ9".repeat(22).substring(0, 128);
        JMSContext named = openAs("long-name");
        named.createDurableConsumer(topic, name).close();
        send(topic, "kept");
        try (JMSConsumer consumer = named.createDurableConsumer(topic, name)) {
            assertEquals(List.of("kept"), available(consumer));
        }
        named.unsubscribe(name);
    }

    /** 4.2.7. */
    @Test
    void aTemporaryTopicCannotBeDeletedWhileItIsRead() throws JMSException {
        TemporaryTopic temporary = context.createTemporaryTopic();
        try (JMSConsumer consumer = context.createConsumer(temporary)) {
            open(JMSContext.AUTO_ACKNOWLEDGE).createProducer().send(temporary, "news");
            assertThrows(JMSException.class, temporary::delete);
            assertEquals(List.of("news"), available(consumer));
        }
        temporary.delete();
        assertThrows(JMSRuntimeException.class, () -> send(temporary, "too late"));
    }

    /** 5.1 to 5.3. */
    @Test
    void administeredObjectsWorkAfterBeingStored() throws Exception {
        var stored = new ByteArrayOutputStream();
        try (var output = new ObjectOutputStream(stored)) {
            output.writeObject(factory);
            output.writeObject(queue);
        }
        var input = new ObjectInputStream(new ByteArrayInputStream(stored.toByteArray()));
        try (JMSContext restored = ((ConnectionFactory) input.readObject()).createContext()) {
            restored.createProducer().send((Queue) input.readObject(), "restored");
        }
        assertEquals(List.of("restored"), take(queue));
    }

    private static List<String> browsed(QueueBrowser browser) throws JMSException {
        try (browser) {
            Enumeration<?> messages = browser.getEnumeration();
            return Collections.list(messages).stream().map(each -> textOf((Message) each)).toList();
        }
    }
}
