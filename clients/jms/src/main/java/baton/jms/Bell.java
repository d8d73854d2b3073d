package baton.jms;

import jakarta.jms.JMSException;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.exceptions.JmsExceptionSupport;

/** Wakes a thread when something may have changed. Read the count, look, then wait on the count. */
final class Bell {
    private long rings;

    synchronized long rings() {
        return rings;
    }

    synchronized void ring() {
        rings++;
        notifyAll();
    }

    /** Waits for a ring after those counted. It may return early. */
    synchronized void await(long counted, long nanos) throws JMSException {
        try {
            if (rings == counted) {
                TimeUnit.NANOSECONDS.timedWait(this, nanos);
            }
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw JmsExceptionSupport.create(interruption);
        }
    }
}
