package baton.jms;

import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * {@code amqp://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]}.
 *
 * <p>No error quotes the URL: in a malformed one, any part may be the password.
 */
record BrokerUrl(String user, String password, List<URI> addresses) {
    private static final String SCHEME = "amqp://";
    private static final int DEFAULT_PORT = 5672;
    private static final Pattern ADDRESS = Pattern.compile("(\\[[^]]*]|[^:]*)(?::([^:]*))?");

    static BrokerUrl parse(String url) {
        String text = url == null ? "" : url.strip();
        if (text.regionMatches(true, 0, "amqps://", 0, "amqps://".length())) {
            throw malformed("this client does not support TLS (amqps://)");
        } else if (!text.regionMatches(true, 0, SCHEME, 0, SCHEME.length())) {
            throw malformed("the URL does not start with amqp://");
        }
        int at = text.lastIndexOf('@');
        String hosts = text.substring(Math.max(at + 1, SCHEME.length())).replaceFirst("/$", "");
        if (hosts.matches(".*[/?#].*")) {
            throw malformed("the URL has a path or options");
        }
        List<URI> addresses = new ArrayList<>();
        for (String address : hosts.split(",", -1)) {
            addresses.add(parseAddress(address.strip()));
        }
        if (at < 0) {
            return new BrokerUrl(null, null, addresses);
        }
        String[] credentials = text.substring(SCHEME.length(), at).split(":", 2);
        String password = credentials.length == 2 ? unescape(credentials[1]) : "";
        return new BrokerUrl(unescape(credentials[0]), password, addresses);
    }

    private static URI parseAddress(String text) {
        Matcher parts = ADDRESS.matcher(text);
        if (!parts.matches()) {
            throw malformed("an IPv6 address needs brackets, as in [::1]:5672");
        } else if (parts.group(1).isEmpty()) {
            throw malformed("the URL lacks a host");
        }
        String digits = parts.group(2) == null ? String.valueOf(DEFAULT_PORT) : parts.group(2);
        int port = digits.matches("\\d{1,5}") ? Integer.parseInt(digits) : 0;
        if (port < 1 || port > 65535) {
            throw malformed("the URL has a port that is not from 1 to 65535");
        }
        try {
            return new URI("amqp", null, parts.group(1), port, null, null, null);
        } catch (URISyntaxException quotesTheUrl) {
            throw malformed("the URL has a malformed host name or IPv6 address");
        }
    }

    private static String unescape(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), StandardCharsets.UTF_8);
        } catch (IllegalArgumentException quotesTheUrl) {
            throw malformed("the URL's user or password has a bad % escape; write % as %25");
        }
    }

    private static IllegalArgumentException malformed(String cause) {
        return new IllegalArgumentException(Reason.OPTIONS_ERROR.describe(
                cause + ". Use amqp://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]."));
    }

    /** Without the user and password. */
    @Override
    public String toString() {
        return SCHEME + String.join(",", addresses.stream().map(URI::getAuthority).toList());
    }
}
