package baton.jms;

import jakarta.jms.JMSException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;
import org.apache.qpid.jms.provider.exceptions.ProviderInvalidClientIDException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a connection supplied with a {@link Line}, and carries its errands from one to the next.
 *
 * <p>It stands in for Qpid's failover, which does not say which line a request went out on. Whether
 * a unit of work is whole, and whether a put may be repeated, depend on just that.
 */
final class Reconnector {
    private static final Logger LOG = LoggerFactory.getLogger(Reconnector.class);

    /** A request that outlasts lines. Errands are run, and run again, in the order they came. */
    interface Errand {
        /** Runs on the line's thread. */
        void run(Line line, AsyncResult result) throws ProviderException;

        /** Whether it may run on the next line, now that one has been lost under it. */
        default boolean isRepeatable() {
            return true;
        }
    }

    /** Hears of lines coming and going, on a thread that may block. */
    interface Owner extends Line.Listener {
        void onInterrupted(Line lost);

        /** Opens everything again on a line that nobody else uses yet. */
        void restore(Line fresh) throws Exception;

        void onRestored(Line fresh);

        void onFailed(ProviderException cause);
    }

    private final Settings settings;
    private final Owner owner;
    private final Set<Pending> errands = new LinkedHashSet<>();
    private JmsConnectionInfo info;
    private volatile Line line;
    private Line candidate;
    /** It may outlast several lines, since only the first open shows that one is a standby. */
    private Search search;
    /** The last line was lost because a standby refused the connection's first open. */
    private boolean wasFirstOpen;
    private ProviderException failure;
    private int closers;

    Reconnector(Settings settings, Owner owner) {
        this.settings = settings;
        this.owner = owner;
    }

    /** By default each address is tried once: a wrong URL should not look like a slow start. */
    void connect(JmsConnectionInfo connectionInfo) throws ProviderException {
        info = connectionInfo;
        try (Search first = new Search(settings.url().addresses(), this::dial)) {
            line = first.next(settings.connectRetryMillis());
            if (line == null && first.failure() instanceof Refusal ofCertificate) {
                throw ofCertificate;
            } else if (line == null) {
                throw Reason.HOST_NOT_AVAILABLE
                        .because("no answer from " + settings.url(), first.failure());
            }
        }
        Thread watcher = new Thread(this::watch, "baton-reconnector " + settings.url());
        watcher.setDaemon(true);
        watcher.start();
    }

    private Line dial(URI address) throws ProviderException {
        return Line.dial(address, info, settings, owner);
    }

    /** The line in use, or null if there is none just now. */
    Line line() {
        Line current = line;
        return current == null || current.isLost() ? null : current;
    }

    /** Waits for a line, and fails if none is going to come. */
    synchronized Line awaitLine() throws ProviderException {
        while (true) {
            Line current = line();
            if (current != null) {
                return current;
            } else if (failure != null || closers > 0) {
                throw whyNoLine();
            }
            try {
                wait();
            } catch (InterruptedException interruption) {
                Thread.currentThread().interrupt();
                throw Reason.CONNECTION_BROKEN.because("interrupted while reconnecting");
            }
        }
    }

    /** Runs an errand now or on the next line. Its result may be completed on any thread. */
    synchronized void submit(Errand errand, AsyncResult result) {
        Line current = line();
        if (current == null && (failure != null || closers > 0)) {
            result.onFailure(whyNoLine());
            return;
        }
        Pending pending = new Pending(errand, result);
        errands.add(pending);
        if (current != null) {
            start(pending, current);
        }
    }

    /** Closing waits for listeners, so meanwhile they must not wait for a line. */
    void whileClosing(Unchecked.Step closing) throws JMSException {
        synchronized (this) {
            closers++;
            if (line() == null) {
                failErrands();
            }
        }
        try {
            closing.run();
        } finally {
            synchronized (this) {
                closers--;
            }
        }
    }

    void close() {
        Line last;
        synchronized (this) {
            end(Reason.CONNECTION_BROKEN.because("the connection is closed"));
            last = candidate != null ? candidate : line;
        }
        endSearch();
        if (last != null) {
            last.close();
        }
    }

    private void start(Pending pending, Line on) {
        on.submit(result -> pending.errand.run(on, result), Result.of(() -> {
            if (claim(pending)) {
                pending.result.onSuccess();
            }
        }, cause -> {
            boolean goesOn = cause instanceof ProviderIOException && pending.errand.isRepeatable();
            if (!goesOn && claim(pending)) {
                pending.result.onFailure(Refusal.coded(cause));
            }
        }));
    }

    private synchronized boolean claim(Pending pending) {
        return errands.remove(pending);
    }

    private void watch() {
        try {
            while (true) {
                Line lost = line;
                ProviderException cause = lost.awaitLoss();
                synchronized (this) {
                    if (failure != null) {
                        return;
                    } else if (closers > 0 && !isFinal(cause)) {
                        failErrands();
                    }
                }
                owner.onInterrupted(lost);
                lost.close();
                owner.onRestored(replace(lost, cause));
            }
        } catch (ProviderException cause) {
            endSearch();
            if (end(cause)) {
                owner.onFailed(cause);
            }
        }
    }

    private Line replace(Line lost, ProviderException loss) throws ProviderException {
        boolean isFirstOpen = !lost.isOpened() && Reason.STANDBY_Q_MGR.isOf(loss);
        long timeoutMillis =
                isFirstOpen ? Search.FAILOVER_MILLIS : settings.reconnectTimeoutMillis();
        if (isFinal(loss)) {
            throw Refusal.coded(loss);
        } else if (timeoutMillis == 0) {
            throw Reason.CONNECTION_BROKEN.because("the connection was lost", loss);
        } else if (!isFirstOpen) {
            LOG.warn("Lost the connection to {}, and reconnecting: {}", settings.url(),
                    loss.getMessage());
        }
        if (!isFirstOpen || !wasFirstOpen) {
            endSearch();
        }
        wasFirstOpen = isFirstOpen;
        Search current = searchFrom(lost.address());
        current.onFailed(lost.address(), loss);
        for (Line fresh = current.next(timeoutMillis); fresh != null;
                fresh = current.next(timeoutMillis)) {
            try {
                adopt(fresh);
                if (fresh.isOpened()) {
                    endSearch();
                }
                return fresh;
            } catch (Exception refused) {
                if (refused instanceof ProviderException cause && isFinal(cause)) {
                    throw Refusal.coded(cause);
                }
                current.onFailed(fresh.address(), refused);
            }
        }
        throw isFirstOpen
                ? Reason.STANDBY_Q_MGR.because(
                        "nothing is active at " + settings.url(), current.failure())
                : Reason.CONNECTION_BROKEN.because("could not reconnect to " + settings.url()
                        + " in " + timeoutMillis + " ms", current.failure());
    }

    private synchronized Search searchFrom(URI lost) throws ProviderException {
        checkNotEnded();
        if (search == null) {
            // Only the queue manager that was lost knows what became of the requests in flight.
            List<URI> addresses = new ArrayList<>(settings.url().addresses());
            Collections.rotate(addresses, -Math.max(0, addresses.indexOf(lost)));
            search = new Search(addresses, this::dial);
        }
        return search;
    }

    private void endSearch() {
        Search ended;
        synchronized (this) {
            ended = search;
            search = null;
        }
        if (ended != null) {
            ended.close();
        }
    }

    private void adopt(Line fresh) throws Exception {
        try {
            synchronized (this) {
                checkNotEnded();
                candidate = fresh;
            }
            owner.restore(fresh);
            synchronized (this) {
                checkNotEnded();
                line = fresh;
                new ArrayList<>(errands).forEach(pending -> start(pending, fresh));
                notifyAll();
            }
        } catch (Exception failed) {
            fresh.close();
            throw failed;
        }
        if (fresh.isOpened()) {
            LOG.info("Reconnected to {}", fresh.address());
        }
    }

    private void checkNotEnded() throws ProviderException {
        if (failure != null) {
            throw failure;
        }
    }

    private synchronized boolean end(ProviderException cause) {
        if (failure != null) {
            return false;
        }
        failure = cause;
        failErrands();
        return true;
    }

    private void failErrands() {
        List<Pending> abandoned = new ArrayList<>(errands);
        errands.clear();
        abandoned.forEach(pending -> pending.result.onFailure(whyNoLine()));
        notifyAll();
    }

    private ProviderException whyNoLine() {
        return failure != null
                ? failure : Reason.CONNECTION_BROKEN.because("closed while reconnecting");
    }

    /** Whether trying again would be useless, or would go against an operator. */
    private static boolean isFinal(ProviderException cause) {
        return Refusal.isOfLogin(cause)
                || cause instanceof ProviderInvalidClientIDException
                || Reason.Q_MGR_NAME_ERROR.isOf(cause)
                || Reason.CONNECTION_QUIESCING.isOf(cause);
    }

    /** Not a record: two that look alike are still two. */
    private static final class Pending {
        private final Errand errand;
        private final AsyncResult result;

        Pending(Errand errand, AsyncResult result) {
            this.errand = errand;
            this.result = result;
        }
    }
}
