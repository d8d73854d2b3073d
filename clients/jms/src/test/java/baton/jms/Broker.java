package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A broker process on loopback, and its command line. The variable BATON names the program. */
final class Broker implements AutoCloseable {
    private static final Pattern READY =
            Pattern.compile("QM1 is ready at (amqps?)://[\\d.]+:(\\d+)");

    private final Path directory;
    private final boolean isDev;
    private final List<String> flags;
    private volatile Process process;
    private String scheme;
    private int port;

    Broker(Path directory, boolean isDev, String... flags) throws IOException {
        this.directory = directory;
        this.isDev = isDev;
        this.flags = List.of(flags);
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        start();
    }

    /** Starts on a free port the first time, and on that same port afterwards. */
    void start() throws IOException {
        ProcessBuilder serve = command("serve", "--data", directory.resolve("data").toString(),
                "--listen", "127.0.0.1:" + port, "--http", "127.0.0.1:0");
        serve.command().addAll(flags);
        if (isDev) {
            serve.command().add("--dev");
        }
        Path log = directory.resolve("log");
        process = serve.redirectError(Redirect.appendTo(log.toFile())).start();
        Matcher ready = READY.matcher(String.valueOf(process.inputReader().readLine()));
        assertTrue(ready.matches(), "the broker did not start: " + Files.readString(log));
        scheme = ready.group(1);
        port = Integer.parseInt(ready.group(2));
    }

    /** As {@code kill -9} does. */
    void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** {@code STOP} or {@code CONT}. */
    void signal(String name) throws IOException, InterruptedException {
        String line = "kill -" + name + " " + process.pid();
        assertEquals(0, new ProcessBuilder("sh", "-c", line).start().waitFor());
    }

    void beginQuiesce() {
        process.toHandle().destroy();
    }

    void awaitExit() throws InterruptedException {
        assertTrue(process.waitFor(20, TimeUnit.SECONDS), "something delays the quiesce");
        assertEquals(0, process.exitValue());
    }

    void crashAndRestart() throws IOException {
        kill();
        start();
    }

    boolean isRunning() {
        return process.isAlive();
    }

    @Override
    public void close() {
        if (process != null) {
            kill();
        }
    }

    int port() {
        return port;
    }

    String url() {
        return scheme + "://127.0.0.1:" + port;
    }

    String secret() throws IOException {
        return Files.readString(directory.resolve("data/admin.secret")).strip();
    }

    /** Runs a command that must succeed, and returns what it prints as JSON. */
    JsonNode run(String... arguments) throws IOException, InterruptedException {
        return run(client(arguments));
    }

    static JsonNode run(ProcessBuilder builder) throws IOException, InterruptedException {
        Process command = builder.redirectError(Redirect.PIPE).start();
        byte[] output = command.getInputStream().readAllBytes();
        String errors = new String(command.getErrorStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, command.waitFor(), () -> builder.command() + ": " + errors);
        return new ObjectMapper().readTree(output);
    }

    ProcessBuilder client(String... arguments) throws IOException {
        ProcessBuilder client = command(arguments);
        client.command().add("--json");
        client.environment().put("BATON_URL",
                isDev ? url() : url().replace("//", "//admin:" + secret() + "@"));
        if ("amqps".equals(scheme)) {
            client.environment().put("BATON_CA", flags.get(flags.indexOf("--tls") + 1) + "/ca.pem");
        }
        return client;
    }

    long depth(String queue) throws IOException, InterruptedException {
        return run("queue", "show", queue).required("depth").asLong();
    }

    static ProcessBuilder command(String... arguments) {
        String program = System.getenv("BATON");
        assertNotNull(program, "set BATON to the absolute path of the baton program");
        List<String> words = new ArrayList<>(List.of(program));
        words.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(words);
        builder.environment().keySet().removeIf(name -> name.startsWith("BATON_"));
        return builder;
    }
}
