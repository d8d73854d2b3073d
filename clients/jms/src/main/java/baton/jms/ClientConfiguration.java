package baton.jms;

import baton.jms.ClientIni.Value;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Finds a queue manager as IBM MQ's clients do. The first source that is there decides, and a fault
 * in it is never a reason to try the next.
 */
record ClientConfiguration(
        Map<String, String> variables, Path workingDirectory, Path home, Random random) {
    private static final String INI = "mqclient.ini";
    private static final String DEFAULT_TABLE = "AMQCLCHL.TAB";
    private static final String DEFAULT_URL = "amqp://127.0.0.1:5672";

    static ClientConfiguration ofThisProcess() {
        return new ClientConfiguration(System.getenv(), Path.of(""),
                Path.of(System.getProperty("user.home", "")), new Random());
    }

    /** The first two are the application's, and may be null. */
    BrokerUrl locate(String ccdtUrl, String queueManager, boolean hasCertificates) throws Refusal {
        if (ccdtUrl != null) {
            return fromTable(fileAt(new Value(ccdtUrl.strip(), "ccdtUrl")), queueManager);
        } else if (variable("MQSERVER") != null) {
            return fromServer(variable("MQSERVER"), hasCertificates);
        }
        Map<String, Value> ini = ini();
        if (ini.containsKey(ClientIni.SERVER)) {
            return fromServer(ini.get(ClientIni.SERVER), hasCertificates);
        }
        ConfigurationFile table = table(ini);
        return table == null ? BrokerUrl.parse(DEFAULT_URL) : fromTable(table, queueManager);
    }

    private static BrokerUrl fromServer(Value server, boolean isTls) throws Refusal {
        try {
            return ClientChannel.parse(server.text(), isTls).url();
        } catch (IllegalArgumentException bad) {
            throw ConfigurationFile.fault(server.origin(), bad.getMessage());
        }
    }

    private BrokerUrl fromTable(ConfigurationFile table, String queueManager) throws Refusal {
        return ChannelTable.choose(table, queueManager, random).url();
    }

    private Map<String, Value> ini() throws Refusal {
        Value named = variable("MQCLNTCF");
        if (named != null) {
            return ClientIni.parse(ConfigurationFile.read(path(named), named.origin()));
        }
        for (Path directory : List.of(workingDirectory, dataDirectory(), home)) {
            if (Files.exists(directory.resolve(INI))) {
                return ClientIni.parse(
                        ConfigurationFile.read(directory.resolve(INI), "its usual place"));
            }
        }
        return Map.of();
    }

    /** Null if none is named, and there is no default one. */
    private ConfigurationFile table(Map<String, Value> ini) throws Refusal {
        if (variable("MQCCDTURL") != null) {
            return fileAt(variable("MQCCDTURL"));
        }
        Value directory = variableOr("MQCHLLIB", ini.get(ClientIni.DIRECTORY));
        Value file = variableOr("MQCHLTAB", ini.get(ClientIni.FILE));
        Path parent = directory == null ? dataDirectory() : pathAt(directory);
        Path table = parent.resolve(file == null ? Path.of(DEFAULT_TABLE) : plainPath(file));
        if (directory != null || file != null) {
            return ConfigurationFile.read(table, (file != null ? file : directory).origin());
        }
        // IBM's own client may be installed too, with a table that was never meant for this one.
        return Files.isRegularFile(table) && !isBinary(table)
                ? ConfigurationFile.read(table, "its usual place") : null;
    }

    private static boolean isBinary(Path table) {
        byte[] mark = "AMQR".getBytes(StandardCharsets.US_ASCII);
        try (InputStream input = Files.newInputStream(table)) {
            return Arrays.equals(mark, input.readNBytes(mark.length));
        } catch (IOException reportedWhenItIsRead) {
            return false;
        }
    }

    private ConfigurationFile fileAt(Value url) throws Refusal {
        return ConfigurationFile.read(pathAt(url), url.origin());
    }

    /** No message quotes another URL, which may have a password. */
    private Path pathAt(Value url) throws Refusal {
        String text = url.text();
        if (text.matches("(?is)file:(//(localhost)?/.*|(?!//).*)")) {
            // On Windows a drive follows the slash.
            String path = text.replaceFirst("(?i)^file:(//(localhost)?)?(/(?=[a-z]:))?", "");
            try {
                text = URLDecoder.decode(path.replace("+", "%2B"), StandardCharsets.UTF_8);
            } catch (IllegalArgumentException bad) {
                throw ConfigurationFile.fault(url.origin(), "it has a bad % escape");
            }
        } else if (text.contains("://")) {
            throw ConfigurationFile.fault(url.origin(), "only a file on this host can be read;"
                    + " fetch it, and give its path or file:///PATH");
        }
        return path(new Value(text, url.origin()));
    }

    private Path dataDirectory() throws Refusal {
        return path(variableOr("MQ_DATA_PATH", new Value("/var/mqm", "the default")));
    }

    private Path path(Value value) throws Refusal {
        return workingDirectory.resolve(plainPath(value));
    }

    private static Path plainPath(Value value) throws Refusal {
        try {
            return Path.of(value.text());
        } catch (InvalidPathException bad) {
            throw ConfigurationFile.fault(value.origin(), "it is not a path: " + bad.getReason());
        }
    }

    private Value variable(String name) {
        return variableOr(name, null);
    }

    private Value variableOr(String name, Value otherwise) {
        String text = ClientIni.unquoted(variables.getOrDefault(name, ""));
        return text.isEmpty() ? otherwise : new Value(text, name);
    }
}
