package baton.jms;

import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.KeyStoreException;
import java.security.cert.CRLException;
import java.security.cert.CertStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.cert.CollectionCertStoreParameters;
import java.security.cert.PKIXBuilderParameters;
import java.security.cert.X509CRL;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;
import javax.net.ssl.CertPathTrustManagerParameters;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509KeyManager;
import javax.security.auth.x500.X500Principal;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A connection's trust store and key store. They are read again for each line. */
final class Certificates {
    private static final Logger LOG = LoggerFactory.getLogger(Certificates.class);
    /** Java's custom, which {@code baton cert} follows. */
    private static final String DEFAULT_PASSWORD = "changeit";
    private static final String CRL_NUMBER = "2.5.29.20";

    private final Security security;
    private SSLContext latest;

    private interface Reading<T> {
        T from(Path file) throws IOException, GeneralSecurityException;
    }

    Certificates(Security security) throws Refusal {
        this.security = security;
        latest = load();
    }

    /** Files with a fault, perhaps half written, leave the old ones in use. */
    synchronized SSLContext context() {
        try {
            latest = load();
        } catch (Refusal fault) {
            LOG.warn("Keeping the certificates that were read before: {}", fault.getMessage());
        }
        return latest;
    }

    private SSLContext load() throws Refusal {
        KeyManager[] keys = read(security.keyStore(), this::keyManagers);
        KeyStore authorities = read(security.trustStore(), this::authorities);
        Collection<?> lists = read(security.revocationList(), Certificates::revocationLists);
        try {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(keys, trustManagers(authorities, lists), null);
            return context;
        } catch (GeneralSecurityException fault) {
            throw Reason.KEY_REPOSITORY_ERROR.because("TLS cannot be set up", fault);
        }
    }

    private static <T> T read(String file, Reading<T> reading) throws Refusal {
        try {
            if (file != null && !Files.isReadable(Path.of(file))) {
                throw Reason.KEY_REPOSITORY_ERROR.because(file + " is missing or cannot be read");
            }
            return file == null ? null : reading.from(Path.of(file));
        } catch (IOException | GeneralSecurityException | IllegalArgumentException fault) {
            throw Reason.KEY_REPOSITORY_ERROR.because(file + " cannot be used", fault);
        }
    }

    private KeyManager[] keyManagers(Path file) throws IOException, GeneralSecurityException {
        char[] password = orDefault(security.keyStorePassword());
        KeyStore store = storeOrNull(file, password);
        if (store == null) {
            throw new KeyStoreException("it is not PKCS#12 or JKS");
        }
        for (String alias : Collections.list(store.aliases())) {
            if (store.isKeyEntry(alias)) {
                KeyManagerFactory factory = KeyManagerFactory.getInstance("SunX509");
                factory.init(store, password);
                X509KeyManager keys = (X509KeyManager) factory.getKeyManagers()[0];
                return new KeyManager[] {new AnyIssuer(keys)};
            }
        }
        throw new KeyStoreException("it has no private key");
    }

    private KeyStore authorities(Path file) throws IOException, GeneralSecurityException {
        KeyStore store = storeOrNull(file, orDefault(security.trustStorePassword()));
        if (store == null) {
            store = KeyStore.getInstance("PKCS12");
            store.load(null, null);
            try (InputStream input = Files.newInputStream(file)) {
                for (Certificate certificate : x509().generateCertificates(input)) {
                    store.setCertificateEntry("ca" + store.size(), certificate);
                }
            }
        }
        if (store.size() == 0) {
            throw new KeyStoreException("it has no certificate");
        }
        return store;
    }

    private static KeyStore storeOrNull(Path file, char[] password)
            throws IOException, GeneralSecurityException {
        try {
            return KeyStore.getInstance(file.toFile(), password);
        } catch (KeyStoreException ofNoKnownFormat) {
            return null;
        }
    }

    private static Collection<?> revocationLists(Path file)
            throws IOException, GeneralSecurityException {
        try (InputStream input = Files.newInputStream(file)) {
            Collection<?> lists = x509().generateCRLs(input);
            if (lists.isEmpty()) {
                throw new CRLException("it has no revocation list");
            }
            return newestOfEachIssuer(lists);
        }
    }

    /** The JDK heeds one list of an issuer, and not always the newest. */
    private static Collection<X509CRL> newestOfEachIssuer(Collection<?> lists) {
        Comparator<X509CRL> byAge =
                Comparator.comparing(X509CRL::getThisUpdate).thenComparing(Certificates::number);
        Map<X500Principal, X509CRL> newest = new HashMap<>();
        for (Object each : lists) {
            X509CRL list = (X509CRL) each;
            newest.merge(list.getIssuerX500Principal(), list, BinaryOperator.maxBy(byAge));
        }
        return newest.values();
    }

    /** The extension's encoding grows with the number. */
    private static BigInteger number(X509CRL list) {
        byte[] encoded = list.getExtensionValue(CRL_NUMBER);
        return encoded == null ? BigInteger.ZERO : new BigInteger(1, encoded);
    }

    /** Without authorities, the JVM's own. */
    private static TrustManager[] trustManagers(KeyStore authorities, Collection<?> lists)
            throws GeneralSecurityException {
        TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
        if (lists == null) {
            factory.init(authorities);
        } else if (authorities == null) {
            throw new KeyStoreException("a revocationList needs a trustStore");
        } else {
            PKIXBuilderParameters parameters = new PKIXBuilderParameters(authorities, null);
            parameters.addCertStore(
                    CertStore.getInstance("Collection", new CollectionCertStoreParameters(lists)));
            factory.init(new CertPathTrustManagerParameters(parameters));
        }
        return factory.getTrustManagers();
    }

    private static CertificateFactory x509() throws GeneralSecurityException {
        return CertificateFactory.getInstance("X.509");
    }

    private static char[] orDefault(String password) {
        return Objects.requireNonNullElse(password, DEFAULT_PASSWORD).toCharArray();
    }
}
