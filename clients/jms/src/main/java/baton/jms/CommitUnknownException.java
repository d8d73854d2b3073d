package baton.jms;

import jakarta.jms.JMSException;
import org.apache.qpid.jms.provider.ProviderException;

/**
 * The answer to a commit was lost, and the broker could not be asked for it in time. The unit of
 * work either committed or was backed out, as a whole. The error code is 2549.
 *
 * <p>From a {@code JMSContext} it is the cause of a {@code JMSRuntimeException} with that code.
 */
public final class CommitUnknownException extends JMSException {
    private static final long serialVersionUID = 1L;

    CommitUnknownException(ProviderException failure) {
        super(Reason.CALL_INTERRUPTED.describe(
                "the answer to a commit was lost, so it may or may not have happened. Look at the"
                        + " queues before repeating it. The cause: " + failure.getMessage()),
                String.valueOf(Reason.CALL_INTERRUPTED.code));
        JMSException cause = Refusal.coded(failure).toJMSException();
        initCause(cause);
        setLinkedException(cause);
    }
}
