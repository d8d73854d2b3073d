package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConsumerTest extends Fixture {
    @Test
    void byDefaultAConsumerHoldsNothingBetweenReceives() throws Exception {
        Queue queue = queue();
        MessageConsumer consumer = session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        assertNull(consumer.receive(20));
        put(queue, "first", "second", "third");
        assertEquals("first", text(next(consumer)));
        assertEquals(List.of("second", "third"), drain(queue));
    }

    @ParameterizedTest
    @CsvSource({"-1, 2", "0, 0"})
    void theQueueSetsThePrefetchUnlessTheFactoryDoes(int setting, int held) throws Exception {
        Queue queue = queue("prefetch=2");
        put(queue, numbers(5));
        factory.setPrefetch(setting);
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        session.createConsumer(queue);
        roundTrip(session);
        assertEquals(numbers(5).subList(held, 5), drain(queue));
    }

    @Test
    void aStoppedConnectionHoldsNothingAndItsReceiveWaits() throws Exception {
        Queue queue = queue();
        put(queue, numbers(3));
        factory.setPrefetch(10);
        Connection connection = connection();
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        assertEquals("0", text(next(consumer)));
        connection.stop();
        Future<Message> waiting = inBackground(consumer::receive);
        roundTrip(connection.createSession());
        assertEquals(List.of("1", "2"), drain(queue));

        put(queue, "later");
        assertFalse(waiting.isDone());
        connection.start();
        assertEquals("later", text(resultOf(waiting)));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 10})
    void stoppingAndStartingUnderAReceiverLosesAndRepeatsNothing(int prefetch) throws Exception {
        Queue queue = queue();
        put(queue, numbers(500));
        factory.setPrefetch(prefetch);
        Connection connection = connection();
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        Semaphore progress = new Semaphore(0);
        Future<List<String>> received = inBackground(() -> {
            List<String> texts = new ArrayList<>();
            while (texts.size() < 500) {
                texts.add(text(consumer.receive()));
                progress.release();
            }
            return texts;
        });
        for (int round = 0; round < 500; round++) {
            assertTrue(progress.tryAcquire(PATIENCE_MILLIS, TimeUnit.MILLISECONDS));
            connection.stop();
            connection.start();
        }
        assertEquals(numbers(500), resultOf(received));
    }

    @Test
    void closingWakesAReceive() throws Exception {
        Queue tokens = queue();
        MessageConsumer consumer = session(Session.AUTO_ACKNOWLEDGE).createConsumer(tokens);
        Future<Message> waiting = inBackground(consumer::receive);
        awaitWaiter(tokens);
        consumer.close();
        assertNull(resultOf(waiting));
    }

    @Test
    void anInhibitedQueueWakesAReceiveWithItsReason() throws Exception {
        Queue queue = queue();
        MessageConsumer consumer = session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        MessageConsumer idle = session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        Future<JMSException> waiting =
                inBackground(() -> refused(JMSException.class, 2016, consumer::receive));
        awaitWaiter(queue);
        broker.run("queue", "alter", queue.getQueueName(), "get=disabled");
        assertTrue(resultOf(waiting).getMessage().contains(queue.getQueueName()));
        assertEquals(2016, Baton.reasonCode(assertThrows(JMSException.class, idle::receiveNoWait)));
    }

    @Test
    void noAcknowledgeForgetsAMessageAsItIsSent() throws Exception {
        Queue queue = queue();
        put(queue, "first", "second");
        factory.setClientID("forgetful");
        Session session = session(Baton.NO_ACKNOWLEDGE);
        assertEquals(Baton.NO_ACKNOWLEDGE, session.getAcknowledgeMode());
        MessageConsumer consumer = session.createConsumer(queue);
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        consumer.setMessageListener(message -> {
            seen.add(text(message));
            throw new ArithmeticException("which would bring an acknowledged message back");
        });
        assertEquals(List.of("first", "second"), List.of(next(seen), next(seen)));
        eventually(0L, () -> broker.depth(queue.getQueueName()));
        refused(JMSException.class, 2046,
                () -> session.createDurableConsumer(session.createTopic("news"), "name"));
    }

    @ParameterizedTest
    @ValueSource(ints = {
        Baton.EXPLICIT_CLIENT_ACKNOWLEDGE, Baton.EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE})
    void explicitModesAcknowledgeOneMessage(int mode) throws Exception {
        Queue queue = queue();
        put(queue, numbers(3));
        try (JMSContext context = factory.createContext(mode)) {
            assertEquals(mode, context.getSessionMode());
            JMSConsumer consumer = context.createConsumer(queue);
            consumer.receiveNoWait();
            Message middle = consumer.receiveNoWait();
            consumer.receiveNoWait();
            middle.acknowledge();
            middle.acknowledge();
        }
        MessageConsumer again = session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        assertEquals("0 2", describe(next(again)));
        assertEquals("2 2", describe(next(again)));
    }

    @ParameterizedTest
    @CsvSource({"1, 0", "1, 10", "3, 10"})
    void aThrowingListenerCountsAndIsNotOvertaken(int mode, int prefetch) throws Exception {
        Queue backouts = queue();
        Queue queue = queue("backout_threshold=3", "backout_queue=" + backouts.getQueueName());
        put(queue, "before", "poison", "after");
        factory.setPrefetch(prefetch);
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        session(mode).createConsumer(queue).setMessageListener(message -> {
            seen.add(describe(message));
            if (describe(message).equals("poison 2")) {
                throw new StackOverflowError();
            } else if (text(message).equals("poison")) {
                throw new ArithmeticException();
            }
        });
        for (String expected : List.of("before 1", "poison 1", "poison 2", "poison 3", "after 1")) {
            assertEquals(expected, next(seen));
        }
        assertEquals(List.of("poison"), drain(backouts));
    }

    @ParameterizedTest
    @CsvSource({"0, 0", "0, 10", "2, 0", "2, 10", "23, 10"})
    void recoverAndRollbackCountAndAreNotOvertaken(int mode, int prefetch) throws Exception {
        Queue backouts = queue();
        Queue queue = queue("backout_threshold=2", "backout_queue=" + backouts.getQueueName());
        put(queue, "poison", "after");
        factory.setPrefetch(prefetch);
        Session session = session(mode);
        MessageConsumer consumer = session.createConsumer(queue);
        for (String expected : List.of("poison 1", "poison 2")) {
            assertEquals(expected, describe(next(consumer)));
            if (session.getTransacted()) {
                session.rollback();
            } else {
                session.recover();
            }
        }
        assertEquals("after 1", describe(next(consumer)));
        assertEquals(List.of("poison"), drain(backouts));
    }

    @Test
    void aFailedCommitIsNotOvertakenByThePrefetch() throws Exception {
        Queue queue = queue();
        put(queue, numbers(3));
        factory.setPrefetch(10);
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        session.createProducer(queue("put=disabled")).send(next(consumer));
        refused(TransactionRolledBackException.class, 2003, session::commit);
        for (String expected : List.of("0 2", "1 1", "2 1")) {
            assertEquals(expected, describe(next(consumer)));
        }
    }

    @Test
    void aListenerMayRollBackAndCommit() throws Exception {
        Queue queue = queue();
        put(queue, numbers(2));
        Session session = session(Session.SESSION_TRANSACTED);
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        session.createConsumer(queue).setMessageListener(message -> {
            Unchecked.run(describe(message).endsWith(" 1") ? session::rollback : session::commit);
            seen.add(describe(message));
        });
        for (String expected : List.of("0 1", "0 2", "1 1", "1 2")) {
            assertEquals(expected, next(seen));
        }
        assertEquals(0, broker.depth(queue.getQueueName()));
    }

    @Test
    void aMessageReceivedByAClosedConsumerStillCommits() throws Exception {
        Queue queue = queue();
        put(queue, "first", "second");
        Session session = session(Session.SESSION_TRANSACTED);
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            next(consumer);
        }
        session.commit();
        assertEquals(List.of("second"), drain(queue));
    }

    @Test
    void everyKindOfSubscriptionWorks() throws Exception {
        factory.setClientID("subscriber");
        JMSContext context = closing(factory.createContext());
        Topic topic = context.createTopic(newName());
        context.createDurableConsumer(topic, "durable").close();
        context.createSharedDurableConsumer(topic, "both").close();
        JMSConsumer plain = context.createConsumer(topic);
        JMSConsumer notLocal = context.createConsumer(topic, null, true);
        JMSConsumer shared = context.createSharedConsumer(topic, "shared");
        JMSConsumer sharer = context.createSharedConsumer(topic, "shared");
        context.createProducer().send(topic, "news");

        assertNull(notLocal.receiveNoWait());
        for (JMSConsumer consumer : List.of(plain, sharer,
                context.createDurableConsumer(topic, "durable"),
                context.createSharedDurableConsumer(topic, "both"))) {
            assertEquals("news", consumer.receiveBodyNoWait(String.class));
            consumer.close();
        }
        assertNull(shared.receiveNoWait());
        context.unsubscribe("durable");
        assertThrows(InvalidDestinationRuntimeException.class,
                () -> context.unsubscribe("durable"));
    }

    @Test
    void aBodyOfTheWrongTypeStaysForTheNextReceive() throws Exception {
        Queue queue = queue();
        put(queue, "text");
        JMSContext context = closing(factory.createContext());
        assertTrue(context.createBrowser(queue).getEnumeration().hasMoreElements());
        JMSConsumer consumer = context.createConsumer(queue);
        assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Map.class));
        assertEquals("text", consumer.receiveBody(String.class));
    }

    private static String describe(Message message) {
        return text(message) + " "
                + Unchecked.get(() -> message.getIntProperty("JMSXDeliveryCount"));
    }

    /** Once this returns, the broker has acted on everything that the connection sent before. */
    private static void roundTrip(Session session) throws JMSException {
        session.createTemporaryQueue().delete();
    }
}
