package baton.jms;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.UUID;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.meta.JmsSessionInfo;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Names a session's units of work to the broker, so that it can be asked how the last ended. */
final class UnitNames {
    private static final Logger LOG = LoggerFactory.getLogger(UnitNames.class);
    private static final String ADDRESS = "$unit";

    private final BatonSession session;
    private final Pool pool;
    /** Null until the first commit. */
    private Series series;
    /** The broker may yet commit the last unit that was named, or be asked about it. */
    private boolean isInDoubt;
    private Moment namedAt;
    private Requests markers;

    UnitNames(BatonSession session) {
        this.session = session;
        pool = session.connection().unitNames();
    }

    /** Attaches before there is any work, which a refusal to attach would otherwise undo. */
    void prepare(Line line) throws ProviderException {
        if ((markers == null || markers.line() != line) && line.hasSequences()) {
            markers = Requests.attach(line, session.nextProducerId(), ADDRESS);
        }
    }

    /** Names the open unit. Once this returns, a commit cannot overtake the name. */
    void nameNext() throws ProviderException {
        markers.tell(next());
    }

    /** The properties that name the next unit. */
    synchronized Map<String, Object> next() {
        if (series == null) {
            series = pool.take();
        }
        series.last++;
        isInDoubt = true;
        namedAt = Moment.now();
        return Map.of("session", series.name, "sequence", series.last);
    }

    /** The broker has said how the last unit that was named ended. */
    synchronized void onResolved() {
        isInDoubt = false;
    }

    /** Another thread may close the session in the middle of a commit, which keeps its name. */
    synchronized void onSessionClosed() {
        if (series != null && !isInDoubt) {
            pool.giveBack(series);
            series = null;
        }
    }

    /**
     * Finds out how the last unit that was named ended, waiting for a line if need be.
     *
     * @return whether it committed; if not, it never can
     */
    boolean resolve(Line committedOn) throws CommitUnknownException {
        Line on = committedOn;
        while (true) {
            try {
                on = session.connection().provider().reconnector().awaitLine();
                if (!on.hasSameManager(committedOn)) {
                    throw Reason.CONNECTION_BROKEN.because(
                            "the connection came back to another queue manager");
                }
                ask(on);
                onResolved();
                return true;
            } catch (ProviderIOException lost) {
                LOG.debug("The line was lost while asking about a commit", lost);
            } catch (ProviderException answer) {
                if (Reason.BACKED_OUT.isOf(answer)) {
                    onResolved();
                    return false;
                } else if (!Reason.isStopping(answer)) {
                    throw new CommitUnknownException(answer);
                }
                on.awaitLoss();
            }
        }
    }

    /** Returns if the unit committed, and fails with 2003 if it was backed out. */
    private void ask(Line line) throws ProviderException {
        JmsSessionInfo outside = Requests.beginSession(line, session.connection());
        try {
            Requests.attach(line, new JmsProducerId(outside.getId(), 1), ADDRESS).ask(Map.of(
                    "session", series.name, "sequence", series.last, "age", namedAt.ageMillis()),
                    null);
        } finally {
            line.submit(result -> line.amqp().destroy(outside, result), new Result());
        }
    }

    /**
     * A connection's spare names. The broker remembers only so many, and frameworks open a session
     * for each message.
     */
    static final class Pool {
        private final Deque<Series> spare = new ArrayDeque<>();

        private synchronized Series take() {
            return spare.isEmpty() ? new Series() : spare.pop();
        }

        private synchronized void giveBack(Series series) {
            spare.push(series);
        }
    }

    /** Rising numbers under one name, for one session at a time. */
    private static final class Series {
        private final String name = UUID.randomUUID().toString();
        private long last;
    }
}
