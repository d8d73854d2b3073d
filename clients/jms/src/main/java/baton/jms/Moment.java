package baton.jms;

import java.util.concurrent.TimeUnit;

/**
 * A time by two clocks, whose age must not be understated. The monotonic clock stands still while
 * the machine is suspended, and the wall clock can be set back.
 */
record Moment(long monotonicNanos, long wallMillis) {
    static Moment now() {
        return new Moment(System.nanoTime(), System.currentTimeMillis());
    }

    long ageMillis() {
        return Math.max(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - monotonicNanos),
                System.currentTimeMillis() - wallMillis);
    }
}
