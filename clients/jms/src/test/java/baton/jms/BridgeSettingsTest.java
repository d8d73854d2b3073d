package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.bridge.Mistakes;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each mistake ends the bridge, with the name of the setting and the cause. */
class BridgeSettingsTest extends BridgeFixture {
    private static final String LANE = "import.a.from = queue:A\n";

    @BeforeAll
    static void prepare() throws Exception {
        Files.writeString(home.resolve("wrong"), "hunter2\n");
        broker.run("queue", "create", "FORGETS", "dedup_window=0");
        broker.run("queue", "create", "ALIAS", "type=alias", "target=FORGETS");
        broker.run("queue", "create", "STRICT", "order=strict");
        broker.run("topic", "create", "few.>", "dedup_max_ids=5");
    }

    /** Each change replaces its setting. One without a value only removes it. */
    private static String changed(String changes) {
        String settings = connections() + LANE;
        for (String change : changes.split(";")) {
            String key = change.split("=")[0].strip();
            settings = settings.replaceAll("(?m)^" + Pattern.quote(key) + " = .*\n", "")
                    + (change.contains("=") ? change + "\n" : "");
        }
        return settings;
    }

    private static void assertMistake(String settings, String setting, String cause)
            throws Exception {
        String said = Mistakes.in(file(settings));
        assertTrue(said.startsWith(setting) && said.contains(cause), said);
        assertFalse(said.contains("hunter2"), said);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            name                             | name:                  | is missing
            name = a b                       | name:                  | letters
            baton.url = ftp://u:hunter2@h    | baton.url:             | amqp://
            baton.password = hunter2         | baton.user:            | is missing
            baton.ulr = x                    | baton.ulr:             | There are baton.url
            provider.jars = nowhere.jar      | provider.jars:         | no such file
            provider.jars = wrong            | provider.jars:         | cannot be read
            provider.jars = activemq         | provider.jars:         | has no jar
            provider.jars = lib/application.jar | provider.jndi.java  | no jar in provider.jars
            provider.password = hunter2      | provider.password_file | together
            provider.password_file = nowhere | provider.password_file | no such file
            provider.lookup_destinations = 1 | provider.lookup_dest   | true or false
            object_classes = maxdepth=x      | object_classes:        | x
            import.a.from = A                | import.a.from:         | queue:NAME
            import.a.from = topic:a.>        | import.a.to:           | one destination
            import.a.from                    | /                      | has no lane
            import.b.to = queue:B            | import.b.from:         | is missing
            import.from = queue:B            | import.from:           | import.NAME.SETTING
            import.a.batch = 0               | import.a.batch:        | from 1 to 10000
            import.a.selector =              | import.a.selector:     | has no value
            import.a.subscription = s        | import.a.subscription: | is for a topic
            import.a.dead_letter = queue:A   | import.a.dead_letter:  | other than the source
            import.a.id_property = x         | import.a.id_property:  | no such setting
            provider.factory = Nobody        | provider.factory:      | Nobody
            provider.factory = dynamicQueues/A | provider.factory:    | run the bridge of baton-jms
            provider.password_file = wrong   | provider.user or       | wrong password
            provider.lookup_destinations = true | import.a.from:      | NameNotFound
            import.a.selector = a = = 1      | import.a.selector:     | a = = 1
            import.a.to = queue:FORGETS      | import.a.to:           | dedup_window=0
            import.a.to = queue:ALIAS        | import.a.to:           | FORGETS has dedup_window=0
            import.a.to = topic:few.x        | import.a.batch:        | dedup_max_ids=5
            import.a.from;export.b.from = queue:B;export.b.selector = ( | export.b.selector: | 2459
            import.a.from;export.b.from = queue:STRICT;export.b.selector = a | export.b.from: | 2046
            """)
    void aMistakeIsNamed(String changes, String setting, String cause) throws Exception {
        assertMistake(changed(changes), setting, cause);
    }

    @Test
    void aSettingMadeTwiceIsAMistake() throws Exception {
        assertMistake(connections() + LANE + LANE, "import.a.from:", "twice");
    }

    @Test
    void aSecuredQueueManagerRefusesAWrongPasswordAndAnUnknownQueue(@TempDir Path directory)
            throws Exception {
        Broker secured = closing(new Broker(directory, false));
        String login = "baton.url = " + secured.url() + ";baton.user = admin;baton.password_file =";
        assertMistake(changed(login + "wrong"), "baton.user or baton.password:", "2035");
        assertMistake(changed(login + directory.resolve("data/admin.secret")),
                "import.a.to:", "2085");
    }

    @Test
    void theProgramSaysSoOnOneLineAndExitsWith2() throws Exception {
        Path missing = home.resolve("missing.properties");
        BridgeProcess bridge = closing(new BridgeProcess(missing));
        assertEquals(2, bridge.awaitExit());
        assertEquals("bridge: " + missing + ": no such file\n", bridge.log());
    }
}
