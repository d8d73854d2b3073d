package baton.jms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The bridge in a JVM of its own, which has nothing of ActiveMQ on its class path. */
final class BridgeProcess implements AutoCloseable {
    private final Process process;
    private final Path log;

    BridgeProcess(Path settings) throws IOException {
        log = Files.createTempFile(settings.getParent(), "bridge", ".log");
        List<String> ours =
                classPath("classes|(qpid-jms|proton-j|netty|slf4j|geronimo-jms|jakarta\\.jms).*");
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        process = new ProcessBuilder(java.toString(),
                "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-cp", String.join(File.pathSeparator, ours),
                "baton.jms.bridge.Bridge", settings.toString())
                .redirectErrorStream(true).redirectOutput(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    }

    /** The entries of the test's class path that have such a file name. */
    static List<String> classPath(String pattern) {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> new File(entry).getName().matches(pattern)).toList();
    }

    String log() throws IOException {
        return Files.readString(log);
    }

    void awaitLog(String regex) throws Exception {
        awaitLog(regex, 1);
    }

    void awaitLog(String regex, int times) throws Exception {
        Pattern pattern = Pattern.compile(regex);
        Fixture.eventually(regex, () -> {
            String text = log();
            return pattern.matcher(text).results().count() >= times ? regex : text;
        });
    }

    /** Sends SIGTERM, and returns the exit status. */
    int stop() throws Exception {
        process.destroy();
        return awaitExit();
    }

    int awaitExit() throws Exception {
        assertTrue(process.waitFor(Fixture.PATIENCE_MILLIS, TimeUnit.MILLISECONDS), log());
        return process.exitValue();
    }

    /** As {@code kill -9} does. */
    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
