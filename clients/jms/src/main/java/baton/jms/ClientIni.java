package baton.jms;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The keys of {@code mqclient.ini} that say where a queue manager is. */
final class ClientIni {
    static final String SERVER = "ServerConnectionParms";
    static final String DIRECTORY = "ChannelDefinitionDirectory";
    static final String FILE = "ChannelDefinitionFile";
    private static final List<String> KEYS = List.of(SERVER, DIRECTORY, FILE);
    private static final Pattern HEADING =
            Pattern.compile("(?:(\\w++)\\s*+:|\\[\\s*+(\\w++)\\s*+])\\s*+(?:[#;].*)?");
    private static final Pattern COMMENT = Pattern.compile("[ \\t][#;]");

    /** A value, and the variable or line that it came from. */
    record Value(String text, String origin) {
    }

    private ClientIni() {
    }

    /** By the constants above. An empty value counts as none. */
    static Map<String, Value> parse(ConfigurationFile file) throws Refusal {
        Map<String, Value> values = new HashMap<>();
        String stanza = "";
        String[] lines = file.text().split("\n");
        for (int index = 0; index < lines.length; index++) {
            String line = lines[index].replace('\u00a0', ' ').strip();
            if (line.isEmpty() || "#;*".indexOf(line.charAt(0)) >= 0) {
                continue;
            }
            Matcher heading = HEADING.matcher(line);
            if (heading.matches()) {
                stanza = heading.group(heading.group(1) != null ? 1 : 2).toUpperCase(Locale.ROOT);
            } else {
                read(line, stanza.equals("CHANNELS"), file.at(index + 1), values);
            }
        }
        return values;
    }

    private static void read(String line, boolean isInChannels, String where,
            Map<String, Value> values) throws Refusal {
        String[] pair = COMMENT.split(line, 2)[0].split("=", 2);
        String key = KEYS.stream().filter(pair[0].strip()::equalsIgnoreCase).findAny().orElse(null);
        if (isInChannels && pair.length < 2) {
            throw ConfigurationFile.fault(where, "expected Key=Value, or a heading such as SSL:");
        } else if (key == null || pair.length < 2 || pair[1].isBlank()) {
            return;
        } else if (!isInChannels) {
            throw ConfigurationFile.fault(where, key + " belongs under the heading CHANNELS:");
        } else if (pair[1].indexOf('\uFFFD') >= 0) {
            throw ConfigurationFile.fault(where, "it is not UTF-8; save it as that");
        }
        String text = unquoted(pair[1]);
        Value earlier = values.putIfAbsent(key, new Value(text, where));
        if (earlier != null && !earlier.text().equals(text)) {
            throw ConfigurationFile.fault(where,
                    key + " has another value at " + earlier.origin() + "; remove one");
        }
    }

    /** Windows's {@code set} keeps the quotes that a Unix shell would remove. */
    static String unquoted(String text) {
        return text.strip().replaceFirst("(?s)^([\"'])(.*)\\1$", "$2").strip();
    }
}
