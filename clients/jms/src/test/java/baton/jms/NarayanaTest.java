package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * With Narayana as transaction manager, a get and an insert happen exactly once, whichever process
 * is killed at whichever step. One kill meets a transaction paused at every step.
 */
class NarayanaTest extends Fixture {
    private static final List<String> TEXTS = numbers(NarayanaApplication.PAUSES);
    private static Database database;

    enum Victim {
        APPLICATION,
        BROKER,
        DATABASE
    }

    @TempDir
    private Path directory;
    private Process application;

    @BeforeAll
    static void startDatabase(@TempDir Path cluster) throws Exception {
        database = new Database(cluster);
        // With no key, a second insert would show.
        database.query("create table received (body text)");
    }

    @AfterAll
    static void stopDatabase() {
        database.close();
    }

    @BeforeEach
    void begin() throws Exception {
        database.query("delete from received");
        drain(new JmsQueue("IN"));
        drain(new JmsQueue("OUT"));
        put(new JmsQueue("IN"), TEXTS);
        startApplication();
    }

    @AfterEach
    void stopApplication() {
        application.destroyForcibly().onExit().join();
    }

    @ParameterizedTest
    @EnumSource
    void killedAtEachStepOfTwoPhaseCommit(Victim victim) throws Exception {
        pauseEverywhere();
        kill(victim);
        if (victim != Victim.APPLICATION) {
            tell("go on");
            assertEquals("done", hear());
        }
        restart(victim);
        assertTrue(inDoubt() > 0, "nothing is left to recover");
        recoverKilling(victim, new HashSet<>());
        finishAndCheck();
    }

    @ParameterizedTest
    @EnumSource
    void killedAtEachStepOfRecovery(Victim victim) throws Exception {
        pauseEverywhere();
        kill(Victim.APPLICATION);
        restart(Victim.APPLICATION);
        Set<String> steps = steps(List.of("commit", "rollback"), List.of(""));
        recoverKilling(victim, steps);
        assertEquals(Set.of(), steps, "recovery never came to these");
        finishAndCheck();
    }

    private static Set<String> steps(List<String> calls, List<String> suffixes) {
        Set<String> steps = new TreeSet<>();
        for (String when : List.of("before broker ", "after broker ",
                "before database ", "after database ")) {
            calls.forEach(call -> suffixes.forEach(suffix -> steps.add(when + call + suffix)));
        }
        return steps;
    }

    private void pauseEverywhere() throws Exception {
        tell("pause everywhere");
        Set<String> reached = new TreeSet<>();
        for (int pause = 0; pause < NarayanaApplication.PAUSES; pause++) {
            reached.add(hear());
        }
        assertEquals(steps(List.of("end", "prepare", "commit"),
                List.of(", broker first", ", broker last")), reached, this::log);
    }

    /** Recovers until nothing is in doubt, with a kill the first time it comes to each step. */
    private void recoverKilling(Victim victim, Set<String> steps) throws Exception {
        int roundsLeft = steps.size() + 3;
        while (inDoubt() > 0) {
            assertTrue(roundsLeft-- > 0, () -> "recovery does not finish: " + log());
            tell("recover");
            for (String step = hear(); !step.equals("done"); step = hear()) {
                if (steps.remove(step)) {
                    kill(victim);
                    restart(victim);
                    if (victim == Victim.APPLICATION) {
                        break;
                    }
                }
                tell("go on");
            }
        }
    }

    private void finishAndCheck() throws Exception {
        tell("finish");
        assertEquals("done", hear());
        assertEquals(TEXTS, database.query("select body from received order by body::int"));
        assertEquals(TEXTS, drain(new JmsQueue("OUT")).stream()
                .sorted(Comparator.comparing(Integer::valueOf)).toList());
        assertEquals(0, broker.depth("IN"));
        assertEquals(0, inDoubt());
    }

    private static int inDoubt() throws Exception {
        return broker.run("transaction", "list").size()
                + database.query("select gid from pg_prepared_xacts").size();
    }

    private void kill(Victim victim) throws IOException {
        switch (victim) {
            case APPLICATION -> stopApplication();
            case BROKER -> broker.kill();
            case DATABASE -> database.kill();
        }
    }

    private void restart(Victim victim) throws IOException {
        switch (victim) {
            case APPLICATION -> startApplication();
            case BROKER -> broker.start();
            case DATABASE -> database.start();
        }
    }

    private void startApplication() throws IOException {
        application = new ProcessBuilder(System.getProperty("java.home") + "/bin/java",
                "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp", System.getProperty("java.class.path"), NarayanaApplication.class.getName(),
                directory.resolve("transactions").toString(), broker.url(), database.url())
                .directory(directory.toFile())
                .redirectError(Redirect.appendTo(directory.resolve("log").toFile())).start();
    }

    private void tell(String command) throws IOException {
        application.outputWriter().write(command + "\n");
        application.outputWriter().flush();
    }

    private String hear() {
        String line = assertTimeoutPreemptively(Duration.ofMillis(2 * PATIENCE_MILLIS),
                application.inputReader()::readLine, this::log);
        assertNotNull(line, () -> "the application has ended: " + log());
        return line;
    }

    private String log() {
        try {
            return Files.readString(directory.resolve("log"));
        } catch (IOException failure) {
            return failure.toString();
        }
    }
}
