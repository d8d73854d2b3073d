package baton.jms;

import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * {@code amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][?OPTION=VALUE&...]}.
 *
 * <p>No error quotes the URL: in a malformed one, any part may be the password.
 */
record BrokerUrl(String user, String password, List<URI> addresses, Map<String, String> options) {
    private static final String PLAIN = "amqp";
    private static final String TLS = "amqps";
    private static final Map<String, String> DEFAULT_PORTS = Map.of(PLAIN, "5672", TLS, "5671");
    private static final List<String> OPTIONS =
            List.of("ca", "crl", "cert", "channel", "allow_plaintext_password");
    private static final Pattern ADDRESS = Pattern.compile("(\\[[^]]*]|[^:]*)(?::([^:]*))?");

    static BrokerUrl parse(String url) {
        String[] halves = (url == null ? "" : url.strip()).split("://", 2);
        String scheme = halves[0].toLowerCase(Locale.ROOT);
        if (halves.length < 2 || !DEFAULT_PORTS.containsKey(scheme)) {
            throw malformed("the URL does not start with amqp:// or amqps://");
        }
        int at = halves[1].lastIndexOf('@');
        String login = halves[1].substring(0, Math.max(at, 0));
        // Otherwise the rest of that option would be taken for the host, and given the password.
        if (OPTIONS.stream().anyMatch(name -> login.contains("?" + name + "="))) {
            throw malformed("an option of the URL has an @; write it as %40");
        }
        String[] rest = halves[1].substring(at + 1).split("\\?", 2);
        String hosts = rest[0].replaceFirst("/$", "");
        if (hosts.matches(".*[/#].*")) {
            throw malformed("the URL has a path");
        }
        List<URI> addresses = new ArrayList<>();
        for (String address : hosts.split(",", -1)) {
            addresses.add(parseAddress(scheme, address.strip()));
        }
        Map<String, String> options = rest.length == 2 ? parseOptions(rest[1]) : Map.of();
        if (at < 0) {
            return new BrokerUrl(null, null, addresses, options);
        }
        String[] credentials = login.split(":", 2);
        String password = credentials.length == 2 ? unescape(credentials[1]) : "";
        return new BrokerUrl(unescape(credentials[0]), password, addresses, options);
    }

    static boolean isTls(URI address) {
        return TLS.equals(address.getScheme());
    }

    private static Map<String, String> parseOptions(String text) {
        Map<String, String> options = new HashMap<>();
        for (String option : text.split("&")) {
            String[] pair = option.split("=", 2);
            if (!OPTIONS.contains(pair[0])) {
                throw malformed("the URL has options other than " + String.join(", ", OPTIONS));
            } else if (pair.length < 2 || pair[1].isEmpty()) {
                throw malformed("the URL's option " + pair[0] + " has no value");
            } else if (pair[0].startsWith("allow_") && !pair[1].matches("true|false")) {
                throw malformed("the URL's option " + pair[0] + " must be true or false");
            }
            options.put(pair[0], unescape(pair[1]));
        }
        return options;
    }

    private static URI parseAddress(String scheme, String text) {
        Matcher parts = ADDRESS.matcher(text);
        if (!parts.matches()) {
            throw malformed("an IPv6 address needs brackets, as in [::1]:5672");
        } else if (parts.group(1).isEmpty()) {
            throw malformed("the URL lacks a host");
        }
        String digits = parts.group(2) == null ? DEFAULT_PORTS.get(scheme) : parts.group(2);
        int port = digits.matches("\\d{1,5}") ? Integer.parseInt(digits) : 0;
        if (port < 1 || port > 65535) {
            throw malformed("the URL has a port that is not from 1 to 65535");
        }
        try {
            return new URI(scheme, null, parts.group(1), port, null, null, null);
        } catch (URISyntaxException quotesTheUrl) {
            throw malformed("the URL has a malformed host name or IPv6 address");
        }
    }

    private static String unescape(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), StandardCharsets.UTF_8);
        } catch (IllegalArgumentException quotesTheUrl) {
            throw malformed("the URL has a bad % escape; write % as %25");
        }
    }

    private static IllegalArgumentException malformed(String cause) {
        return new IllegalArgumentException(Reason.OPTIONS_ERROR.describe(
                cause + ". Use amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]."));
    }

    /** Without the user, the password and the options. */
    @Override
    public String toString() {
        return addresses.get(0).getScheme() + "://"
                + String.join(",", addresses.stream().map(URI::getAuthority).toList());
    }
}
