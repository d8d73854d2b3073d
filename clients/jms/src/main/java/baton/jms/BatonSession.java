package baton.jms;

import baton.jms.BatonConsumer.Subscription;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.qpid.jms.JmsDestination;
import org.apache.qpid.jms.JmsMessageProducer;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsSession;
import org.apache.qpid.jms.JmsTransactionContext;
import org.apache.qpid.jms.message.JmsMessageTransformation;
import org.apache.qpid.jms.meta.JmsConsumerId;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.meta.JmsSessionId;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;

/** A session with EMS's modes, which makes Baton's consumers, producers and units of work. */
class BatonSession extends JmsSession {
    private static final int QPID_NO_ACKNOWLEDGE = 100;
    private static final int QPID_INDIVIDUAL_ACKNOWLEDGE = 101;
    private static final Pattern IMPOSED_PERSISTENCE =
            Pattern.compile("queue://[^?]*\\?(?:.*&)?(?i:persistence)=([12])(?:&.*)?");

    private final int mode;
    private final Domain domain;
    private final UnitOfWork unit;
    private final Bell bell = new Bell();
    private final Set<BatonConsumer> consumers = ConcurrentHashMap.newKeySet();

    BatonSession(BatonConnection connection, int mode, Domain domain) throws JMSException {
        this(connection, mode, domain, UnitOfWork::new);
    }

    BatonSession(BatonConnection connection, int mode, Domain domain,
            BiFunction<BatonSession, Reconnector, UnitOfWork> units) throws JMSException {
        super(connection, connection.nextSessionId(), qpidMode(mode));
        this.mode = mode;
        this.domain = domain;
        unit = isTransacted() ? units.apply(this, connection.provider().reconnector()) : null;
        super.setTransactionContext(unit != null ? unit : new NoUnitOfWork());
    }

    static void checkMode(int mode) throws JMSException {
        qpidMode(mode);
    }

    private static int qpidMode(int mode) throws JMSException {
        return switch (mode) {
            case SESSION_TRANSACTED, AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE ->
                mode;
            case Baton.NO_ACKNOWLEDGE -> QPID_NO_ACKNOWLEDGE;
            case Baton.EXPLICIT_CLIENT_ACKNOWLEDGE, Baton.EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE ->
                QPID_INDIVIDUAL_ACKNOWLEDGE;
            default -> throw Reason.OPTIONS_ERROR
                    .because("the session mode must be 0 to 3 or 22 to 24, not " + mode)
                    .toJMSException();
        };
    }

    /** Qpid's constructor calls this, and would go on to begin a transaction of its own. */
    @Override
    public void setTransactionContext(JmsTransactionContext qpids) {
        super.setTransactionContext(new NoUnitOfWork());
    }

    @Override
    public int getAcknowledgeMode() throws JMSException {
        checkClosed();
        return mode;
    }

    @Override
    public void recover() throws JMSException {
        checkClosed();
        if (isTransacted()) {
            super.recover();
        } else {
            handingBack(super::recover);
        }
    }

    /** Does something that returns messages to their queues, with none prefetched behind them. */
    void handingBack(Unchecked.Step returning) throws JMSException {
        List<BatonConsumer> all = consumers();
        all.forEach(BatonConsumer::handBack);
        try {
            returning.run();
        } finally {
            all.forEach(BatonConsumer::resume);
        }
    }

    /** Qpid JMS would fail the asynchronous sends in flight, which are going to be sent again. */
    @Override
    protected void onConnectionInterrupted() {
    }

    @Override
    protected boolean shutdown(Throwable cause) throws JMSException {
        connection().disown(this);
        boolean hadListener = super.shutdown(cause);
        if (unit != null) {
            unit.onSessionClosed();
        }
        if (isIndividualAcknowledge()) {
            // Qpid JMS says what its application saw only for CLIENT_ACKNOWLEDGE. The broker would
            // take the rest for prefetched, and not flag them as redelivered.
            Result told = new Result();
            connection().provider().acknowledge(id(), ACK_TYPE.MODIFIED_FAILED, told);
            told.awaitCompletion();
        }
        return hadListener;
    }

    @Override
    protected void send(JmsMessageProducer producer, Destination destination, Message message,
            int deliveryMode, int priority, long timeToLive, boolean disableMessageId,
            boolean disableTimestamp, long deliveryDelay, CompletionListener listener)
            throws JMSException {
        int actualMode = deliveryMode;
        if (producer instanceof BatonProducer ours && ours.sendsReliably()) {
            actualMode = Baton.RELIABLE_DELIVERY;
        }
        // The broker imposes it too, but whether a send is confirmed and repeated is decided here.
        if (destination instanceof JmsQueue queue && queue.getAddress() != null) {
            Matcher imposed = IMPOSED_PERSISTENCE.matcher(queue.getAddress());
            actualMode = imposed.matches() ? Integer.parseInt(imposed.group(1)) : actualMode;
        }
        super.send(producer, destination, message, actualMode, priority, timeToLive,
                disableMessageId, disableTimestamp, deliveryDelay, listener);
    }

    @Override
    public BatonProducer createProducer(Destination destination) throws JMSException {
        checkClosed();
        return new BatonProducer(this, destination == null ? null : resolve(destination));
    }

    @Override
    public BatonProducer createSender(Queue queue) throws JMSException {
        domain.check(Domain.QUEUES);
        return createProducer(queue);
    }

    @Override
    public BatonProducer createPublisher(Topic topic) throws JMSException {
        domain.check(Domain.TOPICS);
        return createProducer(topic);
    }

    @Override
    public BatonConsumer createConsumer(Destination destination) throws JMSException {
        return createConsumer(destination, null, false);
    }

    @Override
    public BatonConsumer createConsumer(Destination destination, String selector)
            throws JMSException {
        return createConsumer(destination, selector, false);
    }

    @Override
    public BatonConsumer createConsumer(Destination destination, String selector, boolean noLocal)
            throws JMSException {
        return consume(destination, selector, noLocal, Subscription.NONE);
    }

    @Override
    public BatonConsumer createReceiver(Queue queue) throws JMSException {
        return createReceiver(queue, null);
    }

    @Override
    public BatonConsumer createReceiver(Queue queue, String selector) throws JMSException {
        domain.check(Domain.QUEUES);
        return createConsumer(queue, selector);
    }

    @Override
    public BatonConsumer createSubscriber(Topic topic) throws JMSException {
        return createSubscriber(topic, null, false);
    }

    @Override
    public BatonConsumer createSubscriber(Topic topic, String selector, boolean noLocal)
            throws JMSException {
        return subscribe(topic, selector, noLocal, Subscription.NONE);
    }

    @Override
    public BatonConsumer createDurableSubscriber(Topic topic, String name) throws JMSException {
        return createDurableSubscriber(topic, name, null, false);
    }

    @Override
    public BatonConsumer createDurableSubscriber(
            Topic topic, String name, String selector, boolean noLocal) throws JMSException {
        return subscribe(topic, selector, noLocal, new Subscription(name, true, false));
    }

    @Override
    public BatonConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
        return createDurableSubscriber(topic, name);
    }

    @Override
    public BatonConsumer createDurableConsumer(
            Topic topic, String name, String selector, boolean noLocal) throws JMSException {
        return createDurableSubscriber(topic, name, selector, noLocal);
    }

    @Override
    public BatonConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
        return createSharedConsumer(topic, name, null);
    }

    @Override
    public BatonConsumer createSharedConsumer(Topic topic, String name, String selector)
            throws JMSException {
        return subscribe(topic, selector, false, new Subscription(name, false, true));
    }

    @Override
    public BatonConsumer createSharedDurableConsumer(Topic topic, String name) throws JMSException {
        return createSharedDurableConsumer(topic, name, null);
    }

    @Override
    public BatonConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
            throws JMSException {
        return subscribe(topic, selector, false, new Subscription(name, true, true));
    }

    private BatonConsumer subscribe(Topic topic, String selector, boolean noLocal,
            Subscription subscription) throws JMSException {
        domain.check(Domain.TOPICS);
        checkClosed();
        checkDestination(topic);
        if (subscription.isDurable() && !subscription.isShared()) {
            checkClientIDWasSetExplicitly();
        }
        if (subscription.isDurable() && mode == Baton.NO_ACKNOWLEDGE) {
            throw Reason.OPTIONS_ERROR
                    .because("a durable subscription cannot be read with NO_ACKNOWLEDGE")
                    .toJMSException();
        }
        return consume(topic, selector, noLocal, subscription);
    }

    private BatonConsumer consume(Destination destination, String selector, boolean noLocal,
            Subscription subscription) throws JMSException {
        checkClosed();
        checkDestination(destination);
        // The broker checks the selector, and says where a mistake is.
        String filter = selector == null || selector.isBlank() ? null : selector;
        return BatonConsumer.open(this, resolve(destination), filter, noLocal, subscription);
    }

    private JmsDestination resolve(Destination destination) throws JMSException {
        domain.check(destination);
        return JmsMessageTransformation.transformDestination(getConnection(), destination);
    }

    @Override
    public QueueBrowser createBrowser(Queue queue) throws JMSException {
        return createBrowser(queue, null);
    }

    @Override
    public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
        domain.check(Domain.QUEUES);
        return super.createBrowser(queue, Identifiers.inSelector(selector));
    }

    @Override
    public Queue createQueue(String name) throws JMSException {
        domain.check(Domain.QUEUES);
        return super.createQueue(name);
    }

    @Override
    public TemporaryQueue createTemporaryQueue() throws JMSException {
        domain.check(Domain.QUEUES);
        return super.createTemporaryQueue();
    }

    @Override
    public Topic createTopic(String name) throws JMSException {
        domain.check(Domain.TOPICS);
        return super.createTopic(name);
    }

    @Override
    public TemporaryTopic createTemporaryTopic() throws JMSException {
        domain.check(Domain.TOPICS);
        return super.createTemporaryTopic();
    }

    @Override
    public void unsubscribe(String name) throws JMSException {
        domain.check(Domain.TOPICS);
        super.unsubscribe(name);
    }

    void adopt(BatonConsumer consumer) {
        consumers.add(consumer);
    }

    void disown(BatonConsumer consumer) {
        consumers.remove(consumer);
    }

    List<BatonConsumer> consumers() {
        return List.copyOf(consumers);
    }

    /** Null unless the session is transacted. */
    UnitOfWork unit() {
        return unit;
    }

    boolean hasWork() {
        return unit != null && unit.hasWork();
    }

    void checkUnitNotLost() throws JMSException {
        if (unit != null) {
            unit.checkNotLost();
        }
    }

    /** How many messages its consumers fetch ahead, or -1 to leave that to their destinations. */
    int prefetch() {
        return connection().settings().prefetch();
    }

    void checkTakesListener(MessageListener listener) throws JMSException {
    }

    /** Rung whenever a waiting receive should look again. */
    Bell bell() {
        return bell;
    }

    void startDelivery() throws JMSException {
        start();
    }

    boolean isRunning() {
        return isStarted();
    }

    BatonConnection connection() {
        return (BatonConnection) getConnection();
    }

    /** Null if there is none just now. */
    Line line() {
        return connection().provider().reconnector().line();
    }

    JmsSessionId id() {
        return getSessionId();
    }

    JmsConsumerId nextConsumerId() {
        return getNextConsumerId();
    }

    JmsProducerId nextProducerId() {
        return getNextProducerId();
    }
}
