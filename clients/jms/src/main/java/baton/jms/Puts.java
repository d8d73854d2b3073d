package baton.jms;

import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.meta.JmsProducerId;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.ProviderListener;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;

/**
 * A connection's sends outside any transaction. Persistent ones are numbered, so that they can be
 * sent again on the next line and the broker drops those that it already has. Others are sent at
 * most once.
 */
final class Puts {
    private final Reconnector reconnector;
    private final SendCheck sendCheck;
    private final Map<JmsProducerId, Series> inUse = new HashMap<>();
    /** The broker has to remember each series, and frameworks open a producer for each message. */
    private final Deque<Series> spare = new ArrayDeque<>();

    Puts(Reconnector reconnector, SendCheck sendCheck) {
        this.reconnector = reconnector;
        this.sendCheck = sendCheck;
    }

    /** Completes the request when the caller may go on, and reports anything later separately. */
    void send(JmsOutboundMessageDispatch envelope, AsyncResult request, ProviderListener later) {
        ByteBuf payload = Payloads.of(envelope);
        Series series = null;
        if (envelope.getMessage().getFacade().isPersistent()) {
            series = seriesOf(envelope.getProducerId());
            payload = Payloads.numbered(payload, series.next());
        }
        Put put = new Put(envelope, payload, series, request, later);
        reconnector.submit(put, Result.of(put::onConfirmed, put::onFailed));
    }

    synchronized void onProducerClosed(JmsProducerId producer) {
        Series series = inUse.remove(producer);
        if (series != null && !series.isBroken && series.unanswered.get() == 0) {
            spare.push(series);
        }
    }

    private synchronized Series seriesOf(JmsProducerId producer) {
        return inUse.compute(producer, (id, series) -> {
            if (series != null && !series.isBroken) {
                return series;
            }
            return spare.isEmpty() ? new Series() : spare.pop();
        });
    }

    /** Consecutive numbers under one name, for one link at a time. */
    private static final class Series {
        private final UUID name = UUID.randomUUID();
        private final AtomicInteger unanswered = new AtomicInteger();
        private long last;
        /** The broker may have missed one of its numbers. */
        private volatile boolean isBroken;

        byte[] next() {
            unanswered.incrementAndGet();
            return ByteBuffer.allocate(3 * Long.BYTES)
                    .putLong(name.getMostSignificantBits())
                    .putLong(name.getLeastSignificantBits())
                    .putLong(++last)
                    .array();
        }
    }

    private final class Put implements Reconnector.Errand {
        private final JmsOutboundMessageDispatch envelope;
        private final ByteBuf payload;
        private final Series series;
        private final AsyncResult request;
        private final ProviderListener later;
        /** Where and when it was first sent. */
        private volatile Line writtenOn;
        private volatile Moment writtenAt;
        private volatile boolean isAnswered;

        Put(JmsOutboundMessageDispatch envelope, ByteBuf payload, Series series,
                AsyncResult request, ProviderListener later) {
            this.envelope = envelope;
            this.payload = payload;
            this.series = series;
            this.request = request;
            this.later = later;
        }

        @Override
        public void run(Line line, AsyncResult result) throws ProviderException {
            boolean isReliable = Messages.isReliable(envelope.getMessage());
            SendCheck check = sendCheck != null ? sendCheck : line.sendCheck();
            boolean waits = !envelope.isCompletionRequired()
                    && (series != null || check.covers(envelope.getDestination()));
            if (writtenOn == null) {
                writtenOn = line;
                writtenAt = Moment.now();
            } else if (!line.hasSameManager(writtenOn) || !line.remembers(writtenAt)) {
                throw Reason.CONNECTION_BROKEN.because("the connection came back too late, or to"
                        + " another queue manager, for a duplicate to be recognised");
            }
            line.transfer(envelope, payload, isReliable, waits ? () -> { } : request::onSuccess,
                    Result.of(result::onSuccess, cause -> {
                        isAnswered = !(cause instanceof ProviderIOException)
                                && !Reason.HOBJ_ERROR.isOf(cause);
                        result.onFailure(cause);
                    }));
        }

        @Override
        public boolean isRepeatable() {
            return writtenOn == null || series != null && writtenOn.hasSequences();
        }

        void onConfirmed() {
            finish();
            request.onSuccess();
            if (envelope.isCompletionRequired()) {
                later.onCompletedMessageSend(envelope);
            }
        }

        void onFailed(ProviderException cause) {
            if (series != null && !isAnswered) {
                series.isBroken = true;
            }
            finish();
            ProviderException failure = isAnswered || writtenOn == null ? cause
                    : Reason.CALL_INTERRUPTED.because(
                            "the message may or may not have been put", cause);
            if (!request.isComplete()) {
                request.onFailure(failure);
            } else if (envelope.isCompletionRequired()) {
                later.onFailedMessageSend(envelope, failure);
            } else if (isAnswered) {
                later.onProviderException(failure);
            }
        }

        private void finish() {
            if (series != null) {
                series.unanswered.decrementAndGet();
            }
            if (!envelope.isCompletionRequired()) {
                envelope.getMessage().onSendComplete();
            }
        }
    }
}
