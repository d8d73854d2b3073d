package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatRuntimeException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** Chapter 8, but for subscriptions. */
final class Receiving extends Chapter {
    /** 8.2 and 8.5. */
    @Test
    void aReceiveWaitsForItsTimeAndNoLonger() {
        JMSConsumer consumer = context.createConsumer(queue);
        long started = System.nanoTime();
        assertNull(consumer.receive(300));
        assertTrue(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started) >= 290);
        context.createProducer().setDeliveryDelay(300).send(queue, "awaited");
        assertEquals("awaited", textOf(consumer.receive()));
    }

    /** 8.6. */
    @Test
    void aBodyOfTheWrongTypeIsDeliveredAgain() {
        send(queue, "a", "b");
        JMSConsumer consumer = context.createConsumer(queue);
        assertThrows(MessageFormatRuntimeException.class,
                () -> consumer.receiveBody(byte[].class, TIMEOUT_MILLIS));
        assertEquals("a", consumer.receiveBody(String.class, TIMEOUT_MILLIS));
        assertEquals("b", consumer.receiveBody(String.class, TIMEOUT_MILLIS));
    }

    /** 6.2.13 and 8.7. */
    @Test
    void aListenerGetsMessagesInOrder() throws InterruptedException {
        var heard = new LinkedBlockingQueue<String>();
        open(JMSContext.AUTO_ACKNOWLEDGE).createConsumer(queue)
                .setMessageListener(message -> heard.add(textOf(message)));
        numbers(50).forEach(number -> send(queue, number));
        for (String number : numbers(50)) {
            assertEquals(number, next(heard));
        }
    }

    /** 8.7. */
    @Test
    void aListenerThatThrowsGetsTheMessageAgain() throws InterruptedException {
        send(queue, "difficult");
        var heard = new LinkedBlockingQueue<String>();
        var firstTime = new CompletableFuture<Void>();
        open(JMSContext.AUTO_ACKNOWLEDGE).createConsumer(queue).setMessageListener(message -> {
            heard.add(textOf(message));
            if (firstTime.complete(null)) {
                throw new IllegalArgumentException("not this time");
            }
        });
        assertEquals(List.of("difficult", "difficult"), List.of(next(heard), next(heard)));
    }

    /** 8.8. */
    @Test
    void aMessageCanBeAcknowledgedAfterItsConsumerCloses() throws JMSException {
        send(queue, "a", "b");
        JMSContext acknowledging = open(JMSContext.CLIENT_ACKNOWLEDGE);
        Message message;
        try (JMSConsumer consumer = acknowledging.createConsumer(queue)) {
            message = next(consumer);
        }
        message.acknowledge();
        acknowledging.close();
        assertEquals(List.of("b"), take(queue));
    }
}
