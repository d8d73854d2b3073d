package baton.jms;

import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** MQ's client-connection channel: the client channel to enter by, and where. */
record ClientChannel(String name, List<URI> addresses) {
    static final int MOST_ADDRESSES = 64;
    static final String DEFAULT_PORT = "1414";
    private static final Pattern CONNECTION_NAME = Pattern.compile("([^()]*+)(?:\\(([^()]*+)\\))?");

    /** {@code CHANNEL/TCP/host(port)[,host(port)...]}, or an IllegalArgumentException. */
    static ClientChannel parse(String text, boolean isTls) {
        // A channel's name may have slashes.
        int second = text.lastIndexOf('/');
        int first = text.lastIndexOf('/', second - 1);
        if (first < 0 || text.contains("://")) {
            throw new IllegalArgumentException("expected CHANNEL/TCP/host(port)");
        }
        String transport = text.substring(first + 1, second).strip();
        if (!transport.equalsIgnoreCase("TCP")) {
            throw new IllegalArgumentException("the transport must be TCP, not " + transport);
        }
        String[] names =
                ClientIni.unquoted(text.substring(second + 1)).split(",", MOST_ADDRESSES + 1);
        if (names.length > MOST_ADDRESSES) {
            throw new IllegalArgumentException("it has more than " + MOST_ADDRESSES + " addresses");
        }
        List<URI> addresses = new ArrayList<>();
        for (String name : names) {
            Matcher parts = CONNECTION_NAME.matcher(name.strip());
            if (!parts.matches()) {
                throw new IllegalArgumentException("expected host(port), not " + name);
            }
            String port = parts.group(2) == null ? DEFAULT_PORT : parts.group(2);
            addresses.add(address(isTls, parts.group(1), port));
        }
        return new ClientChannel(checkedName(text.substring(0, first)), addresses);
    }

    static String checkedName(String name) {
        if (!name.strip().matches("[\\w./%-]{1,255}")) {
            throw new IllegalArgumentException("`" + name + "` is not the name of a channel");
        }
        return name.strip();
    }

    static URI address(boolean isTls, String hostText, String portText) {
        String host = hostText.strip();
        int port = portText.strip().matches("\\d{1,5}") ? Integer.parseInt(portText.strip()) : 0;
        if (port < 1 || port > 65535) {
            throw new IllegalArgumentException("a port is from 1 to 65535, not " + portText);
        } else if (host.matches("[^:]*:\\d+")) {
            throw new IllegalArgumentException(
                    "the port of " + host + " goes apart from the host, as in host(1414)");
        }
        try {
            // URI would find a login or a path in other characters.
            if (host.matches("[\\w.:%\\[\\]-]{1,255}")) {
                return BrokerUrl.address(isTls, host, port);
            }
        } catch (URISyntaxException malformed) {
            // Reported below.
        }
        throw new IllegalArgumentException("`" + host + "` is not a host name or address");
    }

    boolean isTls() {
        return BrokerUrl.isTls(addresses.get(0));
    }

    BrokerUrl url() {
        return new BrokerUrl(null, null, addresses, Map.of("channel", name));
    }
}
