package baton.jms;

import baton.jms.TokenWorker.Handler;
import baton.jms.TokenWorker.Work;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.apache.qpid.jms.JmsDestination;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running {@link TokenWorker}. */
final class TokenShift {
    private static final Logger LOG = LoggerFactory.getLogger(TokenWorker.class);

    private final String tokenQueue;
    private final TokenControl control;
    private final IntFunction<Duration> failurePause;
    private final BatonSession session;
    private final BatonConsumer tokens;
    private final BatonProducer tokenReturn;
    private final BatonConsumer messages;
    private int failuresInARow;
    /** How long to stay out of the line before the next turn. */
    private Duration rest = Duration.ZERO;

    /** Opens every queue, so that a wrong name fails before the worker has held a token. */
    TokenShift(BatonConnection connection, String tokenQueue, String queue, TokenControl control,
            IntFunction<Duration> failurePause) throws JMSException {
        this.tokenQueue = tokenQueue;
        this.control = control;
        this.failurePause = failurePause;
        session = connection.createSession(Session.SESSION_TRANSACTED);
        tokens = session.createConsumer(session.createQueue(tokenQueue));
        tokenReturn = session.createProducer(session.createQueue(tokenQueue));
        messages = session.createConsumer(session.createQueue(queue));
    }

    Bell bell() {
        return session.bell();
    }

    void work(Handler handler) throws JMSException {
        while (!control.isStopped()) {
            try {
                if (sitOut()) {
                    takeTurn(handler);
                }
            } catch (JMSException failure) {
                if (!Thread.currentThread().isInterrupted()) {
                    recover(failure);
                }
            }
        }
    }

    private void takeTurn(Handler handler) throws JMSException {
        Message seen = tokens.peekUnless(control::callsAway);
        if (seen == null || Tokens.dataOf(seen) == null && !maySetAside()) {
            return;
        }
        Message token = tokens.receiveNoWait();
        if (token == null) {
            return;
        }
        String data = Tokens.dataOf(token);
        if (data == null) {
            setAside(token);
            return;
        }
        Message message = null;
        while (message == null && messages.peekUnless(control::callsAway) != null) {
            if (control.callsAway()) {
                messages.handBackNow();
                break;
            }
            message = messages.receiveNoWait();
        }
        if (message == null) {
            handOn(data);
        } else {
            handle(handler, new Work(message, session, data));
        }
    }

    private void handle(Handler handler, Work work) throws JMSException {
        try {
            handler.handle(work);
        } catch (Exception failure) {
            LOG.warn("The handler failed, so its unit of work is backed out", failure);
            session.rollback();
            if (failure instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            rest = failurePause.apply(++failuresInARow);
            return;
        }
        try {
            handOn(work.tokenData());
        } catch (TransactionRolledBackException backedOut) {
            rest = failurePause.apply(++failuresInARow);
            throw backedOut;
        }
        control.countCommit();
        failuresInARow = 0;
    }

    private void handOn(String data) throws JMSException {
        tokenReturn.send(Tokens.carrying(session, data));
        session.commit();
    }

    /** A queue with ordinary messages was probably named by mistake, and must be left as it is. */
    private boolean maySetAside() throws JMSException {
        Boolean isTokenQueue = Tokens.isTokenQueue(session.connection(), tokenQueue);
        if (Boolean.TRUE.equals(isTokenQueue)) {
            return true;
        }
        tokens.handBackNow();
        if (isTokenQueue == null) {
            return false;
        }
        throw Reason.OPTIONS_ERROR.because(tokenQueue + " is not a token queue, and holds a message"
                + " that is not a token. Check the name. To use it for tokens, purge it first.")
                .toJMSException();
    }

    private void setAside(Message stray) throws JMSException {
        Tokens.setAside(session, tokenQueue, stray);
        session.commit();
        LOG.warn("A message on {} is not a token, and has gone to {}", tokenQueue,
                Tokens.DEAD_LETTER_QUEUE);
    }

    /** Throws the failure, unless starting again from the token may mend it. */
    private void recover(JMSException failure) throws JMSException {
        JmsDestination refusedBy = session.unit().takeRefusedBy();
        // If the token or a stray cannot be put, going on would only run up backouts.
        boolean isStuck = refusedBy != null && (refusedBy.getAddress().equals(tokenQueue)
                || refusedBy.getAddress().equals(Tokens.DEAD_LETTER_QUEUE))
                && !Reason.isStopping(failure.getLinkedException());
        boolean mayPass = failure instanceof TransactionRolledBackException
                || Reason.CALL_INTERRUPTED.isOf(failure) || Reason.isStopping(failure);
        if (isStuck || !mayPass || session.isClosed()) {
            throw failure;
        }
        LOG.warn("Starting again from the token: {}", failure.getMessage());
        session.rollback();
    }

    /** Waits out any rest, and any operator's pause. False if the worker is to end. */
    private boolean sitOut() throws JMSException {
        long restNanos = TimeUnit.NANOSECONDS.convert(rest);
        rest = Duration.ZERO;
        long started = System.nanoTime();
        while (true) {
            long rings = bell().rings();
            boolean isPaused = control.callsAway();
            long remaining = restNanos - (System.nanoTime() - started);
            if (control.isStopped()) {
                return false;
            }
            tokens.checkUsable();
            if (!isPaused && remaining <= 0) {
                return true;
            }
            bell().await(rings, isPaused ? Long.MAX_VALUE : remaining);
        }
    }
}
