package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TemporaryQueue;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.qpid.jms.provider.ProviderException;

/** What a transaction manager calls. Any resource can settle any branch of its queue manager. */
final class BatonXAResource implements XAResource {
    /** The broker's, for a branch that asks for none. */
    private static final int DEFAULT_TIMEOUT_SECONDS = 300;

    /** Where a branch began, and whether anything has been sent that could prepare or commit it. */
    private record Begun(Line line, boolean mayBePrepared) {
    }

    private final BatonXAConnection connection;
    private final BatonSession session;
    private final BranchWork work;
    private final Map<BranchId, Begun> begun = new ConcurrentHashMap<>();
    /** Stands in {@link #begun} for every branch that the last recovery scan found. */
    private volatile Begun scanned;
    private volatile int timeoutSeconds = DEFAULT_TIMEOUT_SECONDS;

    BatonXAResource(BatonXAConnection connection, BatonSession session, BranchWork work) {
        this.connection = connection;
        this.session = session;
        this.work = work;
    }

    @Override
    public void start(Xid xid, int flags) throws XAException {
        BranchId branch = idOf(xid);
        if (flags == TMNOFLAGS) {
            Map<String, Object> marker = request("start", branch);
            marker.put("timeout", TimeUnit.SECONDS.toMillis(timeoutSeconds));
            begun.put(branch, new Begun(work.bind(branch, marker, false), false));
        } else if (flags == TMJOIN || flags == TMRESUME) {
            try {
                work.bind(branch, request("join", branch), flags == TMRESUME);
            } catch (XAException failure) {
                throw unlessRolledBack(failure, begun.get(branch));
            }
        } else {
            throw badFlags(flags);
        }
    }

    @Override
    public void end(Xid xid, int flags) throws XAException {
        BranchId branch = idOf(xid);
        if (flags == TMSUCCESS || flags == TMSUSPEND) {
            work.end(branch, flags == TMSUSPEND);
        } else if (flags != TMFAIL) {
            throw badFlags(flags);
        } else if (!work.abandon(branch)) {
            throw XaFailures.of(XAException.XAER_PROTO, "the session is not working for " + branch);
        } else {
            try {
                // A suspended branch has no unit of work whose rollback would do this.
                ask(request("rollback", branch), begun.get(branch));
            } catch (XAException failure) {
                if (failure.errorCode != XAException.XAER_NOTA) {
                    throw XaFailures.of(XAException.XA_RBCOMMFAIL, failure);
                }
            }
        }
    }

    @Override
    public int prepare(Xid xid) throws XAException {
        BranchId branch = idOf(xid);
        Begun before = begun.get(branch);
        begun.computeIfPresent(branch, (id, known) -> new Begun(known.line(), true));
        try {
            ask(request("prepare", branch), before);
            return XA_OK;
        } catch (XAException failure) {
            noteEnd(branch, failure);
            if (failure.errorCode == XA_RDONLY) {
                return XA_RDONLY;
            }
            throw unlessRolledBack(failure, before);
        }
    }

    @Override
    public void commit(Xid xid, boolean onePhase) throws XAException {
        BranchId branch = idOf(xid);
        Begun before = begun.get(branch);
        try {
            if (onePhase) {
                commitOnePhase(branch, before);
            } else {
                ask(request("commit", branch), before);
            }
            begun.remove(branch);
        } catch (XAException failure) {
            noteEnd(branch, failure);
            throw onePhase ? unlessRolledBack(failure, before) : failure;
        }
    }

    /** No recovery follows such a commit, so it is named, and a lost answer is asked for. */
    private void commitOnePhase(BranchId branch, Begun before) throws XAException {
        Line line = before == null ? lineFor(null) : before.line();
        if (line.isLost()) {
            throw XaFailures.of(XAException.XAER_NOTA, line.loss());
        }
        begun.computeIfPresent(branch, (id, known) -> new Begun(known.line(), true));
        UnitNames names = new UnitNames(session);
        Map<String, Object> request = request("commit-one-phase", branch);
        request.putAll(names.next());
        try {
            connection.ask(line, request, null);
            names.onResolved();
        } catch (ProviderException failure) {
            XAException verdict = XaFailures.of(failure);
            if (verdict.errorCode != XAException.XAER_RMFAIL) {
                names.onResolved();
                throw verdict;
            } else if (!hasCommitted(names, line)) {
                throw XaFailures.of(XAException.XA_RBCOMMFAIL, failure);
            }
        } finally {
            names.onSessionClosed();
        }
    }

    private static boolean hasCommitted(UnitNames names, Line committedOn) throws XAException {
        try {
            return names.resolve(committedOn);
        } catch (CommitUnknownException unknown) {
            throw XaFailures.of(XAException.XAER_RMFAIL, unknown);
        }
    }

    @Override
    public void rollback(Xid xid) throws XAException {
        BranchId branch = idOf(xid);
        work.abandon(branch);
        Begun before = begun.get(branch);
        boolean isUnprepared = before != null && !before.mayBePrepared();
        try {
            // One that is not prepared goes with its line.
            if (!(isUnprepared && before.line().isLost())) {
                ask(request("rollback", branch), before);
            }
            begun.remove(branch);
        } catch (XAException failure) {
            noteEnd(branch, failure);
            if (!isUnprepared || failure.errorCode != XAException.XAER_NOTA) {
                throw failure;
            }
        }
    }

    @Override
    public void forget(Xid xid) throws XAException {
        ask(request("forget", idOf(xid)), null);
    }

    /** The first call of a scan returns them all. */
    @Override
    public Xid[] recover(int flags) throws XAException {
        if ((flags & ~(TMSTARTRSCAN | TMENDRSCAN)) != 0) {
            throw badFlags(flags);
        } else if ((flags & TMSTARTRSCAN) == 0) {
            return new Xid[0];
        }
        Line line = lineFor(null);
        try (BatonSession replies = connection.createSession()) {
            replies.startDelivery();
            TemporaryQueue queue = replies.createTemporaryQueue();
            try (MessageConsumer consumer = replies.createConsumer(queue)) {
                connection.ask(line, Map.of("operation", "recover"), queue);
                Message reply = consumer.receiveNoWait();
                if (reply == null) {
                    throw XaFailures.of(XAException.XAER_RMFAIL, "the list of branches was lost");
                }
                Xid[] found =
                        reply.getBody(String.class).lines().map(BranchId::new).toArray(Xid[]::new);
                // This queue manager has them, even if it was restored and is not the same.
                begun.values().removeIf(known -> known == scanned);
                scanned = new Begun(line, true);
                Arrays.stream(found).forEach(xid -> begun.put(BranchId.of(xid), scanned));
                return found;
            } finally {
                queue.delete();
            }
        } catch (JMSException | ProviderException failure) {
            throw XaFailures.of(XAException.XAER_RMFAIL, failure);
        }
    }

    /** A user sees only their own branches, so another user's connection could not join one. */
    @Override
    public boolean isSameRM(XAResource other) {
        if (!(other instanceof BatonXAResource resource)) {
            return false;
        }
        Line ours = connection.provider().lastOpened();
        Line theirs = resource.connection.provider().lastOpened();
        return ours.hasSameManager(theirs) && ours.hasSameLogin(theirs);
    }

    @Override
    public int getTransactionTimeout() {
        return timeoutSeconds;
    }

    @Override
    public boolean setTransactionTimeout(int seconds) throws XAException {
        if (seconds < 0) {
            throw XaFailures.of(XAException.XAER_INVAL, "a timeout cannot be " + seconds);
        }
        timeoutSeconds = seconds == 0 ? DEFAULT_TIMEOUT_SECONDS : seconds;
        return true;
    }

    private void ask(Map<String, Object> request, Begun branch) throws XAException {
        try {
            connection.ask(lineFor(branch), request, null);
        } catch (ProviderException failure) {
            throw XaFailures.of(failure);
        }
    }

    /** It does not wait for one: a transaction manager has other resources to see to. */
    private Line lineFor(Begun branch) throws XAException {
        Line line = connection.provider().reconnector().line();
        if (line == null) {
            throw XaFailures.of(Reason.CONNECTION_BROKEN.because("there is no connection"));
        } else if (branch != null && !line.hasSameManager(branch.line())) {
            // That one would not know the branch, which could be taken to mean it was settled.
            throw XaFailures.of(Reason.CONNECTION_BROKEN.because(
                    "the connection came back to another queue manager"));
        }
        return line;
    }

    private void noteEnd(BranchId branch, XAException failure) {
        if (failure.errorCode != XAException.XAER_RMFAIL
                && failure.errorCode != XAException.XAER_PROTO) {
            begun.remove(branch);
        }
    }

    /** A branch that has gone without ever being prepared was rolled back. */
    private static XAException unlessRolledBack(XAException failure, Begun branch) {
        boolean isRollback = failure.errorCode == XAException.XAER_NOTA
                && branch != null && !branch.mayBePrepared();
        return isRollback ? XaFailures.of(XAException.XA_RBROLLBACK, failure) : failure;
    }

    private static Map<String, Object> request(String operation, BranchId branch) {
        return new HashMap<>(Map.of("operation", operation, "xid", branch.text()));
    }

    private static BranchId idOf(Xid xid) throws XAException {
        if (xid == null || xid.getGlobalTransactionId() == null) {
            throw XaFailures.of(XAException.XAER_INVAL, "there is no XID");
        }
        return BranchId.of(xid);
    }

    private static XAException badFlags(int flags) {
        return XaFailures.of(XAException.XAER_INVAL, "this call does not take the flags " + flags);
    }
}
