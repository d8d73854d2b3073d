package baton.jms;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.internal.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** These only read files: nothing connects to the hosts that they name. */
class ClientConfigurationTest {
    private static final String INI = "# 订单\nTCP:\n  KeepAlive=Yes\n\nCHANNELS:\n"
            + "  ServerConnectionParms=APP/TCP/a.test(7)\n";

    @TempDir
    Path directory;
    private final Map<String, String> variables = new HashMap<>();
    private final Random random = new Random(8);

    @BeforeEach
    void keepToTheDirectory() {
        variables.put("MQ_DATA_PATH", "data");
    }

    private ClientConfiguration configuration() {
        return new ClientConfiguration(variables, directory, directory.resolve("home"), random);
    }

    private static String shown(BrokerUrl url) {
        return url.options().get("channel") + " " + url;
    }

    private String found(String queueManager) throws Refusal {
        return shown(configuration().locate(null, queueManager, false));
    }

    private void assertFault(String queueManager, int code, String words) {
        Refusal fault = assertThrows(Refusal.class, () -> found(queueManager));
        assertEquals(code, fault.code(), fault::getMessage);
        assertTrue(fault.getMessage().contains(words), fault::getMessage);
        assertFalse(fault.getMessage().contains("secret"), fault::getMessage);
    }

    private Path write(String name, String text) throws IOException {
        Files.createDirectories(directory.resolve(name).getParent());
        return Files.writeString(directory.resolve(name), text);
    }

    private static String channel(String name, String manager, String host, String more) {
        return """
                {"name": "%s", "type": "clientConnection",
                 "clientConnection": {"queueManager": "%s", "connection": [{"host": "%s"}]}%s}"""
                .formatted(name, manager, host, more);
    }

    private static String tableOf(String... channels) {
        return "{\"channel\": [\n" + String.join(",\n", channels) + "]}\n";
    }

    private void useTable(String text) throws IOException {
        variables.put("MQCCDTURL", write("t.json", text).toString());
    }

    private static String weight(int share) {
        return ", \"connectionManagement\": {\"clientWeight\": " + share + "}";
    }

    @Test
    void eachSourceOutranksThoseBeforeIt() throws Exception {
        for (String name : List.of("data/AMQCLCHL.TAB", "ini/b", "env/b", "env/c", "u rl", "app")) {
            write(name, tableOf(channel(name.replace(" ", ""), "", "h.test", "")));
        }
        List<String> order = new ArrayList<>();
        Callable<Boolean> note = () -> order.add(found(null).split(" ")[0]);
        note.call();
        write("home/mqclient.ini",
                "CHANNELS:\nChannelDefinitionDirectory=ini\nChannelDefinitionFile=b");
        note.call();
        for (Map.Entry<String, String> variable : List.of(Map.entry("MQCHLLIB", "env"),
                Map.entry("MQCHLTAB", "c"),
                Map.entry("MQCCDTURL", directory.resolve("u rl").toUri().toString()))) {
            variables.put(variable.getKey(), variable.getValue());
            note.call();
        }
        for (String name : List.of("data/mqclient.ini", "mqclient.ini")) {
            write(name, "CHANNELS:\nServerConnectionParms=" + name + "/TCP/h.test");
            note.call();
        }
        variables.put("MQCLNTCF", write("named.ini", INI).toString());
        variables.put("MQSERVER", " ");
        note.call();
        variables.put("MQSERVER", "SERVER/TCP/h.test");
        note.call();
        assertEquals(List.of("data/AMQCLCHL.TAB", "ini/b", "env/b", "env/c", "url",
                "data/mqclient.ini", "mqclient.ini", "APP", "SERVER"), order);
        assertEquals("app amqp://h.test:1414", shown(configuration().locate("app", null, false)));
    }

    @Test
    void aBinaryTableIsRefusedOnlyIfItIsNamed() throws Exception {
        assertEquals("null amqp://127.0.0.1:5672", found(null));
        write("data/AMQCLCHL.TAB", "AMQR\0\0");
        assertEquals("null amqp://127.0.0.1:5672", found(null));
        variables.put("MQCHLLIB", "data");
        assertFault(null, 2046, "binary CCDT");
    }

    @Test
    void readsMqserverAsPeopleSetIt() throws Exception {
        variables.put("MQSERVER", "\" A/B / tcp / one.test ( 7 ), ::1(8),two.test\"");
        assertEquals("A/B amqp://one.test:7,[::1]:8,two.test:1414", found(null));
        assertTrue(configuration().locate(null, null, true).toString().startsWith("amqps://"));
        variables.put("MQSERVER", "A/TCP/'one.test(7),two.test'");
        assertEquals("A amqp://one.test:7,two.test:1414", found(null));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            MQSERVER  | host(1414)              | MQSERVER: expected CHANNEL/TCP
            MQSERVER  | amqp://u:secret@host    | expected CHANNEL/TCP
            MQSERVER  | A/LU62/host             | must be TCP
            MQSERVER  | /TCP/host               | not the name of a channel
            MQSERVER  | A/TCP/host:1414         | as in host(1414)
            MQSERVER  | A/TCP/host(1414         | expected host(port)
            MQSERVER  | A/TCP/host(70000)       | 1 to 65535
            MQSERVER  | A/TCP/host,             | not a host
            MQSERVER  | A/TCP/u@host            | not a host
            MQCLNTCF  | nowhere                 | (from MQCLNTCF): there is no such file
            MQCHLTAB  | nowhere                 | (from MQCHLTAB): there is no such file
            MQCCDTURL | .                       | not a file
            MQCCDTURL | ftp://u:secret@h.test/t | MQCCDTURL: only a file on this host
            MQCCDTURL | file://h.test/t         | only a file on this host
            MQCCDTURL | file:///%zz             | escape
            """)
    void aBadVariableIsNamed(String name, String value, String words) {
        variables.put(name, value);
        assertFault(null, 2046, words);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ServerConnectionParms=B/TCP/b.test           | mqclient.ini:6; remove one
            ServerConnectionParms B/TCP/b.test           | mqclient.ini:7: expected Key=Value
            SSL:~ChannelDefinitionFile=x                 | mqclient.ini:8: ChannelDefinitionFile bel
            """)
    void anAmbiguousIniIsNamedByLine(String more, String words) throws Exception {
        write("mqclient.ini", INI + more.replace('~', '\n'));
        assertFault(null, 2046, words);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "h.test"       | "h.test", "port": 0       | t.json:3: an item of connection is wrong
            "h.test"       | "h.test", "HOST": "i"     | t.json:3: HOST is given twice
            "h.test"       | "h.test",                 | t.json:3: it is not JSON
            "host"         | "hots"                    | t.json:3: host is missing
            [{"host": "h.test"}] | {}                  | t.json:3: connection must be an array
            "connection"   | "connections"             | must list at least one host
            "channel"      | "channels"                | t.json:1: channel must list
            "name": "A"    | "name": "A B"             | t.json:2: name is wrong
            "type" | "transmissionSecurity": {"certificatePeerName": "CN=x"}, "type" | be enforced
            """)
    void aBadTableIsNamedByLine(String from, String to, String words) throws Exception {
        useTable(tableOf(channel("A", "", "h.test", "")).replace(from, to));
        assertFault(null, 2046, words);
    }

    @Test
    void filesReadAlikeHoweverTheyWereSaved() throws Exception {
        String table = tableOf(channel("APP", "", "a.test", ", \"general\": {\"d\": \"订单\"}"))
                .replace("\"}]", "\", \"port\": \"7\"}]");
        for (Map.Entry<String, String> source : Map.of("MQCLNTCF", INI, "MQCCDTURL", table)
                .entrySet()) {
            String text = source.getValue();
            String windows = "\uFEFF" + text.replace("\n", " \r\n").replace("  ", "\t");
            Path file = directory.resolve("saved");
            variables.put(source.getKey(), file.toString());
            for (byte[] bytes : List.of(windows.getBytes(UTF_8), windows.getBytes(UTF_16LE),
                    windows.getBytes(UTF_16BE), text.strip().replace('\n', '\r').getBytes(UTF_8),
                    text.toUpperCase(Locale.ROOT).getBytes(UTF_8), text.getBytes("GBK"),
                    text.replace("CHANNELS:", "[channels]").getBytes(ISO_8859_1))) {
                Files.write(file, bytes);
                assertEquals("app amqp://a.test:7", found(null).toLowerCase(Locale.ROOT));
            }
            Files.write(file, text.getBytes(UTF_16LE));
            assertFault(null, 2046, "byte-order mark");
            Files.writeString(file, text + " ".repeat(ConfigurationFile.MOST_BYTES));
            assertFault(null, 2046, "longer than 4 MiB");
            variables.remove(source.getKey());
        }
    }

    @Test
    void anIniMayHaveTheCommentsThatTheCommandLineTakes() throws Exception {
        write("mqclient.ini", INI.stripTrailing() + " # 订单\n* note\nChannelDefinitionFile= ;");
        assertEquals("APP amqp://a.test:7", found(null));
    }

    @Test
    void anyMutationGivesAnAddressOrAShortRefusal() throws Exception {
        String table = tableOf(channel("A", "", "a.test", weight(2)), channel("A", "", "::1", ""));
        for (Map.Entry<String, String> source : List.of(Map.entry("MQCLNTCF", INI),
                Map.entry("MQCCDTURL", table), Map.entry("MQSERVER", "A/TCP/a.test(7),::1(8)"))) {
            int refused = 0;
            for (int round = 0; round < 300; round++) {
                byte[] bytes = mutated(source.getValue().getBytes(UTF_8));
                variables.put(source.getKey(), source.getKey().equals("MQSERVER")
                        ? new String(bytes, UTF_8)
                        : Files.write(directory.resolve("mutated"), bytes).toString());
                try {
                    BrokerUrl url = configuration().locate(null, null, false);
                    assertEquals(url.addresses(), BrokerUrl.parse(url.toString()).addresses());
                } catch (Refusal fault) {
                    refused++;
                    assertTrue(fault.getMessage().matches("\\P{Cc}{1,9000}"), fault::getMessage);
                }
            }
            assertTrue(refused > 30 && refused < 300, source.getKey() + ": " + refused);
            variables.remove(source.getKey());
        }
    }

    /** A few bytes give way to nothing, to noise, or to as many as 20,000 copies of themselves. */
    private byte[] mutated(byte[] bytes) {
        String text = new String(bytes, ISO_8859_1);
        int from = random.nextInt(text.length());
        int to = Math.min(text.length(), from + 1 + random.nextInt(6));
        String middle = switch (random.nextInt(4)) {
            case 0 -> "";
            case 1 -> String.valueOf((char) random.nextInt(256));
            case 2 -> text.substring(from, to).repeat(2);
            default -> text.substring(from, to).repeat(random.nextInt(20_000));
        };
        return (text.substring(0, from) + middle + text.substring(to)).getBytes(ISO_8859_1);
    }

    @Test
    void theNameChoosesAmongChannels() throws Exception {
        String tls = ", \"transmissionSecurity\": {\"cipherSpecification\": \"ANY_TLS12\"}";
        useTable(tableOf(channel("A", "GROUP", "a.test", ""), channel("S", "QM2", "s.test", tls),
                channel("A", "GROUP", "b.test", ""), channel("A", "GROUP", "a.test", ""),
                channel("A", "MIXED", "a.test", ""), channel("A", "MIXED", "b.test", tls),
                channel("A", "TWO", "a.test", ""), channel("B", "TWO", "b.test", ""),
                "{\"name\": \"X\", \"type\": \"sender\"}"));
        assertEquals("A amqp://a.test:1414,b.test:1414", found("*GROUP"));
        assertEquals("S amqps://s.test:1414", found("QM2"));
        assertFault(null, 2058, "one of [GROUP, QM2, MIXED, TWO]");
        assertFault("qm2", 2058, "no channel has the queueManager qm2");
        assertFault("MIXED", 2046, "or neither");
        assertFault("TWO", 2046, "must have one name");
        useTable(tableOf(channel("A", "QM1", "a.test", ""), channel("B", " ", "b.test", "")));
        assertEquals("B amqp://b.test:1414", found("*"));
    }

    @Test
    void weightsShareOutTheConnections() throws Exception {
        useTable(tableOf(channel("A", "G", "light", weight(1)),
                channel("A", "G", "heavy", weight(9)), channel("A", "G", "first", weight(0))));
        Map<String, Integer> counts = new HashMap<>();
        for (int round = 0; round < 300; round++) {
            counts.merge(found(null).replace(":1414", ""), 1, Integer::sum);
        }
        int heavy = counts.get("A amqp://first,heavy,light");
        assertTrue(heavy > 250 && heavy < 290, counts::toString);
        assertEquals(300 - heavy, counts.get("A amqp://first,light,heavy"));
    }

    @Test
    void limitsAreKept() throws Exception {
        useTable("[".repeat(100_000));
        assertFault(null, 2046, "nesting depth");
        useTable(tableOf(IntStream.range(0, 65).mapToObj(n -> channel("A", "", "h" + n, ""))
                .toArray(String[]::new)));
        assertFault(null, 2046, "more than 64 addresses");
        variables.put("MQSERVER", "A/TCP/" + "h,".repeat(64) + "h");
        assertFault(null, 2046, "more than 64 addresses");
    }

    @Test
    void whatIsPrintedParsesAgainAndDamageIsOnlyEverRefused() throws Exception {
        for (int round = 0; round < 150; round++) {
            String name = "C" + Integer.toString(random.nextInt(1 << 30), 36) + "/._%";
            List<Integer> ports = random.ints(1, 65536).distinct().limit(1 + round % 4).boxed()
                    .toList();
            String expected = name + " amqp://"
                    + ports.stream().map(n -> "h" + n + ":" + n).collect(Collectors.joining(","));
            String ini = "CHANNELS:\n ServerConnectionParms=" + name + "/TCP/" + ports.stream()
                    .map(n -> "h" + n + "(" + n + ")").collect(Collectors.joining(","));
            Object connections =
                    ports.stream().map(n -> Map.of("host", "h" + n, "port", (long) n)).toList();
            String table = Json.print(Map.of("channel", List.of(Map.of(
                    "name", name, "clientConnection", Map.of("connection", connections)))));
            String variable = round % 2 == 0 ? "MQCLNTCF" : "MQCCDTURL";
            StringBuilder text = new StringBuilder(round % 2 == 0 ? ini : table);
            variables.put(variable, write("printed", text.toString()).toString());
            assertEquals(expected, found(null));
            for (int damage = 0; damage < 4; damage++) {
                String marks = "{}[]()\":,/=@%\\\n 0x";
                char mark = marks.charAt(random.nextInt(marks.length()));
                text.setCharAt(random.nextInt(text.length()), mark);
                write("printed", text.toString());
                try {
                    BrokerUrl url = configuration().locate(null, null, false);
                    assertEquals(url.addresses(), BrokerUrl.parse(url.toString()).addresses());
                } catch (Refusal fault) {
                    assertTrue(fault.getMessage().contains("printed:"), fault::getMessage);
                }
            }
            variables.remove(variable);
        }
    }
}
