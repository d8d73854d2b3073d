package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;

/** The bridge and each broker fail, with numbered messages on their way. */
class BridgeFaultTest extends BridgeFixture {
    private static final int COUNT = 100;

    @Test
    void aKillBetweenAnImportsCommitsRepeatsNothing() throws Exception {
        send(foreign(), "A", numbers(COUNT));
        String lanes = "import.a.from = queue:A\nimport.a.batch = 10\n";
        CompletableFuture<BridgeProcess> doomed = new CompletableFuture<>();
        activeMq.insteadOfCommit.set(() -> doomed.join().close());
        doomed.complete(closing(bridge(lanes)));
        doomed.join().awaitExit();
        long twice = broker.depth("A");
        assertTrue(twice > 0);
        assertEquals(COUNT, activeMq.depth("A"));

        closing(bridge(lanes));
        eventually(0L, () -> activeMq.depth("A"));
        assertEquals(twice, broker.run("queue", "show", "A").required("duplicates").asLong());
        assertEquals(numbers(COUNT), drain(new JmsQueue("A")));
    }

    @Test
    void aKillBetweenAnExportsCommitsRepeatsABatchUnderTheSameIds() throws Exception {
        String lanes = """
                export.b.from = queue:B
                export.b.batch = 10
                export.b.id_property = once
                export.t.from = topic:t
                export.t.to = queue:T
                """;
        BridgeProcess doomed = closing(bridge(lanes));
        doomed.awaitLog(": opened ", 4);
        activeMq.afterCommit.set(doomed::close);
        put(new JmsQueue("B"), numbers(COUNT));
        doomed.awaitExit();
        long twice = activeMq.depth("B");
        assertTrue(twice > 0 && twice <= 10, "one batch, not " + twice);
        put(new JmsTopic("t"), "while it was down");

        closing(bridge(lanes));
        eventually(0L, () -> broker.depth("B"));
        assertEquals(COUNT + twice, activeMq.depth("B"));
        assertEquals(numbers(COUNT), distinct("B", "once", COUNT));
        assertEquals(List.of("while it was down"), texts(take(foreign(), "T", 1)));
    }

    /** What a consumer that drops repeats of the property would see, up to the last number. */
    private List<String> distinct(String queue, String property, int count) throws Exception {
        Session far = foreign();
        MessageConsumer consumer = far.createConsumer(far.createQueue(queue));
        Map<String, String> seen = new LinkedHashMap<>();
        while (!seen.containsValue(String.valueOf(count - 1))) {
            Message message = next(consumer);
            seen.putIfAbsent(message.getStringProperty(property), text(message));
        }
        return new ArrayList<>(seen.values());
    }

    @Test
    void eachBrokerRestartsInTheMiddleOfBothDirections() throws Exception {
        broker.run("queue", "create", "C.IN", "max_depth=30");
        send(foreign(), "C.IN", numbers(COUNT));
        put(new JmsQueue("C.OUT"), numbers(COUNT));
        activeMq.stop();
        BridgeProcess bridge = closing(bridge("""
                import.c.from = queue:C.IN
                import.c.batch = 7
                export.c.from = queue:C.OUT
                export.c.batch = 7
                """));
        bridge.awaitLog("import.c: cannot open queue:C.IN on the provider");
        bridge.awaitLog("export.c: cannot open queue:C.OUT on the provider");

        activeMq.afterCommit.set(broker::kill);
        activeMq.start();
        bridge.awaitLog("cannot open queue:C.(IN|OUT) on Baton");
        broker.start();

        // The full queue keeps the import in the middle of a batch.
        bridge.awaitLog("import.c: cannot put message .*2053");
        activeMq.stop();
        activeMq.start();
        broker.run("queue", "alter", "C.IN", "max_depth=0");

        eventually(0L, () -> activeMq.depth("C.IN"));
        assertEquals(numbers(COUNT), drain(new JmsQueue("C.IN")));
        assertEquals(numbers(COUNT), distinct("C.OUT", "BATON_SOURCE_ID", COUNT));
        assertEquals(0, activeMq.depth("ActiveMQ.DLQ"));
        assertEquals(0, bridge.stop(), bridge.log());
    }

    @Test
    void aDeadLetterQueueThatRefusesMakesNothingRepeat() throws Exception {
        broker.run("queue", "create", "E.DEAD", "put=false");
        Session near = ours();
        send(near, "E", near.createTextMessage("0"),
                near.createObjectMessage(new Canary(home.resolve("unread"))),
                near.createTextMessage("1"));
        BridgeProcess bridge =
                closing(bridge("export.e.from = queue:E\nexport.e.dead_letter = queue:E.DEAD\n"));
        bridge.awaitLog("export.e: cannot dead-letter message .*2051", 3);

        broker.run("queue", "alter", "E.DEAD", "put=true");
        eventually(0L, () -> broker.depth("E"));
        assertEquals(List.of(2L, 1L), List.of(activeMq.depth("E"), broker.depth("E.DEAD")));
        assertEquals(numbers(2), texts(take(foreign(), "E", 2)));
    }

    @Test
    void withoutADeadLetterQueueALaneHaltsAtAnUnfitMessage() throws Exception {
        Session far = foreign();
        Session near = ours();
        Path trace = home.resolve("canary");
        for (Session side : List.of(far, near)) {
            send(side, side == far ? "D.IN" : "D.OUT", side.createTextMessage("0"),
                    side.createTextMessage("1"), side.createObjectMessage(new Canary(trace)),
                    side.createTextMessage("behind"));
        }
        BridgeProcess bridge =
                closing(bridge("import.d.from = queue:D.IN\nexport.d.from = queue:D.OUT\n"));

        assertEquals(1, bridge.awaitExit(), bridge.log());
        bridge.awaitLog("port.d: halted .*message ID:.*ObjectMessage.*port.d.dead_letter", 2);
        assertFalse(Files.exists(trace));
        assertEquals(List.of(2L, 2L, 2L, 2L), List.of(activeMq.depth("D.IN"), broker.depth("D.IN"),
                broker.depth("D.OUT"), activeMq.depth("D.OUT")));
        assertEquals(numbers(2), texts(take(near, "D.IN", 2)));
        assertEquals(numbers(2), texts(take(far, "D.OUT", 2)));
    }
}
