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
 * {@code amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][?OPTION=VALUE&...]}, or the same as EMS
 * writes it: {@code tcp://HOST:PORT,tcp://HOST:PORT}.
 *
 * <p>No error quotes the URL: in a malformed one, any part may be the password.
 */
record BrokerUrl(String user, String password, List<URI> addresses, Map<String, String> options) {
    private static final String PLAIN = "amqp";
    private static final String TLS = "amqps";
    private static final Map<String, Scheme> SCHEMES = Map.of(
            PLAIN, new Scheme(PLAIN, "5672", false),
            TLS, new Scheme(TLS, "5671", false),
            "tcp", new Scheme(PLAIN, "7222", true),
            "tibjmsnaming", new Scheme(PLAIN, "7222", true),
            "ssl", new Scheme(TLS, "7243", true));
    private static final List<String> OPTIONS =
            List.of("ca", "crl", "cert", "channel", "allow_plaintext_password");
    private static final Pattern ADDRESS = Pattern.compile("(\\[[^]]*]|[^:]*)(?::([^:]*))?");

    private record Scheme(String protocol, String defaultPort, boolean isOfEms) {
    }

    static BrokerUrl parse(String url) {
        return parse(url, List.of());
    }

    /** An address that is only a port stands for that port on each of the hosts. */
    static BrokerUrl parse(String url, List<String> impliedHosts) {
        String[] halves = (url == null ? "" : url.strip()).split("://", 2);
        Scheme scheme = schemeNamed(halves.length < 2 ? "" : halves[0]);
        int at = halves[1].lastIndexOf('@');
        String login = halves[1].substring(0, Math.max(at, 0));
        // Otherwise the rest of that option would be taken for the host, and given the password.
        if (OPTIONS.stream().anyMatch(name -> login.contains("?" + name + "="))) {
            throw malformed("an option of the URL has an @; write it as %40");
        } else if (SCHEMES.keySet().stream().anyMatch(name -> login.contains(name + "://"))) {
            throw malformed("the URL has a login after its first address");
        }
        String[] rest = halves[1].substring(at + 1).split("\\?", 2);
        List<URI> addresses = new ArrayList<>();
        for (String address : rest[0].split("[,|]", -1)) {
            addresses.addAll(parseListed(scheme, address.strip(), impliedHosts));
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

    static URI address(boolean isTls, String host, int port) throws URISyntaxException {
        return new URI(isTls ? TLS : PLAIN, null, host, port, null, null, null);
    }

    private static Scheme schemeNamed(String name) {
        Scheme scheme = SCHEMES.get(name.toLowerCase(Locale.ROOT));
        if (scheme == null) {
            throw malformed("the URL does not start with amqp://, amqps://, tcp:// or ssl://");
        }
        return scheme;
    }

    private static List<URI> parseListed(Scheme first, String text, List<String> impliedHosts) {
        String[] halves = text.split("://", 2);
        Scheme scheme = halves.length == 2 ? schemeNamed(halves[0]) : first;
        String address = halves[halves.length - 1].replaceFirst("/$", "");
        if (!scheme.protocol().equals(first.protocol())) {
            throw malformed("the URL has addresses both with and without TLS");
        } else if (address.matches(".*[/#].*")) {
            throw malformed("the URL has a path");
        } else if (!address.matches(":?\\d+")) {
            return List.of(parseAddress(scheme, address));
        } else if (impliedHosts.isEmpty() && !scheme.isOfEms()) {
            throw malformed("the URL lacks a host");
        }
        String port = address.replace(":", "");
        return (impliedHosts.isEmpty() ? List.of("localhost") : impliedHosts).stream()
                .map(host -> parseAddress(scheme, host + ":" + port)).toList();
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

    private static URI parseAddress(Scheme scheme, String text) {
        Matcher parts = ADDRESS.matcher(text);
        if (!parts.matches()) {
            throw malformed("an IPv6 address needs brackets, as in [::1]:5672");
        } else if (parts.group(1).isEmpty()) {
            throw malformed("the URL lacks a host");
        }
        String digits = parts.group(2) == null ? scheme.defaultPort() : parts.group(2);
        int port = digits.matches("\\d{1,5}") ? Integer.parseInt(digits) : 0;
        if (port < 1 || port > 65535) {
            throw malformed("the URL has a port that is not from 1 to 65535");
        }
        try {
            return address(TLS.equals(scheme.protocol()), parts.group(1), port);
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
