package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.Proxy.Cut;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Ordered queues with ordinary consumers, whose connections are cut at every step of a commit. */
class OrderTest extends Fixture {
    private static final int WORKERS = 3;
    /** More than the frames of one unit of work, from its put to the next delivery. */
    private static final int STEPS = 14;
    private static final int MESSAGES = 120;

    /** The messages of each group as handlers saw them, and as commits said that they committed. */
    private final Map<String, List<Integer>> handled = new ConcurrentHashMap<>();
    private final List<String> committed = new CopyOnWriteArrayList<>();
    private final AtomicInteger nextStep = new AtomicInteger();

    @ParameterizedTest
    @CsvSource({"strict, 1, 0, CLEAN", "strict, 1, 10, HALF_OPEN", "group, 4, 0, HALF_OPEN",
        "group, 4, 10, CLEAN"})
    void orderHoldsThroughCuts(String order, int groups, int prefetch, Cut cut) throws Exception {
        Queue input = filled(groups, "order=" + order);
        Queue output = queue();
        factory.setPrefetch(prefetch);
        List<Future<Object>> workers = new ArrayList<>();
        for (int worker = 0; worker < WORKERS; worker++) {
            Proxy proxy = proxy();
            workers.add(work(input, output, () -> {
                if (!proxy.isArmed() && nextStep.get() < 2 * STEPS) {
                    proxy.cutAfter(nextStep.getAndIncrement() % STEPS, cut);
                }
            }));
        }
        for (Future<Object> worker : workers) {
            resultOf(worker);
        }
        assertEquals(2 * STEPS, nextStep.get());
        assertInOrderAndOnce(output, groups);
    }

    @ParameterizedTest
    @CsvSource({"strict, 1", "group, 4"})
    void orderHoldsThroughCrashes(String order, int groups) throws Exception {
        Queue input = filled(groups, "order=" + order);
        Queue output = queue();
        factory.setPrefetch(10);
        Semaphore allowance = new Semaphore(0);
        List<Future<Object>> workers = new ArrayList<>();
        for (int worker = 0; worker < WORKERS; worker++) {
            workers.add(work(input, output, allowance::acquireUninterruptibly));
        }
        for (int crash = 0; crash < 3; crash++) {
            int goal = committed.size() + 5;
            allowance.release(30);
            eventually(true, () -> committed.size() >= goal);
            broker.crashAndRestart();
        }
        allowance.release(10 * MESSAGES);
        for (Future<Object> worker : workers) {
            resultOf(worker);
        }
        assertInOrderAndOnce(output, groups);
    }

    @Test
    void aThrowingListenerKeepsItsConnectionInALongTurn() throws Exception {
        Queue input = queue("order=strict", "turn=5");
        put(input, numbers(6));
        factory.setPrefetch(10);
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        session(Session.AUTO_ACKNOWLEDGE).createConsumer(input).setMessageListener(message -> {
            boolean isAgain = Unchecked.get(message::getJMSRedelivered);
            seen.add(text(message) + (isAgain ? " again" : ""));
            if (text(message).equals("1") && !isAgain) {
                throw new ArithmeticException();
            }
        });
        for (String expected : List.of("0", "1", "1 again", "2", "3", "4", "5")) {
            assertEquals(expected, next(seen));
        }
    }

    @Test
    void aHolderThatIsTooSlowLosesItsUnitAndGoesOn() throws Exception {
        Queue input = queue("order=strict", "hold_timeout=200ms");
        put(input, numbers(2));
        BatonConnection connection = (BatonConnection) connection();
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        Line first = connection.provider().reconnector().line();
        MessageConsumer slow = session.createConsumer(input);
        long staleFence = next(slow).getLongProperty("BATON_FENCE");
        try (MessageConsumer other = session(Session.AUTO_ACKNOWLEDGE).createConsumer(input)) {
            Message again = next(other);
            assertEquals("0", text(again));
            assertTrue(again.getLongProperty("BATON_FENCE") > staleFence);
        }
        eventually(true, first::isLost);
        Exception failure = refused(TransactionRolledBackException.class, 2003, session::commit);
        assertTrue(failure.getMessage().contains("65538 HOLD_TIMEOUT"), failure::toString);
        assertEquals(2009, Baton.reasonCode(failure.getCause()));
        assertEquals(65538, Baton.reasonCode(failure.getCause().getCause()));
        assertEquals("1", text(next(slow)));
    }

    private Queue filled(int groups, String order) throws Exception {
        Queue queue = queue(order);
        Session session = session(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        for (int number = 0; number < MESSAGES; number++) {
            Message message = session.createTextMessage(String.valueOf(number));
            message.setStringProperty("JMSXGroupID", "group " + number % groups);
            producer.send(message);
        }
        session.commit();
        return queue;
    }

    private Future<Object> work(Queue input, Queue output, Runnable beforePut) throws Exception {
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(input);
        MessageProducer producer = session.createProducer(output);
        return inBackground(() -> {
            while (committed.size() < MESSAGES) {
                try {
                    Message message = consumer.receive(100);
                    if (message != null) {
                        handled.computeIfAbsent(message.getStringProperty("JMSXGroupID"),
                                group -> new CopyOnWriteArrayList<>())
                                .add(Integer.valueOf(text(message)));
                        beforePut.run();
                        producer.send(session.createTextMessage(text(message)));
                        session.commit();
                        committed.add(text(message));
                    }
                } catch (TransactionRolledBackException backedOut) {
                    session.rollback();
                }
            }
            return null;
        });
    }

    private void assertInOrderAndOnce(Queue output, int groups) throws Exception {
        List<Integer> all = IntStream.range(0, MESSAGES).boxed().toList();
        assertEquals(all, committed.stream().map(Integer::valueOf).sorted().toList());
        List<Integer> stored = drain(output).stream().map(Integer::valueOf).toList();
        for (int group = 0; group < groups; group++) {
            int remainder = group;
            List<Integer> expected = all.stream().filter(n -> n % groups == remainder).toList();
            assertEquals(expected, stored.stream().filter(n -> n % groups == remainder).toList());
            // A handler may see a message again after a backout, but never one too early.
            assertEquals(expected, handled.get("group " + group).stream().distinct().toList());
        }
    }
}
