package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** Chapter 7. */
final class Sending extends Chapter {
    /** 7.1 and 7.2. */
    @Test
    void aProducerWithoutADestinationSendsAnywhere() throws JMSException {
        JMSConsumer subscriber = context.createConsumer(topic);
        Session session = closedAfterwards(factory.createConnection()).createSession();
        MessageProducer producer = session.createProducer(null);
        producer.send(queue, session.createTextMessage("queued"));
        producer.send(topic, session.createTextMessage("published"));
        assertEquals(List.of("queued"), take(queue));
        assertEquals(List.of("published"), available(subscriber));
    }

    /** 7.3.3, 7.3.4 and 7.3.8. */
    @Test
    void asynchronousSendsCompleteInOrderBeforeTheClose() {
        var completions = new Completions();
        try (JMSContext sender = factory.createContext()) {
            JMSProducer producer = sender.createProducer().setAsync(completions);
            numbers(100).forEach(number -> producer.send(queue, number));
        }
        assertEquals(numbers(100), List.copyOf(completions.events));
        assertEquals(numbers(100), take(queue));
    }

    /** 7.3.4. */
    @Test
    void aCommitWaitsForAsynchronousSends() {
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        JMSProducer producer = transacted.createProducer().setAsync(new Completions());
        numbers(20).forEach(number -> producer.send(queue, number));
        transacted.commit();
        assertEquals(numbers(20), take(queue));
    }

    /** 7.4 to 7.7, and 7.10. */
    @Test
    void aProducersSettingsOverrideTheMessages() throws JMSException {
        Message sent = context.createMessage();
        sent.setJMSType("the message's");
        sent.setJMSPriority(1);
        sent.setStringProperty("owner", "the message");
        Message received = throughTheQueue(context.createProducer()
                .setDeliveryMode(DeliveryMode.NON_PERSISTENT).setPriority(8)
                .setJMSType("the producer's").setProperty("owner", "the producer"), sent);

        assertEquals(DeliveryMode.NON_PERSISTENT, received.getJMSDeliveryMode());
        assertEquals(8, received.getJMSPriority());
        assertEquals("the producer's", received.getJMSType());
        assertEquals("the producer", received.getStringProperty("owner"));
    }

    /** 7.8. The delayed message shows that the other's time has passed. */
    @Test
    void anExpiredMessageIsNotDelivered() {
        context.createProducer().setTimeToLive(100).send(queue, "expired");
        context.createProducer().setTimeToLive(600_000).send(queue, "alive");
        context.createProducer().setDeliveryDelay(300).send(otherQueue, "later");
        next(context.createConsumer(otherQueue));
        assertEquals(List.of("alive"), take(queue));
    }

    /** 3.4.13 and 7.9. */
    @Test
    void aDelayedMessageWaitsAndHoldsNothingUp() throws JMSException {
        for (Destination destination : List.of(queue, topic)) {
            JMSConsumer consumer = context.createConsumer(destination);
            context.createProducer().setDeliveryDelay(2000).send(destination, "delayed");
            send(destination, "prompt");
            assertEquals("prompt", textOf(next(consumer)));
            Message delayed = next(consumer);
            assertEquals(delayed.getJMSTimestamp() + 2000, delayed.getJMSDeliveryTime());
            assertTrue(System.currentTimeMillis() >= delayed.getJMSDeliveryTime());
        }
    }

    private static final class Completions implements CompletionListener {
        final BlockingQueue<String> events = new LinkedBlockingQueue<>();

        @Override
        public void onCompletion(Message message) {
            events.add(textOf(message));
        }

        @Override
        public void onException(Message message, Exception failure) {
            events.add(failure.toString());
        }
    }
}
