package baton.jms;

import jakarta.jms.JMSException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import javax.transaction.xa.XAException;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.message.JmsInboundMessageDispatch;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.provider.ProviderConstants.ACK_TYPE;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.ProviderSynchronization;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An XA session's units of work. Each is bound to a branch before it does anything, so that its
 * commit only hands its work to that branch.
 *
 * <p>A transaction manager may end one from another thread, as it does at a timeout.
 */
final class BranchWork extends UnitOfWork {
    private static final Logger LOG = LoggerFactory.getLogger(BranchWork.class);

    private final BatonSession session;
    private Requests markers;
    /** Null between branches. */
    private BranchId current;
    /** Their work has been handed over, but they have yet to be ended. */
    private final Set<BranchId> suspended = new HashSet<>();
    private boolean isClosed;

    BranchWork(BatonSession session, Reconnector reconnector) {
        super(session, reconnector);
        this.session = session;
    }

    /** Binds the next unit with a start or a join, and returns its line. */
    synchronized Line bind(BranchId branch, Map<String, Object> marker, boolean resumes)
            throws XAException {
        if (isClosed) {
            throw XaFailures.of(XAException.XAER_RMFAIL, "the session is closed");
        } else if (current != null) {
            throw XaFailures.of(XAException.XAER_PROTO, "the session is working for " + current);
        } else if (resumes != suspended.contains(branch)) {
            throw XaFailures.of(XAException.XAER_PROTO,
                    branch + (resumes ? " is not suspended" : " is suspended"));
        }
        while (true) {
            try {
                Line on = beginNow();
                if (markers == null || markers.line() != on) {
                    markers = Requests.attach(
                            on, session.nextProducerId(), BatonXAConnection.ADDRESS);
                }
                markers.ask(marker, null);
                suspended.remove(branch);
                current = branch;
                return on;
            } catch (ProviderIOException lost) {
                LOG.debug("The line was lost before the branch began", lost);
                discard();
            } catch (ProviderException refused) {
                discard();
                throw XaFailures.of(refused);
            } catch (JMSException failure) {
                throw XaFailures.of(XAException.XAER_RMFAIL, failure);
            }
        }
    }

    /** Hands the work over, and fails if the branch has been rolled back instead. */
    synchronized void end(BranchId branch, boolean suspends) throws XAException {
        if (!branch.equals(current)) {
            endSuspension(branch, suspends);
            return;
        }
        current = null;
        session.bell().ring();
        try {
            handOver();
        } catch (ProviderException failure) {
            boolean isLost = failure instanceof ProviderIOException
                    || Reason.CONNECTION_BROKEN.isOf(failure);
            throw XaFailures.of(
                    isLost ? XAException.XA_RBCOMMFAIL : XAException.XA_RBROLLBACK, failure);
        }
        if (suspends) {
            suspended.add(branch);
        }
    }

    private void endSuspension(BranchId branch, boolean suspends) throws XAException {
        if (suspends ? !isClosed || !suspended.contains(branch) : !suspended.remove(branch)) {
            throw XaFailures.of(XAException.XAER_PROTO, "the session is not working for " + branch);
        }
    }

    /** Stops working for a branch that is to be rolled back, and says whether it was. */
    synchronized boolean abandon(BranchId branch) {
        if (!branch.equals(current)) {
            return suspended.remove(branch);
        }
        current = null;
        session.bell().ring();
        discard();
        return true;
    }

    /** Applications close a session inside its transaction, which may still commit. */
    @Override
    public synchronized void shutdown() {
        BranchId branch = current;
        isClosed = true;
        if (branch != null) {
            try {
                end(branch, true);
            } catch (XAException failure) {
                LOG.warn("Branch {} was rolled back as its session closed", branch, failure);
            }
        }
    }

    @Override
    public synchronized void send(JmsConnection connection, JmsOutboundMessageDispatch envelope,
            ProviderSynchronization accepted) throws JMSException {
        checkBound();
        super.send(connection, envelope, accepted);
    }

    @Override
    public synchronized void acknowledge(JmsConnection connection,
            JmsInboundMessageDispatch delivery, ACK_TYPE answer) throws JMSException {
        if (delivery.getConsumerInfo().getDispatcher() instanceof BatonConsumer consumer
                && (current == null || isLost())) {
            session.connection().provider().acknowledge(delivery, ACK_TYPE.RELEASED, new Result());
            consumer.onTaken(false);
        } else {
            super.acknowledge(connection, delivery, answer);
        }
    }

    @Override
    synchronized void checkNotLost() throws JMSException {
        checkBound();
        super.checkNotLost();
    }

    /** Work outside a branch would take effect although its application's transaction had ended. */
    private void checkBound() throws JMSException {
        if (current == null) {
            throw Reason.SYNCPOINT_NOT_AVAILABLE
                    .because("an XA session sends and receives only inside a transaction")
                    .toJMSException();
        }
    }
}
