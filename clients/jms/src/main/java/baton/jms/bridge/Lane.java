package baton.jms.bridge;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.naming.NamingException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries one route's messages, a batch at a time: it commits on the target, then on the source.
 *
 * <p>While the target fails, the lane keeps its batch and tries again. Backing it out each time
 * would use up its redeliveries, and the source would dead-letter or discard sound messages.
 */
final class Lane {
    private static final Logger LOG = LoggerFactory.getLogger(Lane.class);
    private static final long POLL_MILLIS = 500;
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 30_000;
    private static final long BATCH_BYTES = 16 << 20;
    private static final long STUCK_SECONDS = 10;

    /** What the lane waits for, and since when, by {@link System#nanoTime}. */
    private record Step(String what, End on, long since) {
    }

    /** A message that is to go to the dead-letter queue. */
    private record Reject(Message message, String name, String cause) {
    }

    /** The bridge was told to stop during a pause. */
    private static final class Stopped extends Exception {
        private static final long serialVersionUID = 1L;
    }

    private final Route route;
    private final Packer packer;
    private final Source source;
    private final Target target;
    private final CountDownLatch stop;
    private volatile Step step;
    private volatile String haltedBecause;
    private long pauseMillis = FIRST_PAUSE_MILLIS;
    /** How many of the next messages get a batch each, to commit those before an unfit one. */
    private int singles;
    private long carried;

    Lane(Plan plan, Route route, CountDownLatch stop) {
        this.route = route;
        this.stop = stop;
        packer = new Packer(plan, route);
        source = new Source(plan.sourceOf(route), route, packer.selector());
        target = new Target(plan.targetOf(route), route);
    }

    /** Returns when the bridge stops, or the lane halts. */
    void run() throws BadSetting {
        try {
            while (stop.getCount() > 0 && haltedBecause == null) {
                open(source);
                open(target);
                try {
                    carryBatch();
                } catch (JMSException | RuntimeException failure) {
                    source.close();
                    pauseAfter("cannot take from", source, Text.describe(failure));
                }
            }
        } catch (Stopped stopped) {
            LOG.debug("{}: stopped while it waited", route.key());
        } catch (Error failure) {
            LOG.error("{}: failed", route.key(), failure);
            haltedBecause = Text.describe(failure);
        } finally {
            begin("closing", source);
            source.close();
            begin("closing", target);
            target.close();
            step = null;
            LOG.info("{}: closed; messages carried: {}", route.key(), carried);
            complain();
        }
    }

    boolean hasHalted() {
        return haltedBecause != null;
    }

    /** Says so if the lane has halted, or is in a call that blocks, as under flow control. */
    void complain() {
        Step now = step;
        long seconds = now == null ? 0 : (System.nanoTime() - now.since()) / 1_000_000_000;
        if (haltedBecause != null) {
            LOG.error("{}: halted until the bridge is restarted: {}", route.key(), haltedBecause);
        } else if (seconds >= STUCK_SECONDS) {
            LOG.warn("{}: has been {} {} on {} for {} s", route.key(), now.what(), now.on().place(),
                    now.on().side.name(), seconds);
        }
    }

    private void carryBatch() throws JMSException, BadSetting, Stopped {
        begin("taking from", source);
        Message message = source.receive(POLL_MILLIS);
        if (message == null) {
            pauseMillis = FIRST_PAUSE_MILLIS;
            return;
        }
        int limit = singles > 0 ? 1 : route.batch();
        int taken = 0;
        long bytes = 0;
        List<Parcel> parcels = new ArrayList<>();
        List<Reject> rejects = new ArrayList<>();
        try {
            while (message != null) {
                taken++;
                try {
                    Parcel parcel = packer.pack(message);
                    if (parcel != null) {
                        parcels.add(parcel);
                        bytes += parcel.body().size();
                    }
                } catch (Unfit unfit) {
                    rejects.add(reject(message, unfit));
                }
                message = taken < limit && bytes < BATCH_BYTES ? source.receiveNoWait() : null;
            }
            deliver(parcels, rejects);
        } catch (Unfit unfit) {
            source.close();
            singles = taken;
            haltedBecause = taken > 1 ? null : unfit.getMessage() + ". It is still on "
                    + route.from() + ". Mend the cause, remove it, or set " + route.key()
                    + ".dead_letter.";
            return;
        }
        for (Reject reject : rejects) {
            setAside(reject);
        }
        begin("committing to", source);
        source.commit();
        singles = Math.max(0, singles - 1);
        pauseMillis = FIRST_PAUSE_MILLIS;
    }

    /** After a failure they go singly, which finds an unfit one and fits a nearly full queue. */
    private void deliver(List<Parcel> parcels, List<Reject> rejects)
            throws JMSException, BadSetting, Unfit, Stopped {
        if (parcels.size() > 1) {
            try {
                put(parcels);
                return;
            } catch (Unfit unfit) {
                if (route.deadLetter() == null) {
                    throw unfit;
                }
            } catch (JMSException | RuntimeException failure) {
                pauseAfter("cannot put a batch on", target, Text.describe(failure));
            }
        }
        for (Parcel parcel : parcels) {
            try {
                deliverAlone(parcel);
            } catch (Unfit unfit) {
                rejects.add(reject(parcel.original(), unfit));
            }
        }
    }

    private void deliverAlone(Parcel parcel) throws JMSException, BadSetting, Unfit, Stopped {
        for (long attempts = 1; ; attempts++) {
            // Once the source has taken the batch back, whatever is sent of it will be a repeat.
            source.checkNotLost();
            try {
                put(List.of(parcel));
                pauseMillis = FIRST_PAUSE_MILLIS;
                return;
            } catch (JMSException | RuntimeException failure) {
                if (attempts == route.maxAttempts()) {
                    throw new Unfit("attempt " + attempts + " to put it failed too: "
                            + Text.describe(failure));
                }
                pauseAfter("cannot put " + nameOf(parcel.original()) + " on", target,
                        Text.describe(failure));
            }
        }
    }

    private void put(List<Parcel> parcels) throws JMSException, BadSetting, Unfit, Stopped {
        open(target);
        begin("putting on", target);
        target.put(parcels);
        carried += parcels.size();
    }

    /** Fails if there is nowhere to put it. */
    private Reject reject(Message message, Unfit why) throws JMSException, Unfit {
        String name = nameOf(message);
        String cause = Text.printable(why.getMessage());
        if (route.deadLetter() == null) {
            throw new Unfit(name + " cannot be carried: " + cause);
        }
        return new Reject(message, name, cause);
    }

    /** The rest of the batch has crossed, so backing it out would repeat it. */
    private void setAside(Reject reject) throws JMSException, Stopped {
        while (true) {
            source.checkNotLost();
            try {
                begin("dead-lettering from", source);
                source.deadLetter(reject.message());
                break;
            } catch (JMSException | RuntimeException failure) {
                pauseAfter("cannot dead-letter " + reject.name() + " from", source,
                        Text.describe(failure));
            }
        }
        LOG.warn("{}: moved {} to {} as {}: {}", route.key(), reject.name(), route.deadLetter(),
                nameOf(reject.message()), reject.cause());
    }

    private static String nameOf(Message message) throws JMSException {
        String id = message.getJMSMessageID();
        return id == null ? "a message without an id" : "message " + Text.printable(id);
    }

    private void open(End end) throws BadSetting, Stopped {
        while (true) {
            try {
                begin("opening", end);
                end.open();
                return;
            } catch (JMSException | NamingException | RuntimeException failure) {
                pauseAfter("cannot open", end, Text.describe(failure));
            }
        }
    }

    private void begin(String what, End on) {
        step = new Step(what, on, System.nanoTime());
    }

    private void pauseAfter(String what, End on, String cause) throws Stopped {
        step = null;
        LOG.warn("{}: {} {} on {}, and tries again in {} ms: {}", route.key(), what, on.place(),
                on.side.name(), pauseMillis, cause);
        try {
            if (stop.await(pauseMillis, TimeUnit.MILLISECONDS)) {
                throw new Stopped();
            }
        } catch (InterruptedException byTheProvider) {
            LOG.debug("{}: a pause was interrupted", route.key());
        }
        pauseMillis = Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS);
    }
}
