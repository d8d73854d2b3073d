package baton.jms;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** A replicated group of three broker processes on loopback. */
final class Group implements AutoCloseable {
    private static final int SIZE = 3;

    private final List<Broker> nodes = new ArrayList<>();

    Group(Path directory, String... flags) throws Exception {
        List<String> replicas = new ArrayList<>();
        for (int node = 1; node <= SIZE; node++) {
            replicas.add(node + "=" + unusedAddress(node));
        }
        for (int node = 1; node <= SIZE; node++) {
            // No test should pass merely because the broker timed a dead connection out.
            List<String> all = new ArrayList<>(List.of("--node", String.valueOf(node),
                    "--replicas", String.join(",", replicas), "--idle-timeout", "10m"));
            all.addAll(List.of(flags));
            nodes.add(new Broker(Files.createDirectory(directory.resolve("node" + node)), true,
                    all.toArray(String[]::new)));
        }
    }

    /** On a loopback address of its own, so that nothing takes the port while the node is down. */
    private static String unusedAddress(int node) throws IOException {
        String host = "127.2." + ProcessHandle.current().pid() % 256 + "." + node;
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName(host))) {
            return host + ":" + socket.getLocalPort();
        }
    }

    /** Restarts the nodes that are down, waits until all have caught up, and gives the active. */
    Broker awaitWhole() throws Exception {
        for (Broker node : nodes) {
            if (!node.isRunning()) {
                node.start();
            }
        }
        Broker[] active = {null};
        Fixture.eventually(true, () -> {
            for (int number = 1; number <= SIZE; number++) {
                active[0] = nodes.get(number - 1);
                JsonNode status = active[0].run("replica", "status");
                if (status.path("active").asInt() == number && isWhole(status)) {
                    return true;
                }
            }
            return false;
        });
        return active[0];
    }

    private static boolean isWhole(JsonNode status) {
        int caughtUp = 0;
        for (JsonNode member : status.path("members")) {
            if (List.of("active", "standby").contains(member.path("state").asText())
                    && member.at("/lag/ms").asInt(-1) == 0) {
                caughtUp++;
            }
        }
        return caughtUp == SIZE;
    }

    List<Broker> without(Broker node) {
        return nodes.stream().filter(other -> other != node).toList();
    }

    /** For Baton's own factory. */
    static String url(List<String> urls) {
        return urls.stream().map(url -> url.substring("amqp://".length()))
                .collect(Collectors.joining(",", "amqp://", ""));
    }

    @Override
    public void close() {
        nodes.forEach(Broker::close);
    }
}
