package baton.jms;

import io.netty.buffer.ByteBuf;
import jakarta.jms.JMSException;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsDestination;
import org.apache.qpid.jms.JmsNoTxTransactionContext;
import org.apache.qpid.jms.message.JmsInboundMessageDispatch;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.meta.JmsTransactionInfo;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.ProviderSynchronization;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.apache.qpid.jms.provider.exceptions.ProviderTransactionRolledBackException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A transacted session's units of work, one after another.
 *
 * <p>A unit commits only on the line where it began, and only if nothing in it failed. Otherwise it
 * is doomed: its later sends are dropped, and its commit is a rollback.
 */
class UnitOfWork extends JmsNoTxTransactionContext {
    private static final Logger LOG = LoggerFactory.getLogger(UnitOfWork.class);

    /** Why a unit cannot commit, and the destination that refused it, if one did. */
    private record Doom(ProviderException cause, JmsDestination refusedBy) {
    }

    private final BatonSession session;
    private final Reconnector reconnector;
    private final UnitNames names;
    /** The broker's transaction and its line, which are null until one is needed. */
    private JmsTransactionInfo transaction;
    private Line line;
    private boolean hasWork;
    /** Each unit has its own, since a refusal may come after the unit has ended. */
    private AtomicReference<Doom> doom = new AtomicReference<>();
    private JmsDestination lastRefusedBy;

    UnitOfWork(BatonSession session, Reconnector reconnector) {
        this.session = session;
        this.reconnector = reconnector;
        names = new UnitNames(session);
    }

    @Override
    public boolean isInTransaction() {
        return true;
    }

    boolean hasWork() {
        return hasWork;
    }

    /** The destination whose refusal has just made a commit fail, or null. It says so once. */
    JmsDestination takeRefusedBy() {
        JmsDestination destination = lastRefusedBy;
        lastRefusedBy = null;
        return destination;
    }

    /**
     * Fails if the unit went with its line. A worker that has lost its token must not be given the
     * next message.
     */
    void checkNotLost() throws JMSException {
        if (isLost()) {
            throw backedOut(doom.get().cause());
        }
    }

    boolean isLost() {
        if (hasWork && line != null && line.isLost()) {
            doom.set(new Doom(connectionLost(line.loss()), null));
        }
        Doom known = doom.get();
        return known != null && Reason.CONNECTION_BROKEN.isOf(known.cause());
    }

    /** The loss has a code if the broker closed the connection, as it does for a hold timeout. */
    private static Refusal connectionLost(ProviderException loss) {
        return Reason.CONNECTION_BROKEN.because("the connection was lost", Refusal.coded(loss));
    }

    void onSessionClosed() {
        names.onSessionClosed();
    }

    @Override
    public void send(JmsConnection connection, JmsOutboundMessageDispatch envelope,
            ProviderSynchronization accepted) throws JMSException {
        ByteBuf payload = Payloads.of(envelope);
        Line on = isLost() || doom.get() != null ? null : awaitTransaction();
        hasWork = true;
        if (accepted != null) {
            accepted.onPendingSuccess();
        }
        AtomicReference<Doom> unit = doom;
        Result written = new Result();
        Result outcome = Result.of(() -> {
            if (envelope.isCompletionRequired()) {
                connection.onCompletedMessageSend(envelope);
            }
        }, cause -> {
            ProviderException failure = cause instanceof ProviderIOException
                    ? connectionLost(cause) : Refusal.coded(cause);
            unit.compareAndSet(null, new Doom(failure, envelope.getDestination()));
            written.onSuccess();
            if (envelope.isCompletionRequired()) {
                connection.onFailedMessageSend(envelope, failure);
            }
        });
        if (on == null) {
            outcome.onFailure(unit.get().cause());
        } else {
            boolean settled = Messages.isReliable(envelope.getMessage());
            on.submit(
                    result -> on.transfer(envelope, payload, settled, written::onSuccess, result),
                    outcome);
        }
        written.awaitCompletion();
        if (!envelope.isCompletionRequired()) {
            envelope.getMessage().onSendComplete();
        }
    }

    @Override
    public void acknowledge(JmsConnection connection, JmsInboundMessageDispatch delivery,
            ACK_TYPE answer) throws JMSException {
        if (delivery.getConsumerInfo().getDispatcher() instanceof BatonConsumer consumer) {
            consumer.onTaken(take(delivery));
        } else {
            super.acknowledge(connection, delivery, answer);
        }
    }

    /** Makes a delivery part of the unit, and says false if the broker has taken it back. */
    private boolean take(JmsInboundMessageDispatch delivery) throws JMSException {
        Line on = reconnector.line();
        if (on == null) {
            return false;
        }
        try {
            declareOn(on);
        } catch (ProviderIOException lost) {
            return false;
        } catch (ProviderException refused) {
            on.submit(result -> {
                on.answer(delivery, ACK_TYPE.RELEASED);
                result.onSuccess();
            }, new Result());
            throw Refusal.coded(refused).toJMSException();
        }
        try {
            on.call(result -> {
                if (!on.answer(delivery, ACK_TYPE.ACCEPTED)) {
                    throw Reason.HOBJ_ERROR.because("the message has gone with its link");
                }
                result.onSuccess();
            });
        } catch (ProviderException gone) {
            return false;
        }
        hasWork = true;
        return true;
    }

    private Line awaitTransaction() throws JMSException {
        while (true) {
            try {
                if (!hasWork) {
                    declareOn(reconnector.awaitLine());
                }
                return line;
            } catch (ProviderIOException lost) {
                LOG.debug("The line was lost before the unit of work began", lost);
            } catch (ProviderException failure) {
                throw Refusal.coded(failure).toJMSException();
            }
        }
    }

    private void declareOn(Line on) throws ProviderException {
        if (line != on) {
            // This records a loss, which would be forgotten along with the old line.
            isLost();
            names.prepare(on);
            JmsTransactionInfo fresh = newTransaction();
            on.call(result -> on.amqp().create(fresh, result));
            transaction = fresh;
            line = on;
        }
    }

    @Override
    public void commit() throws JMSException {
        lastRefusedBy = null;
        if (!hasWork) {
            return;
        }
        Line on = line;
        AtomicReference<Doom> unit = doom;
        if (!isLost() && unit.get() == null && on.hasSequences()) {
            try {
                names.nameNext();
            } catch (ProviderException failure) {
                unit.compareAndSet(null, new Doom(failure, null));
            }
        }
        if (unit.get() != null) {
            rollback();
            throw backedOut(unit.get());
        }
        try {
            discharge(true);
            names.onResolved();
        } catch (ProviderTransactionRolledBackException refused) {
            names.onResolved();
            session.handingBack(() -> { });
            throw backedOut(unit.get() != null ? unit.get() : new Doom(refused, null));
        } catch (ProviderException unanswered) {
            resolve(on, unanswered);
        }
    }

    private void resolve(Line committedOn, ProviderException unanswered) throws JMSException {
        if (!committedOn.hasSequences()) {
            throw new CommitUnknownException(unanswered);
        }
        if (!names.resolve(committedOn)) {
            session.handingBack(() -> { });
            throw backedOut(Reason.CONNECTION_BROKEN.because(
                    "the commit did not take effect", Refusal.coded(unanswered)));
        }
    }

    /** Begins a unit before it has work, and ties it to the line that is returned. */
    Line beginNow() throws JMSException {
        Line on = awaitTransaction();
        hasWork = true;
        return on;
    }

    /** Ends a unit that is bound to a branch, and fails unless the branch now has its work. */
    void handOver() throws ProviderException {
        AtomicReference<Doom> unit = doom;
        if (isLost() || unit.get() != null) {
            discard();
            throw unit.get().cause();
        }
        discharge(true);
    }

    @Override
    public void rollback() throws JMSException {
        if (hasWork) {
            session.handingBack(this::discard);
        }
    }

    /** Rolls back, whatever has been prefetched. */
    void discard() {
        try {
            discharge(false);
        } catch (ProviderException failure) {
            LOG.debug("A rollback failed, but its unit of work cannot commit", failure);
        }
    }

    /** Ends the unit whatever comes of it, and begins the next in the same exchange. */
    private void discharge(boolean commit) throws ProviderException {
        Line on = line;
        JmsTransactionInfo ending = transaction;
        JmsTransactionInfo next = newTransaction();
        try {
            on.call(result -> {
                if (commit) {
                    on.amqp().commit(ending, next, result);
                } else {
                    on.amqp().rollback(ending, next, result);
                }
            });
        } finally {
            boolean hasBegun = next.getId().getProviderTxId() != null;
            transaction = hasBegun ? next : null;
            line = hasBegun ? on : null;
            hasWork = false;
            doom = new AtomicReference<>();
        }
    }

    private JmsTransactionInfo newTransaction() {
        return new JmsTransactionInfo(session.id(), session.connection().nextTransactionId());
    }

    private JMSException backedOut(Doom why) {
        lastRefusedBy = Reason.CONNECTION_BROKEN.isOf(why.cause()) ? null : why.refusedBy();
        return backedOut(why.cause());
    }

    private static JMSException backedOut(ProviderException cause) {
        ProviderException coded = Refusal.coded(cause);
        return (Reason.BACKED_OUT.isOf(coded)
                ? coded : Reason.BACKED_OUT.because("the unit of work was backed out", coded))
                .toJMSException();
    }
}
