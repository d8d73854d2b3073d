package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** A PostgreSQL server on loopback, with a new cluster in an empty directory. */
final class Database implements AutoCloseable {
    /** PostgreSQL refuses to run as root. */
    private static final boolean IS_ROOT = System.getProperty("user.name").equals("root");

    private final Path directory;
    private final String programs;
    private final int port;
    private volatile boolean isRunning;

    Database(Path directory) throws IOException {
        this.directory = directory;
        programs = run(List.of(System.getProperty("baton.scripts") + "/postgres-bin")).strip();
        if (IS_ROOT) {
            run(List.of("chown", "nobody", directory.toString()));
        }
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        postgres("initdb", "--username=test", "--auth=trust", "--no-sync");
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        start();
    }

    void start() throws IOException {
        // Only the process is killed, so its writes last without a sync.
        String options = "-p " + port + " -h 127.0.0.1 -c unix_socket_directories="
                + " -c max_prepared_transactions=64 -c fsync=off -c shared_buffers=8MB";
        Path log = directory.resolve("log");
        try {
            postgres("pg_ctl", "start", "--wait", "--log", log.toString(), "--options", options);
        } catch (AssertionError failure) {
            throw new AssertionError(Files.readString(log), failure);
        }
        isRunning = true;
    }

    /** With no checkpoint and no word to its clients, so that the next start must recover. */
    void kill() throws IOException {
        isRunning = false;
        postgres("pg_ctl", "stop", "--mode=immediate");
    }

    @Override
    public void close() {
        try {
            if (isRunning) {
                kill();
            }
        } catch (IOException failure) {
            throw new AssertionError(failure);
        }
    }

    String url() {
        return "jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=test&sslmode=disable";
    }

    /** Runs a statement, and returns the first column of any rows. */
    List<String> query(String sql) throws SQLException {
        List<String> values = new ArrayList<>();
        try (Connection connection = DriverManager.getConnection(url());
                Statement statement = connection.createStatement()) {
            ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
            while (rows != null && rows.next()) {
                values.add(rows.getString(1));
            }
        }
        return values;
    }

    private void postgres(String program, String... arguments) throws IOException {
        List<String> words = new ArrayList<>();
        if (IS_ROOT) {
            words.addAll(List.of("runuser", "--user", "nobody", "--"));
        }
        words.addAll(List.of(programs + "/" + program, "--pgdata", directory + "/data"));
        words.addAll(List.of(arguments));
        run(words);
    }

    private String run(List<String> words) throws IOException {
        Process process = new ProcessBuilder(words)
                .directory(directory.toFile()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.onExit().join().exitValue(), () -> words + ": " + output);
        return output;
    }
}
