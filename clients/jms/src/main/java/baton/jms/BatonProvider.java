package baton.jms;

import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.qpid.jms.JmsTemporaryDestination;
import org.apache.qpid.jms.message.JmsInboundMessageDispatch;
import org.apache.qpid.jms.message.JmsMessageFactory;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.apache.qpid.jms.meta.JmsConsumerId;
import org.apache.qpid.jms.meta.JmsConsumerInfo;
import org.apache.qpid.jms.meta.JmsProducerInfo;
import org.apache.qpid.jms.meta.JmsResource;
import org.apache.qpid.jms.meta.JmsResource.ResourceState;
import org.apache.qpid.jms.meta.JmsSessionId;
import org.apache.qpid.jms.meta.JmsTransactionInfo;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.Provider;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.ProviderFuture;
import org.apache.qpid.jms.provider.ProviderFutureFactory;
import org.apache.qpid.jms.provider.ProviderListener;
import org.apache.qpid.jms.provider.ProviderSynchronization;
import org.apache.qpid.jms.provider.amqp.AmqpConsumer;
import org.apache.qpid.jms.provider.amqp.AmqpSession;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.apache.qpid.jms.provider.exceptions.ProviderUnsupportedOperationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What Qpid's JMS layer takes for its wire layer. It decides what each request means when the line
 * is lost: some wait for the next line, and some have nothing left to do.
 */
final class BatonProvider implements Provider, Reconnector.Owner {
    private static final Logger LOG = LoggerFactory.getLogger(BatonProvider.class);
    private static final ProviderFutureFactory FUTURES =
            ProviderFutureFactory.create(new HashMap<>());

    private final Reconnector reconnector;
    private final Puts puts;
    private final Restorer restorer;
    private ProviderListener connection;
    private volatile Line lastOpened;
    private volatile Messages messages;

    BatonProvider(Settings settings) {
        reconnector = new Reconnector(settings, this);
        puts = new Puts(reconnector, settings.sendCheck());
        restorer = new Restorer(this);
    }

    Reconnector reconnector() {
        return reconnector;
    }

    /** The line in use or else the last one, once the connection has been opened. */
    Line lastOpened() {
        return lastOpened;
    }

    Puts puts() {
        return puts;
    }

    @Override
    public void connect(JmsConnectionInfo info) throws ProviderException {
        reconnector.connect(info);
    }

    @Override
    public void close() {
        reconnector.close();
    }

    @Override
    public void create(JmsResource resource, AsyncResult request) {
        reconnector.submit((line, result) -> open(line, resource, result), request);
    }

    static void open(Line line, JmsResource resource, AsyncResult result)
            throws ProviderException {
        JmsSessionId parent = resource instanceof JmsConsumerInfo consumer ? consumer.getParentId()
                : resource instanceof JmsProducerInfo producer ? producer.getParentId() : null;
        if (parent != null && line.find(parent) == null) {
            throw Reason.HOBJ_ERROR.because("the session is closed");
        } else if (resource instanceof JmsConsumerInfo consumer
                && consumer.getDestination() instanceof ControlQueue control) {
            control.open((AmqpSession) line.find(parent), consumer, result);
        } else {
            line.amqp().create(resource, result);
        }
    }

    @Override
    public void destroy(JmsResource resource, AsyncResult request) {
        Reconnector.Errand destruction = (line, result) -> {
            boolean isOnLine = resource instanceof JmsConnectionInfo
                    || resource instanceof JmsTemporaryDestination
                    || line.find(resource.getId()) != null;
            if (isOnLine) {
                line.amqp().destroy(resource, result);
            } else {
                result.onSuccess();
            }
        };
        ifConnected(destruction, request, () -> {
            // A line that is being restored may have opened it just before it was marked closed.
            resource.setState(ResourceState.CLOSED);
            reconnector.submit(destruction, new Result());
        });
    }

    @Override
    public void start(JmsResource resource, AsyncResult request) {
        JmsConsumerInfo info = (JmsConsumerInfo) resource;
        if (info.getDispatcher() instanceof BatonConsumer consumer) {
            consumer.renewCredit();
            request.onSuccess();
        } else {
            ifConnected(onLink(info.getId(), AmqpConsumer::start), request);
        }
    }

    @Override
    public void stop(JmsResource resource, AsyncResult request) {
        JmsConsumerInfo info = (JmsConsumerInfo) resource;
        if (info.getDispatcher() instanceof BatonConsumer) {
            // Only a rollback asks, and UnitOfWork has these consumers hand back by themselves.
            request.onSuccess();
        } else {
            ifConnected(onLink(info.getId(), AmqpConsumer::stop), request);
        }
    }

    /** Only browsers ask. An empty answer ends their enumeration, so it must be the broker's. */
    @Override
    public void pull(JmsConsumerId id, long timeout, AsyncResult request) {
        reconnector.submit(onLink(id, (link, result) -> link.pull(timeout, result)), request);
    }

    @Override
    public void send(JmsOutboundMessageDispatch envelope, AsyncResult request) {
        puts.send(envelope, request, connection);
    }

    @Override
    public void acknowledge(JmsInboundMessageDispatch delivery, ACK_TYPE answer,
            AsyncResult request) {
        ifConnected((line, result) -> {
            line.answer(delivery, answer);
            result.onSuccess();
        }, request);
    }

    @Override
    public void acknowledge(JmsSessionId id, ACK_TYPE answer, AsyncResult request) {
        ifConnected((line, result) -> {
            if (line.find(id) instanceof AmqpSession session) {
                session.acknowledge(answer);
            }
            result.onSuccess();
        }, request);
    }

    /** Qpid JMS would redeliver locally, where no backout threshold can see it. */
    @Override
    public void recover(JmsSessionId id, AsyncResult request) {
        acknowledge(id, ACK_TYPE.MODIFIED_FAILED, request);
    }

    @Override
    public void unsubscribe(String name, AsyncResult request) {
        reconnector.submit((line, result) -> line.amqp().unsubscribe(name, result), request);
    }

    @Override
    public void commit(JmsTransactionInfo ending, JmsTransactionInfo next, AsyncResult request)
            throws ProviderException {
        throw new ProviderUnsupportedOperationException("a UnitOfWork commits on its own line");
    }

    @Override
    public void rollback(JmsTransactionInfo ending, JmsTransactionInfo next, AsyncResult request)
            throws ProviderException {
        throw new ProviderUnsupportedOperationException("a UnitOfWork rolls back on its own line");
    }

    private void ifConnected(Reconnector.Errand errand, AsyncResult request) {
        ifConnected(errand, request, () -> { });
    }

    /** For a request about something that goes with its line, and so succeeds without one. */
    private void ifConnected(Reconnector.Errand errand, AsyncResult request, Runnable otherwise) {
        Runnable withoutLine = () -> {
            otherwise.run();
            request.onSuccess();
        };
        Line line = reconnector.line();
        if (line == null) {
            withoutLine.run();
            return;
        }
        line.submit(result -> errand.run(line, result), Result.of(request::onSuccess, cause -> {
            if (cause instanceof ProviderIOException) {
                withoutLine.run();
            } else {
                request.onFailure(Refusal.coded(cause));
            }
        }));
    }

    private static Reconnector.Errand onLink(
            JmsConsumerId id, BiConsumer<AmqpConsumer, AsyncResult> action) {
        return (line, result) -> line.onLink(id, action, result);
    }

    @Override
    public void onOpened(Line line) {
        boolean isFirst = lastOpened == null;
        messages = new Messages(line.amqp().getMessageFactory());
        lastOpened = line;
        if (isFirst) {
            connection.onConnectionEstablished(getRemoteURI());
        }
    }

    @Override
    public void onMessage(JmsInboundMessageDispatch delivery) {
        AmqpConsumer link = (AmqpConsumer) delivery.getConsumerId().getProviderHint();
        delivery.setMessage(messages.received(delivery.getMessage(), link));
        connection.onInboundMessage(delivery);
    }

    @Override
    public void onClosed(JmsResource resource, ProviderException cause) {
        if (resource instanceof JmsConsumerInfo info && Reason.isStopping(cause)
                && info.getDispatcher() instanceof BatonConsumer consumer) {
            // A planned restart should disturb an application no more than a crash does.
            info.setState(ResourceState.OPEN);
            consumer.onTurnedAway(Refusal.coded(cause));
        } else {
            connection.onResourceClosed(resource, Refusal.coded(cause));
        }
    }

    @Override
    public void onTrouble(ProviderException cause) {
        connection.onProviderException(Refusal.coded(cause));
    }

    @Override
    public void onInterrupted(Line lost) {
        connection.onConnectionInterrupted(lost.address());
    }

    @Override
    public void restore(Line fresh) throws Exception {
        if (lastOpened != null) {
            restorer.restore(fresh);
        }
    }

    @Override
    public void onRestored(Line fresh) {
        try {
            if (fresh.isOpened()) {
                connection.onConnectionRecovered(this);
                connection.onConnectionRestored(getRemoteURI());
            }
        } catch (Exception failure) {
            LOG.warn("Could not restart the consumers, so reconnecting again", failure);
            fresh.close();
        }
    }

    @Override
    public void onFailed(ProviderException cause) {
        connection.onConnectionFailure(cause);
    }

    @Override
    public void start() {
    }

    @Override
    public URI getRemoteURI() {
        return lastOpened == null ? null : lastOpened.address();
    }

    @Override
    public List<URI> getAlternateURIs() {
        return List.of();
    }

    @Override
    public JmsMessageFactory getMessageFactory() {
        return messages;
    }

    @Override
    public ProviderFuture newProviderFuture() {
        return FUTURES.createFuture();
    }

    @Override
    public ProviderFuture newProviderFuture(ProviderSynchronization synchronization) {
        return FUTURES.createFuture(synchronization);
    }

    @Override
    public void setProviderListener(ProviderListener listener) {
        connection = listener;
    }

    @Override
    public ProviderListener getProviderListener() {
        return connection;
    }
}
