package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/**
 * One of several workers that take turns on a queue, so that its messages are handled strictly in
 * order. In each unit of work it gets the token and a message, calls its handler, puts the token
 * back and commits. It has a connection of its own, and obeys {@code baton token send}.
 */
public final class TokenWorker {
    private final BatonConnectionFactory factory;
    private final String tokenQueue;
    private final String queue;
    private final TokenControl control = new TokenControl();
    private final AtomicBoolean hasRun = new AtomicBoolean();
    private Consumer<String> wordListener = word -> { };
    private IntFunction<Duration> failurePause =
            failures -> Duration.ofMillis(Math.min(50L * (failures - 1), 1_000));

    /** What an application does with each message. */
    @FunctionalInterface
    public interface Handler {
        /**
         * Handles a message. Returning commits the unit of work.
         *
         * @param work the message and its unit of work
         * @throws Exception to back the unit out, which counts towards the backout threshold
         */
        void handle(Work work) throws Exception;
    }

    /** One message, and the unit of work that holds it and the token. */
    public static final class Work {
        private final Message message;
        private final Session session;
        private String tokenData;

        Work(Message message, Session session, String tokenData) {
            this.message = message;
            this.session = session;
            this.tokenData = tokenData;
        }

        /** {@return the application's message} */
        public Message message() {
            return message;
        }

        /**
         * The session for sends and receives that are to commit with the message. It is the same
         * for every message. Do not commit, roll back or close it.
         *
         * @return the worker's transacted session
         */
        public Session session() {
            return session;
        }

        /** {@return the application's data that the token carries} */
        public String tokenData() {
            return tokenData;
        }

        /**
         * Changes what the token carries to its next holder, if the unit commits.
         *
         * @param data any text
         */
        public void setTokenData(String data) {
            tokenData = Objects.requireNonNull(data, "data");
        }
    }

    /**
     * Describes a worker. Nothing happens until {@link #run}.
     *
     * @param factory makes its connection
     * @param tokenQueue the name of a queue set up by {@code baton token init}
     * @param queue the name of the queue whose messages it handles
     */
    public TokenWorker(BatonConnectionFactory factory, String tokenQueue, String queue) {
        this.factory = Objects.requireNonNull(factory, "factory");
        this.tokenQueue = Objects.requireNonNull(tokenQueue, "tokenQueue");
        this.queue = Objects.requireNonNull(queue, "queue");
        if (tokenQueue.equals(queue)) {
            throw new IllegalArgumentException(Reason.OPTIONS_ERROR.describe(
                    queue + " cannot hold both tokens and messages. Name two queues."));
        }
    }

    /**
     * Listens for operators' words other than {@code pause}, {@code resume} and {@code stop}.
     *
     * @param listener called on the worker's thread, between messages
     * @return this worker
     */
    public TokenWorker onWord(Consumer<String> listener) {
        wordListener = Objects.requireNonNull(listener, "listener");
        return this;
    }

    /**
     * Sets the pause after a backout, during which other workers go on. By default there is none
     * after the first, and then 50 ms more each time, up to a second.
     *
     * @param pause given the number of backouts since the last commit, starting at 1
     * @return this worker
     */
    public TokenWorker pauseAfterFailure(IntFunction<Duration> pause) {
        failurePause = Objects.requireNonNull(pause, "pause");
        return this;
    }

    /**
     * Works on the calling thread until {@link #stop}, an interrupt or an operator's {@code stop}.
     * It goes on through restarts of the broker. A worker can run once.
     *
     * @param handler called for each message
     * @return how many messages it committed
     * @throws JMSException for what waiting cannot mend, such as a missing or inhibited queue
     */
    public long run(Handler handler) throws JMSException {
        Objects.requireNonNull(handler, "handler");
        if (hasRun.getAndSet(true)) {
            throw new IllegalStateException("this worker has already run; make another");
        }
        // A prefetched token or message would be out of the other workers' reach.
        try (BatonConnection connection = factory.connectWithoutPrefetch()) {
            TokenShift shift = new TokenShift(connection, tokenQueue, queue, control, failurePause);
            control.listen(connection, tokenQueue, shift.bell(), wordListener);
            connection.start();
            shift.work(handler);
            control.close();
        }
        return control.committed();
    }

    /** Has {@link #run} return, after any message in hand. Any thread may call it. */
    public void stop() {
        control.stop();
    }
}
