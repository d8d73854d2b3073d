package baton.jms;

import baton.jms.internal.Printable;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.BiConsumer;
import org.apache.qpid.jms.message.JmsInboundMessageDispatch;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.meta.JmsAbstractResourceId;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.apache.qpid.jms.meta.JmsConsumerId;
import org.apache.qpid.jms.meta.JmsResource;
import org.apache.qpid.jms.meta.JmsResourceId;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.DefaultProviderListener;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.amqp.AmqpAbstractResource;
import org.apache.qpid.jms.provider.amqp.AmqpConsumer;
import org.apache.qpid.jms.provider.amqp.AmqpProducer;
import org.apache.qpid.jms.provider.amqp.AmqpProvider;
import org.apache.qpid.jms.provider.amqp.AmqpProviderFactory;
import org.apache.qpid.jms.provider.exceptions.ProviderExceptionSupport;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.engine.Connection;
import org.apache.qpid.proton.engine.Delivery;

/**
 * One network connection to the broker. A JMS connection lives through many.
 *
 * <p>Actions run on the line's own thread, in the order they were submitted, and only they may
 * touch its links. Every result is completed: if the line is lost, with a {@link
 * ProviderIOException}.
 */
final class Line extends DefaultProviderListener {
    private static final Symbol SEQUENCES = Symbol.valueOf("BATON-SEQUENCES");
    private static final Symbol SEND_CHECK = Symbol.valueOf("baton-npsend-check");
    private static final Symbol MANAGER_ID = Symbol.valueOf("baton-manager-id");
    private static final Symbol RETENTION_MILLIS = Symbol.valueOf("baton-outcome-retention");

    interface Action {
        void run(AsyncResult result) throws ProviderException;
    }

    /** Hears what happens on a line, on the line's thread. */
    interface Listener {
        void onOpened(Line line);

        void onMessage(JmsInboundMessageDispatch delivery);

        void onClosed(JmsResource resource, ProviderException cause);

        void onTrouble(ProviderException cause);
    }

    private final AmqpProvider amqp;
    private final Settings settings;
    private final Listener listener;
    private final Result end = new Result();
    private final Set<AsyncResult> pending = new LinkedHashSet<>();
    private volatile ProviderException loss;
    private volatile boolean isOpened;
    private volatile boolean hasSequences;
    /** All that the broker chooses a user by. */
    private volatile List<Object> login;
    private volatile SendCheck sendCheck;
    private volatile Map<Symbol, Object> properties;

    private Line(AmqpProvider amqp, Settings settings, Listener listener) {
        this.amqp = amqp;
        this.settings = settings;
        this.listener = listener;
    }

    /** Connects and authenticates. The AMQP open comes later, once the client id is known. */
    static Line dial(URI address, JmsConnectionInfo info, Settings settings, Listener listener)
            throws ProviderException {
        List<String[]> mechanisms = settings.security().mechanisms(address, info);
        for (int attempt = 1;; attempt++) {
            try {
                return dial(address, info, settings, mechanisms.get(0), listener);
            } catch (ProviderException failure) {
                if (mechanisms.size() > 1 && Refusal.isForWantOfMechanism(failure)) {
                    return dial(address, info, settings, mechanisms.get(1), listener);
                } else if (!TlsFailures.isWorthRepeating(address, failure, attempt)) {
                    throw TlsFailures.withHint(address, failure);
                }
            }
        }
    }

    private static Line dial(URI address, JmsConnectionInfo info, Settings settings,
            String[] mechanisms, Listener listener) throws ProviderException {
        AmqpProvider amqp = null;
        try {
            AmqpProviderFactory factory = new AmqpProviderFactory();
            factory.setProviderScheme(address.getScheme());
            factory.setTransportScheme(BrokerUrl.isTls(address) ? "ssl" : "tcp");
            amqp = factory.createProvider(address);
            Line line = new Line(amqp, settings, listener);
            amqp.setIdleTimeout(settings.idleTimeoutMillis());
            amqp.setSaslMechanisms(mechanisms);
            amqp.setVhost(settings.security().channel());
            amqp.setProviderListener(line);
            amqp.connect(info);
            line.login = Arrays.asList(info.getUsername(), info.getPassword(),
                    amqp.getTransport().getLocalPrincipal(), amqp.getVhost());
            return line;
        } catch (Exception failure) {
            if (amqp != null) {
                amqp.close();
            }
            throw ProviderExceptionSupport.createOrPassthroughFatal(failure);
        }
    }

    AmqpProvider amqp() {
        return amqp;
    }

    URI address() {
        return amqp.getRemoteURI();
    }

    boolean isOpened() {
        return isOpened;
    }

    /** Whether the broker remembers numbered puts and units of work. */
    boolean hasSequences() {
        return hasSequences;
    }

    /** Whether both lead to one queue manager. A URL may list several, even of one name. */
    boolean hasSameManager(Line other) {
        return Objects.equals(properties.get(MANAGER_ID), other.properties.get(MANAGER_ID));
    }

    /** Whether the broker is sure to take both for one user. */
    boolean hasSameLogin(Line other) {
        return login.equals(other.login);
    }

    /** Whether a number that was sent at that time is sure not to have been forgotten. */
    boolean remembers(Moment sentAt) {
        return properties.get(RETENTION_MILLIS) instanceof Number retention
                && Long.compareUnsigned(sentAt.ageMillis(), retention.longValue()) < 0;
    }

    SendCheck sendCheck() {
        return sendCheck;
    }

    boolean isLost() {
        return loss != null;
    }

    /** Why the line was lost, or null if it has not been. */
    ProviderException loss() {
        return loss;
    }

    /** Waits until the line is lost or closed and its results have failed, and returns why. */
    ProviderException awaitLoss() {
        end.awaitCompletion();
        return loss;
    }

    void close() {
        lose(new ProviderIOException("the connection is closed"));
        amqp.close();
    }

    /** Ends a line that was never used. Closing would open it first, and claim the client id. */
    void hangUp() {
        try {
            amqp.getTransport().close();
        } catch (IOException failure) {
            lose(ProviderExceptionSupport.createOrPassthroughFatal(failure));
        }
    }

    void call(Action action) throws ProviderException {
        Result result = new Result();
        submit(action, result);
        result.await();
    }

    void submit(Action action, AsyncResult result) {
        synchronized (pending) {
            if (loss == null) {
                pending.add(result);
                try {
                    amqp.scheduleExecuteAndPump(() -> run(action, result));
                    return;
                } catch (RejectedExecutionException threadHasEnded) {
                    pending.remove(result);
                }
            }
        }
        result.onFailure(loss != null ? loss : new ProviderIOException("the connection has ended"));
    }

    private void run(Action action, AsyncResult result) {
        Result tracked = Result.of(() -> {
            if (claim(result)) {
                result.onSuccess();
            }
        }, cause -> {
            if (cause instanceof ProviderIOException) {
                lose(cause);
            } else if (claim(result)) {
                result.onFailure(cause);
            }
        });
        try {
            if (loss == null) {
                action.run(tracked);
            }
        } catch (ProviderException | RuntimeException failure) {
            tracked.onFailure(ProviderExceptionSupport.createNonFatalOrPassthrough(failure));
        }
    }

    private boolean claim(AsyncResult result) {
        synchronized (pending) {
            return pending.remove(result);
        }
    }

    private void lose(ProviderException cause) {
        List<AsyncResult> unanswered;
        synchronized (pending) {
            if (loss != null) {
                return;
            }
            loss = cause instanceof ProviderIOException
                    ? cause : new ProviderIOException(cause.getMessage(), cause);
            unanswered = new ArrayList<>(pending);
            pending.clear();
        }
        unanswered.forEach(result -> result.onFailure(loss));
        end.onSuccess();
    }

    /** For actions: the session or link with this id, or null unless it is open on this line. */
    AmqpAbstractResource<?, ?> find(JmsResourceId id) {
        return ((JmsAbstractResourceId) id).getProviderHint()
                        instanceof AmqpAbstractResource<?, ?> resource
                && resource.getParent().getProvider() == amqp
                && !resource.isClosed() ? resource : null;
    }

    /** For actions: acts on a consumer's link, or succeeds at once unless it is open here. */
    void onLink(JmsConsumerId id, BiConsumer<AmqpConsumer, AsyncResult> action,
            AsyncResult result) {
        if (find(id) instanceof AmqpConsumer link) {
            action.accept(link, result);
        } else {
            result.onSuccess();
        }
    }

    /** For actions: answers a delivery, unless it has been answered or has gone with its link. */
    boolean answer(JmsInboundMessageDispatch delivery, ACK_TYPE answer) {
        AmqpConsumer consumer = (AmqpConsumer) find(delivery.getConsumerId());
        Delivery transfer = (Delivery) delivery.getProviderHint();
        if (consumer == null || transfer.getLink() != consumer.getEndpoint()
                || transfer.isSettled()) {
            return false;
        }
        consumer.acknowledge(delivery, answer);
        return true;
    }

    /** For actions: sends a message once there is credit. The result is the broker's outcome. */
    void transfer(JmsOutboundMessageDispatch envelope, ByteBuf payload, boolean presettled,
            Runnable whenWritten, AsyncResult result) throws ProviderException {
        if (!(find(envelope.getProducerId()) instanceof AmqpProducer producer)) {
            throw Reason.HOBJ_ERROR.because("the producer is closed");
        }
        Transfer transfer = new Transfer(result);
        transfer.setProducerId(envelope.getProducerId());
        transfer.setDestination(envelope.getDestination());
        transfer.setMessage(envelope.getMessage());
        transfer.setPayload(payload);
        transfer.setPresettle(presettled);
        transfer.setSendAsync(true);
        transfer.setCompletionRequired(true);
        producer.send(transfer, Result.of(whenWritten, result::onFailure));
    }

    @Override
    public void onConnectionEstablished(URI address) {
        Connection connection = amqp.getProtonConnection();
        if (!settings.accepts(connection.getRemoteContainer())) {
            lose(Reason.Q_MGR_NAME_ERROR.because("the queue manager at " + address() + " is "
                    + Printable.of(String.valueOf(connection.getRemoteContainer())) + ", not "
                    + settings.queueManager() + ". Put * before the name to accept any."));
            return;
        }
        Symbol[] offered = connection.getRemoteOfferedCapabilities();
        properties = Objects.requireNonNullElse(connection.getRemoteProperties(), Map.of());
        hasSequences = offered != null && Arrays.asList(offered).contains(SEQUENCES);
        SendCheck check = SendCheck.named(properties.get(SEND_CHECK));
        sendCheck = check == null ? SendCheck.NEVER : check;
        isOpened = true;
        listener.onOpened(this);
    }

    @Override
    public void onInboundMessage(JmsInboundMessageDispatch delivery) {
        if (loss == null) {
            listener.onMessage(delivery);
        }
    }

    @Override
    public void onCompletedMessageSend(JmsOutboundMessageDispatch envelope) {
        ((Transfer) envelope).outcome.onSuccess();
    }

    @Override
    public void onFailedMessageSend(JmsOutboundMessageDispatch envelope, ProviderException cause) {
        ((Transfer) envelope).outcome.onFailure(cause);
    }

    @Override
    public void onResourceClosed(JmsResource resource, ProviderException cause) {
        if (cause instanceof ProviderIOException) {
            lose(cause);
        } else if (loss == null) {
            listener.onClosed(resource, cause);
        }
    }

    @Override
    public void onProviderException(ProviderException cause) {
        listener.onTrouble(cause);
    }

    @Override
    public void onConnectionFailure(ProviderException cause) {
        lose(cause);
    }

    /** One attempt at a send. Qpid JMS reports its outcome to the line, which passes it on. */
    private static final class Transfer extends JmsOutboundMessageDispatch {
        private final AsyncResult outcome;

        Transfer(AsyncResult outcome) {
            this.outcome = outcome;
        }

        /** The key of a send in flight, which a message's own id need not be unique enough for. */
        @Override
        public Object getMessageId() {
            return outcome;
        }
    }
}
