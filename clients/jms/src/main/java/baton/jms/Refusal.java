package baton.jms;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.TransactionRolledBackException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.exceptions.ProviderConnectionSecurityException;
import org.apache.qpid.jms.provider.exceptions.ProviderConnectionSecuritySaslException;
import org.apache.qpid.jms.provider.exceptions.ProviderInvalidClientIDException;
import org.apache.qpid.jms.sasl.SaslSecurityRuntimeException;

/** A failure with a reason code, which becomes the error code of the JMS exception. */
final class Refusal extends ProviderException {
    private static final long serialVersionUID = 1L;

    /** Qpid JMS drops an error's info map, but the description starts with the code too. */
    private static final Pattern LEADING_CODE = Pattern.compile("(\\d{4,9}) [A-Z][A-Z0-9_]+\\b");

    private final int code;

    Refusal(int code, String message, Throwable cause) {
        super(message, cause);
        this.code = code;
    }

    /** The same failure, as a refusal if it has a reason code. */
    static ProviderException coded(ProviderException failure) {
        int code = codeOf(failure);
        if (failure instanceof Refusal) {
            return failure;
        } else if (code != 0) {
            return new Refusal(code, failure.getMessage(), failure);
        } else if (isForWantOfMechanism(failure)) {
            return Reason.NOT_AUTHORIZED.because("the broker offers no login that is allowed here;"
                    + " a password may need amqps:// or allowPlaintextPassword", failure);
        } else if (isOfLogin(failure)) {
            return Reason.NOT_AUTHORIZED
                    .because("the user, password or certificate was refused", failure);
        }
        return failure;
    }

    /** Whether the login was refused, and not just left unchecked, as a standby may leave it. */
    static boolean isOfLogin(Exception failure) {
        return failure instanceof ProviderConnectionSecurityException
                && !(failure instanceof ProviderConnectionSecuritySaslException sasl
                        && sasl.isSysTempFailure());
    }

    static boolean isForWantOfMechanism(Exception failure) {
        return failure.getCause() instanceof SaslSecurityRuntimeException;
    }

    /** The code that the failure's message starts with, or 0. */
    static int codeOf(Exception failure) {
        Matcher matcher = LEADING_CODE.matcher(String.valueOf(failure.getMessage()));
        return matcher.lookingAt() ? Integer.parseInt(matcher.group(1)) : 0;
    }

    int code() {
        return code;
    }

    @Override
    public JMSException toJMSException() {
        String message = getMessage();
        String errorCode = String.valueOf(code);
        JMSException exception = switch (code) {
            case 2003 -> new TransactionRolledBackException(message, errorCode);
            case 2024, 2053, 2056, 2102 -> new ResourceAllocationException(message, errorCode);
            case 2035 -> new JMSSecurityException(message, errorCode);
            case 2052, 2082, 2085, 2087, 2152, 2428 ->
                new InvalidDestinationException(message, errorCode);
            case 2072 -> new IllegalStateException(message, errorCode);
            case 2110 -> new MessageFormatException(message, errorCode);
            case 2459 -> new InvalidSelectorException(message, errorCode);
            default -> getCause() instanceof ProviderInvalidClientIDException
                    ? new InvalidClientIDException(message, errorCode)
                    : new JMSException(message, errorCode);
        };
        if (getCause() instanceof Exception cause) {
            Exception linked = cause instanceof Refusal inner ? inner.toJMSException() : cause;
            exception.initCause(linked);
            exception.setLinkedException(linked);
        }
        return exception;
    }
}
