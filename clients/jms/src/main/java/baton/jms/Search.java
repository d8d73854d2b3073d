package baton.jms;

import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.exceptions.ProviderConnectionRedirectedException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One search for the active broker: rounds through the addresses, and where standbys point.
 *
 * <p>Each address is dialled on a thread of its own, so that a silent one holds up no other. Lines
 * are given out one at a time, since two opens at one broker would end each other.
 */
final class Search implements AutoCloseable {
    /** For this long a failover may be under way, so pauses stay short. */
    static final long FAILOVER_MILLIS = 5_000;
    private static final Logger LOG = LoggerFactory.getLogger(Search.class);
    private static final long FAILOVER_PAUSE_MILLIS = 100;
    private static final long FIRST_PAUSE_MILLIS = 10;
    private static final long LONGEST_PAUSE_MILLIS = 1_000;
    /** How long an address has to itself before the next is tried beside it. */
    private static final long HEAD_START_MILLIS = 250;
    /** More redirects than this in a round are standbys that point at each other. */
    private static final int MOST_REDIRECTS = 3;

    interface Dialler {
        Line dial(URI address) throws ProviderException;
    }

    private final List<URI> addresses;
    private final Dialler dialler;
    private final long startedNanos = System.nanoTime();
    private final Deque<URI> leads = new ArrayDeque<>();
    private final Set<URI> dialling = new HashSet<>();
    private final Deque<Line> answered = new ArrayDeque<>();
    /** The addresses whose latest failure was over a certificate. */
    private final Map<URI, Refusal> barred = new LinkedHashMap<>();
    private URI latest;
    private long headStartEnd;
    private long pauseMillis = FIRST_PAUSE_MILLIS;
    /** When the next round begins, or -1 until this one has no leads left. */
    private long nextRound = -1;
    private int rounds;
    private int redirects;
    private Exception lastFailure;
    private Exception standbyRefusal;
    private ProviderException end;

    Search(List<URI> addresses, Dialler dialler) {
        this.addresses = addresses;
        this.dialler = dialler;
    }

    /**
     * Waits for the next line that has authenticated.
     *
     * @param limitMillis the age of the search after which it begins no further round
     * @return null if there is nothing left to try
     */
    synchronized Line next(long limitMillis) throws ProviderException {
        while (end == null && answered.isEmpty()) {
            long now = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startedNanos);
            if (dialling.contains(latest) && now < headStartEnd) {
                await(headStartEnd - now);
            } else if (!leads.isEmpty()) {
                dial(leads.remove(), now);
            } else if (rounds > 0 && now >= limitMillis) {
                if (dialling.isEmpty()) {
                    return null;
                }
                await(0);
            } else if (nextRound < 0) {
                // Even the first pauses, so that a broker that hangs up at once is not hammered.
                nextRound = limitMillis == 0 ? now : now + nextPause(now);
            } else if (now < nextRound) {
                await(nextRound - now);
            } else {
                leads.addAll(addresses);
                nextRound = -1;
                redirects = 0;
                rounds++;
            }
        }
        if (end != null) {
            throw end;
        }
        return answered.remove();
    }

    /** Takes note of why an address was no use, and of where it points. */
    void onFailed(URI address, Exception cause) {
        LOG.debug("Could not connect to {}", address, cause);
        URI target = cause instanceof ProviderConnectionRedirectedException redirect
                ? follow(address, redirect.getRedirectionURI()) : null;
        Refusal ofTls = TlsFailures.refusal(address, cause);
        synchronized (this) {
            lastFailure = cause;
            barred.compute(address, (same, earlier) -> ofTls);
            // One node's certificate must not end a client that another would serve.
            if (end == null && barred.keySet().containsAll(addresses)) {
                end = ofTls;
            }
            if (Reason.STANDBY_Q_MGR.isOf(cause)) {
                standbyRefusal = cause;
            }
            if (target != null && redirects++ < MOST_REDIRECTS) {
                leads.addFirst(target);
            }
            // A wrong redirect must not end a client whose list would have served it.
            if (cause instanceof ProviderException refused && Refusal.isOfLogin(refused)
                    && addresses.contains(address) && end == null) {
                end = Refusal.coded(refused);
            }
        }
    }

    /** A refused certificate or a standby's answer if there was one, since they say the most. */
    synchronized Exception failure() {
        if (!barred.isEmpty()) {
            return barred.values().iterator().next();
        }
        return standbyRefusal != null ? standbyRefusal : lastFailure;
    }

    @Override
    public void close() {
        List<Line> unused;
        synchronized (this) {
            end = Reason.CONNECTION_BROKEN.because("the connection is closed");
            unused = List.copyOf(answered);
            answered.clear();
            notifyAll();
        }
        unused.forEach(Line::hangUp);
    }

    /** A broker on another host must not have the password sent to a port of this one. */
    static URI follow(URI from, URI to) {
        try {
            InetAddress target = InetAddress.getByName(to.getHost());
            boolean isLocal = target.isLoopbackAddress() || target.isAnyLocalAddress();
            boolean isAllowed = from.getScheme().equals(to.getScheme())
                    && (!isLocal || InetAddress.getByName(from.getHost()).isLoopbackAddress());
            return isAllowed ? URI.create(to.getScheme() + "://" + to.getRawAuthority()) : null;
        } catch (UnknownHostException unknown) {
            return null;
        }
    }

    private void dial(URI address, long now) {
        if (dialling.add(address)) {
            latest = address;
            headStartEnd = now + HEAD_START_MILLIS;
            Thread thread = new Thread(() -> runDial(address), "baton-dial " + address);
            thread.setDaemon(true);
            thread.start();
        }
    }

    private void runDial(URI address) {
        Line line = null;
        try {
            line = dialler.dial(address);
        } catch (ProviderException failure) {
            onFailed(address, failure);
        } finally {
            if (!onDialled(address, line)) {
                line.hangUp();
            }
        }
    }

    /** Says false if there is a line, and it comes too late. */
    private synchronized boolean onDialled(URI address, Line line) {
        dialling.remove(address);
        notifyAll();
        return line == null || end == null && answered.add(line);
    }

    /** With jitter, so that the clients of a restarted broker do not all come at once. */
    private long nextPause(long now) {
        boolean mayFailOver = addresses.size() > 1 || standbyRefusal != null;
        long longest =
                mayFailOver && now < FAILOVER_MILLIS ? FAILOVER_PAUSE_MILLIS : LONGEST_PAUSE_MILLIS;
        long millis = Math.min(pauseMillis, longest);
        pauseMillis = 2 * millis;
        return ThreadLocalRandom.current().nextLong(millis / 2, millis + 1);
    }

    private void await(long millis) throws ProviderException {
        try {
            wait(millis);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw Reason.CONNECTION_BROKEN.because("interrupted while connecting");
        }
    }
}
