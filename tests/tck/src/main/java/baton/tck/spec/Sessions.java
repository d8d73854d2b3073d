package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** Section 6.2. */
final class Sessions extends Chapter {
    /** 6.2.7. */
    @Test
    void aTransactionCoversItsReceivesAndSendsTogether() {
        send(queue, "input");
        JMSConsumer subscriber = context.createConsumer(topic);
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        JMSConsumer consumer = transacted.createConsumer(queue);

        assertEquals("input", textOf(next(consumer)));
        transacted.createProducer().send(otherQueue, "undone").send(topic, "undone");
        transacted.rollback();

        assertEquals("input", textOf(next(consumer)));
        transacted.createProducer().send(otherQueue, "done").send(topic, "done");
        assertEquals(List.of(), take(otherQueue));
        assertEquals(List.of(), available(subscriber));
        transacted.commit();
        transacted.close();

        assertEquals(List.of(), take(queue));
        assertEquals(List.of("done"), take(otherQueue));
        assertEquals(List.of("done"), available(subscriber));
    }

    /** 6.2.7 and 8.8. */
    @Test
    void aClosedConsumersMessagesStayInTheTransaction() {
        send(queue, "a", "b");
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        try (JMSConsumer consumer = transacted.createConsumer(queue)) {
            next(consumer);
        }
        transacted.commit();
        try (JMSConsumer consumer = transacted.createConsumer(queue)) {
            next(consumer);
        }
        transacted.rollback();
        transacted.close();
        assertEquals(List.of("b"), take(queue));
    }

    /** 6.2.9. */
    @Test
    void orderHoldsThroughARollback() {
        List<String> numbers = numbers(200);
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        numbers.forEach(number -> transacted.createProducer().send(queue, number));
        transacted.commit();
        JMSConsumer consumer = transacted.createConsumer(queue);
        for (String number : numbers.subList(0, 50)) {
            assertEquals(number, textOf(next(consumer)));
        }
        transacted.rollback();
        assertEquals(numbers, available(consumer));
    }

    /** 3.4.10 and 6.2.9. */
    @Test
    void aHigherPriorityGoesFirst() {
        for (int priority : new int[] {4, 0, 9, 5}) {
            context.createProducer().setPriority(priority).send(queue, "" + priority);
        }
        assertEquals(List.of("9", "5", "4", "0"), take(queue));
    }

    /** 3.6 and 6.2.10. */
    @Test
    void anAcknowledgementCoversAllThatTheSessionDelivered() throws JMSException {
        send(queue, "a", "b", "c");
        send(otherQueue, "x");
        JMSContext acknowledging = open(JMSContext.CLIENT_ACKNOWLEDGE);
        JMSConsumer consumer = acknowledging.createConsumer(queue);
        Message first = next(consumer);
        next(consumer);
        next(acknowledging.createConsumer(otherQueue));
        first.acknowledge();
        next(consumer);
        acknowledging.close();
        assertEquals(List.of("c"), take(queue));
        assertEquals(List.of(), take(otherQueue));
    }

    /** 4.2.8 and 6.2.10. */
    @Test
    void recoveryStartsAgainFromTheFirstUnacknowledged() throws JMSException {
        for (Destination destination : List.of(queue, topic)) {
            JMSContext acknowledging = open(JMSContext.CLIENT_ACKNOWLEDGE);
            JMSConsumer consumer = acknowledging.createConsumer(destination);
            send(destination, "a", "b", "c");
            next(consumer).acknowledge();
            next(consumer);
            acknowledging.recover();
            Message again = next(consumer);
            assertEquals("b", textOf(again));
            assertTrue(again.getJMSRedelivered());
            assertEquals(List.of("c"), available(consumer));
        }
    }

    /** 6.2.10 and 6.2.11. */
    @Test
    void whatWasAcknowledgedAutomaticallyNeverComesAgain() {
        for (int mode : new int[] {JMSContext.AUTO_ACKNOWLEDGE, JMSContext.DUPS_OK_ACKNOWLEDGE}) {
            send(queue, "a", "b");
            try (JMSContext automatic = factory.createContext(mode)) {
                next(automatic.createConsumer(queue));
            }
            assertEquals(List.of("b"), take(queue));
        }
    }

    /** 6.2.14. */
    @Test
    void twoSessionsOfAConnectionDeliverAtOnce() throws InterruptedException {
        var bothInside = new CountDownLatch(2);
        var met = new LinkedBlockingQueue<Boolean>();
        for (Queue source : List.of(queue, otherQueue)) {
            JMSContext session = context.createContext(JMSContext.AUTO_ACKNOWLEDGE);
            closedAfterwards(session).createConsumer(source).setMessageListener(message -> {
                bothInside.countDown();
                try {
                    met.add(bothInside.await(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS));
                } catch (InterruptedException interrupted) {
                    Thread.currentThread().interrupt();
                }
            });
            send(source, "meet");
        }
        assertTrue(next(met) && next(met));
    }
}
