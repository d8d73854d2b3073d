package baton.jms;

import javax.transaction.xa.XAException;
import org.apache.qpid.jms.provider.ProviderException;

/** Failures as a transaction manager wants them. */
final class XaFailures {
    private XaFailures() {
    }

    /** Whatever is not the broker's verdict on the branch leaves the call to be made again. */
    static XAException of(ProviderException failure) {
        int code = switch (Refusal.codeOf(failure)) {
            case 2003 -> XAException.XA_RBROLLBACK;
            case 2024, 2035 -> XAException.XAER_RMERR;
            case 2046, 2110 -> XAException.XAER_INVAL;
            case 65550 -> XAException.XAER_NOTA;
            case 65551 -> XAException.XAER_DUPID;
            case 65552 -> XAException.XAER_PROTO;
            case 65553 -> XAException.XA_RDONLY;
            case 65554 -> XAException.XA_HEURCOM;
            case 65555 -> XAException.XA_HEURRB;
            default -> XAException.XAER_RMFAIL;
        };
        return of(code, failure);
    }

    static XAException of(int code, Exception cause) {
        XAException failure = of(code, cause.getMessage());
        failure.initCause(cause instanceof ProviderException theirs
                ? Refusal.coded(theirs).toJMSException() : cause);
        return failure;
    }

    static XAException of(int code, String message) {
        XAException failure = new XAException(message);
        failure.errorCode = code;
        return failure;
    }
}
