package baton.jms;

import io.netty.handler.ssl.NotSslRecordException;
import java.net.URI;
import java.nio.channels.ClosedChannelException;
import java.security.cert.CertPathBuilderException;
import java.security.cert.CertPathValidatorException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateExpiredException;
import java.security.cert.CertificateNotYetValidException;
import java.security.cert.CertificateRevokedException;
import java.util.Map;
import javax.net.ssl.SSLException;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;

/** The failures of TLS that last until somebody changes a certificate or a setting. */
final class TlsFailures {
    private static final int MOST_ATTEMPTS = 8;
    private static final String ALERT = "Received fatal alert: ";
    private static final String OURS = "the server refused our certificate";
    private static final String THEIRS = "the server's certificate ";
    private static final Map<String, String> ALERTS = Map.of(
            "certificate_expired", OURS + ": it has expired or is not yet valid",
            "certificate_revoked", OURS + ": it is revoked",
            "unknown_ca", OURS + ": its issuer is not trusted, or has no revocation list there",
            "decrypt_error", OURS + ": its signature is not trusted",
            "unsupported_certificate", OURS + ": it is not for this use",
            "bad_certificate", OURS + ": its log says why",
            "certificate_unknown", OURS + ": its log says why",
            "certificate_required", "the server requires a client certificate");

    private TlsFailures() {
    }

    /** The failure with its reason code and its cause in plain words, or null if it is not one. */
    static Refusal refusal(URI address, Exception failure) {
        String words = null;
        // The innermost cause is the most exact.
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String inner = explain(cause);
            words = inner != null ? inner : words;
        }
        return words == null ? null : new Refusal(Reason.SSL_INITIALIZATION_ERROR.code,
                Reason.SSL_INITIALIZATION_ERROR.describe(address.getAuthority() + ": " + words),
                failure);
    }

    /** A port without TLS answers with too few bytes for Netty to say what is wrong. */
    static ProviderException withHint(URI address, ProviderException failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof ClosedChannelException && BrokerUrl.isTls(address)) {
                return new ProviderIOException("the server hung up during the TLS handshake; if"
                        + " this port has no TLS, use amqp://", failure);
            }
        }
        return failure;
    }

    /** In TLS 1.3 an alert can come before Qpid's first write, whose failure then hides it. */
    static boolean isWorthRepeating(URI address, ProviderException failure, int attempt) {
        return attempt < MOST_ATTEMPTS && BrokerUrl.isTls(address)
                && String.valueOf(failure.getMessage()).contains("non-connected transport");
    }

    private static String explain(Throwable cause) {
        String message = String.valueOf(cause.getMessage());
        if (cause instanceof CertificateExpiredException) {
            return THEIRS + "has expired (" + message + ")";
        } else if (cause instanceof CertificateNotYetValidException) {
            return THEIRS + "is not yet valid (" + message + ")";
        } else if (cause instanceof CertificateRevokedException) {
            return THEIRS + "is revoked";
        } else if (cause instanceof CertPathBuilderException) {
            return THEIRS + "is not trusted: its issuer is not in the trustStore";
        } else if (cause instanceof CertificateException && message.contains(" name")) {
            return THEIRS + "is not for this host (" + message + ")";
        } else if (cause instanceof CertificateException
                || cause instanceof CertPathValidatorException) {
            return THEIRS + "is not trusted (" + message + ")";
        } else if (cause instanceof NotSslRecordException) {
            return "the server does not speak TLS on this port";
        } else if (cause instanceof SSLException && message.contains(ALERT)) {
            return ALERTS.get(message.substring(message.indexOf(ALERT) + ALERT.length()));
        }
        return null;
    }
}
