package baton.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.qpid.jms.JmsAcknowledgeCallback;
import org.apache.qpid.jms.JmsConsumer;

/** The simplified API. Qpid's context would refuse EMS's modes. */
class BatonContext implements JMSContext {
    private final BatonConnection connection;
    /** How many contexts have the connection. The last one closes it. */
    private final AtomicInteger sharers;
    private final int mode;
    private volatile boolean autoStart = true;
    private volatile boolean isClosed;
    /** Made on first use, so that the client id can still be set. */
    private BatonSession session;
    private BatonProducer producer;

    BatonContext(BatonConnection connection, int mode) {
        this(connection, new AtomicInteger(), mode);
    }

    private BatonContext(BatonConnection connection, AtomicInteger sharers, int mode) {
        this.connection = connection;
        this.sharers = sharers;
        this.mode = mode;
        sharers.incrementAndGet();
    }

    @Override
    public synchronized JMSContext createContext(int sessionMode) {
        return Unchecked.get(() -> {
            BatonSession.checkMode(sessionMode);
            return new BatonContext(connection(), sharers, sessionMode);
        });
    }

    @Override
    public void close() {
        Unchecked.run(() -> {
            // This waits for listeners, which may be using the context, so it holds no lock.
            BatonSession made = sessionIfMade();
            if (made != null && sharers.get() == 1) {
                connection.provider().reconnector().whileClosing(made::close);
            } else if (made != null) {
                made.close();
            }
            if (markClosed() && sharers.decrementAndGet() == 0) {
                connection.close();
            }
        });
    }

    private synchronized BatonSession sessionIfMade() {
        return session;
    }

    private synchronized boolean markClosed() {
        boolean wasOpen = !isClosed;
        isClosed = true;
        return wasOpen;
    }

    private BatonConnection connection() throws JMSException {
        if (isClosed) {
            throw new IllegalStateException("the JMSContext is closed");
        }
        return connection;
    }

    synchronized BatonSession session() throws JMSException {
        if (session == null) {
            session = createSession(connection());
        }
        return session;
    }

    BatonSession createSession(BatonConnection on) throws JMSException {
        return on.createSession(mode);
    }

    private <T> T started(Unchecked.Call<T> make) {
        return Unchecked.get(() -> {
            T made = make.get();
            if (autoStart) {
                connection.start();
            }
            return made;
        });
    }

    private JMSConsumer consumer(Unchecked.Call<BatonConsumer> make) {
        return started(() -> new JmsConsumer(session(), make.get()));
    }

    @Override
    public synchronized JMSProducer createProducer() {
        return Unchecked.get(() -> {
            connection();
            if (producer == null) {
                producer = session().createProducer(null);
            }
            return new ContextProducer(session, producer);
        });
    }

    @Override
    public void acknowledge() {
        Unchecked.run(() -> {
            int actual = session().getAcknowledgeMode();
            if (actual == CLIENT_ACKNOWLEDGE || actual == Baton.EXPLICIT_CLIENT_ACKNOWLEDGE
                    || actual == Baton.EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE) {
                new JmsAcknowledgeCallback(session()).acknowledge();
            }
        });
    }

    @Override
    public int getSessionMode() {
        return mode;
    }

    @Override
    public boolean getTransacted() {
        return mode == SESSION_TRANSACTED;
    }

    @Override
    public boolean getAutoStart() {
        return autoStart;
    }

    @Override
    public void setAutoStart(boolean autoStart) {
        this.autoStart = autoStart;
    }

    @Override
    public void start() {
        Unchecked.run(() -> connection().start());
    }

    @Override
    public void stop() {
        Unchecked.run(() -> connection().stop());
    }

    @Override
    public String getClientID() {
        return Unchecked.get(() -> connection().getClientID());
    }

    @Override
    public void setClientID(String id) {
        Unchecked.run(() -> connection().setClientID(id));
    }

    @Override
    public ConnectionMetaData getMetaData() {
        return Unchecked.get(() -> connection().getMetaData());
    }

    @Override
    public ExceptionListener getExceptionListener() {
        return Unchecked.get(() -> connection().getExceptionListener());
    }

    @Override
    public void setExceptionListener(ExceptionListener listener) {
        Unchecked.run(() -> connection().setExceptionListener(listener));
    }

    @Override
    public void commit() {
        Unchecked.run(() -> session().commit());
    }

    @Override
    public void rollback() {
        Unchecked.run(() -> session().rollback());
    }

    @Override
    public void recover() {
        Unchecked.run(() -> session().recover());
    }

    @Override
    public void unsubscribe(String name) {
        Unchecked.run(() -> session().unsubscribe(name));
    }

    @Override
    public Message createMessage() {
        return Unchecked.get(() -> session().createMessage());
    }

    @Override
    public BytesMessage createBytesMessage() {
        return Unchecked.get(() -> session().createBytesMessage());
    }

    @Override
    public MapMessage createMapMessage() {
        return Unchecked.get(() -> session().createMapMessage());
    }

    @Override
    public ObjectMessage createObjectMessage() {
        return Unchecked.get(() -> session().createObjectMessage());
    }

    @Override
    public ObjectMessage createObjectMessage(Serializable object) {
        return Unchecked.get(() -> session().createObjectMessage(object));
    }

    @Override
    public StreamMessage createStreamMessage() {
        return Unchecked.get(() -> session().createStreamMessage());
    }

    @Override
    public TextMessage createTextMessage() {
        return Unchecked.get(() -> session().createTextMessage());
    }

    @Override
    public TextMessage createTextMessage(String text) {
        return Unchecked.get(() -> session().createTextMessage(text));
    }

    @Override
    public Queue createQueue(String name) {
        return Unchecked.get(() -> session().createQueue(name));
    }

    @Override
    public Topic createTopic(String name) {
        return Unchecked.get(() -> session().createTopic(name));
    }

    @Override
    public TemporaryQueue createTemporaryQueue() {
        return Unchecked.get(() -> session().createTemporaryQueue());
    }

    @Override
    public TemporaryTopic createTemporaryTopic() {
        return Unchecked.get(() -> session().createTemporaryTopic());
    }

    @Override
    public QueueBrowser createBrowser(Queue queue) {
        return started(() -> session().createBrowser(queue));
    }

    @Override
    public QueueBrowser createBrowser(Queue queue, String selector) {
        return started(() -> session().createBrowser(queue, selector));
    }

    @Override
    public JMSConsumer createConsumer(Destination source) {
        return consumer(() -> session().createConsumer(source));
    }

    @Override
    public JMSConsumer createConsumer(Destination source, String selector) {
        return consumer(() -> session().createConsumer(source, selector));
    }

    @Override
    public JMSConsumer createConsumer(Destination source, String selector, boolean noLocal) {
        return consumer(() -> session().createConsumer(source, selector, noLocal));
    }

    @Override
    public JMSConsumer createDurableConsumer(Topic topic, String name) {
        return consumer(() -> session().createDurableConsumer(topic, name));
    }

    @Override
    public JMSConsumer createDurableConsumer(
            Topic topic, String name, String selector, boolean noLocal) {
        return consumer(() -> session().createDurableConsumer(topic, name, selector, noLocal));
    }

    @Override
    public JMSConsumer createSharedConsumer(Topic topic, String name) {
        return consumer(() -> session().createSharedConsumer(topic, name));
    }

    @Override
    public JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
        return consumer(() -> session().createSharedConsumer(topic, name, selector));
    }

    @Override
    public JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
        return consumer(() -> session().createSharedDurableConsumer(topic, name));
    }

    @Override
    public JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
        return consumer(() -> session().createSharedDurableConsumer(topic, name, selector));
    }
}
