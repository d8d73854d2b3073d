package baton.jms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a worker has been told. It answers operators on a thread of its own, however busy it is. */
final class TokenControl {
    private static final Logger LOG = LoggerFactory.getLogger(TokenControl.class);
    private static final String VITALS = "{\"uptime_ms\": %d, \"messages\": %d, \"paused\": %b}";

    private final Queue<String> words = new ConcurrentLinkedQueue<>();
    private final AtomicLong committed = new AtomicLong();
    private volatile Bell bell = new Bell();
    private volatile boolean isPaused;
    private volatile boolean isStopped;
    private Consumer<String> wordListener;
    private BatonSession session;
    private MessageProducer replies;
    private long startedNanos;

    /** Rings the worker's bell for each word, from now on and over every reconnection. */
    void listen(BatonConnection connection, String tokenQueue, Bell workers,
            Consumer<String> listener) throws JMSException {
        bell = workers;
        wordListener = listener;
        startedNanos = System.nanoTime();
        session = connection.createSession(Baton.NO_ACKNOWLEDGE);
        replies = session.createProducer(null);
        replies.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        session.createConsumer(new ControlQueue(tokenQueue)).setMessageListener(this::hear);
    }

    /** Waits until the word that ended the worker has been answered. */
    void close() throws JMSException {
        session.connection().provider().reconnector().whileClosing(session::close);
    }

    private void hear(Message request) {
        try {
            // The word takes effect first, so that a worker that has answered starts no more.
            String word = Tokens.textOf(request);
            switch (word) {
                case "" -> LOG.debug("Pinged");
                case "pause" -> isPaused = true;
                case "resume" -> isPaused = false;
                case "stop" -> isStopped = true;
                default -> words.add(word);
            }
            try {
                answer(request);
            } finally {
                bell.ring();
            }
        } catch (JMSException failure) {
            LOG.debug("Could not answer an operator, who has probably gone", failure);
        }
    }

    private void answer(Message request) throws JMSException {
        if (request.getJMSReplyTo() != null) {
            long uptime = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startedNanos);
            Message reply = session.createTextMessage(
                    String.format(Locale.ROOT, VITALS, uptime, committed(), isPaused));
            reply.setJMSCorrelationID(request.getJMSMessageID());
            replies.send(request.getJMSReplyTo(), reply);
        }
    }

    /** For the worker's thread: passes words on, and says whether to pause or end. */
    boolean callsAway() {
        for (String word = words.poll(); word != null; word = words.poll()) {
            wordListener.accept(word);
        }
        return isPaused || isStopped();
    }

    boolean isStopped() {
        return isStopped || Thread.currentThread().isInterrupted();
    }

    void stop() {
        isStopped = true;
        bell.ring();
    }

    void countCommit() {
        committed.incrementAndGet();
    }

    long committed() {
        return committed.get();
    }
}
