package baton.jms;

import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.qpid.jms.meta.JmsConnectionInfo;

/** How a connection protects itself and proves who it is. Any of the texts may be null. */
record Security(
        String trustStore,
        String trustStorePassword,
        String revocationList,
        String keyStore,
        String keyStorePassword,
        String channel,
        boolean allowsPlaintextPassword) {

    boolean namesFiles() {
        return Stream.of(trustStore, revocationList, keyStore).anyMatch(Objects::nonNull);
    }

    /**
     * The SASL mechanisms for an address. The second set, if any, is for a broker that offers none
     * of the first.
     *
     * <p>Left to itself, Qpid JMS would take a certificate over a named user, send a password in
     * the clear, and take SCRAM where only the password itself will do, as for a token.
     */
    List<String[]> mechanisms(URI address, JmsConnectionInfo info) {
        String[] proving = {"SCRAM-SHA-256"};
        if (isBlank(info.getUsername()) || isBlank(info.getPassword())) {
            return List.<String[]>of(new String[] {"EXTERNAL", "ANONYMOUS"});
        } else if (allowsPlaintextPassword || isProtected(address)) {
            return List.of(new String[] {"PLAIN"}, proving);
        }
        return List.<String[]>of(proving);
    }

    /** Without the passwords. */
    @Override
    public String toString() {
        return "Security[trustStore=" + trustStore + ", keyStore=" + keyStore + "]";
    }

    private static boolean isBlank(String text) {
        return text == null || text.isEmpty();
    }

    private static boolean isProtected(URI address) {
        try {
            return BrokerUrl.isTls(address) || Arrays.stream(
                    InetAddress.getAllByName(address.getHost()))
                    .allMatch(InetAddress::isLoopbackAddress);
        } catch (UnknownHostException unknown) {
            return false;
        }
    }
}
