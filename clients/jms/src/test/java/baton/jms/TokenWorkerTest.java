package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TokenWorkerTest extends Fixture {
    private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
    private String tokens;
    private Queue input;
    private Queue output;

    @BeforeEach
    void makeQueues() throws Exception {
        tokens = newName();
        broker.run("token", "init", tokens, "--data", "0");
        input = queue();
        output = queue();
    }

    @Test
    void takesTurnsWithTheCommandLinesWorker() throws Exception {
        factory.setPrefetch(100);
        Future<Long> first = start(worker(), this::forward);
        Future<Long> second = start(worker(), this::forward);
        Process rust = broker.client("consume", input.getQueueName(), "--token", tokens,
                "--to", output.getQueueName()).redirectOutput(Redirect.DISCARD).start();
        closing(rust::destroyForcibly);
        awaitStates("holding_idle", "waiting", "waiting");
        put(input, numbers(60));
        eventually(60L, () -> broker.depth(output.getQueueName()));

        eventually(60L, () -> broker.run("token", "ping", tokens).findValues("messages").stream()
                .mapToLong(JsonNode::asLong).sum());
        assertEquals(List.of("reached", "reached", "reached"),
                broker.run("token", "send", tokens, "stop").findValuesAsText("answer"));
        assertEquals(0, rust.waitFor());
        assertTrue(resultOf(first) >= 10 && resultOf(second) >= 10);
        assertEquals(numbers(60), drain(output));
        assertEquals(List.of("BATON-TOKEN\n" + (resultOf(first) + resultOf(second))),
                drain(new JmsQueue(tokens)));
    }

    @Test
    void pausesResumesAndPassesOtherWordsOn() throws Exception {
        start(worker().onWord(events::add), this::forward);
        awaitStates("holding_idle");
        broker.run("token", "send", tokens, "reload");
        assertEquals("reload", next(events));
        awaitStates("holding_idle");

        assertTrue(broker.run("token", "send", tokens, "pause").findValue("paused").asBoolean());
        put(input, "held back");
        awaitStates("away");
        assertEquals(1, broker.depth(input.getQueueName()));
        assertFalse(broker.run("token", "send", tokens, "resume").findValue("paused").asBoolean());
        eventually(List.of("held back"), () -> drain(output));
    }

    @Test
    void answersWhileItsHandlerBlocksAndFinishesBeforeStopping() throws Exception {
        put(input, "slow", "never");
        Semaphore gate = new Semaphore(0);
        Future<Long> run = start(worker(), work -> {
            events.add("handling");
            gate.acquire();
            forward(work);
        });
        next(events);
        assertEquals("reached",
                broker.run("token", "send", tokens, "stop").findValue("answer").asText());
        gate.release();
        assertEquals(1, resultOf(run));
        assertEquals(List.of("slow"), drain(output));
    }

    @Test
    void aFailureIsBackedOutCountedAndFollowedByAPause() throws Exception {
        input = queue("backout_threshold=3", "backout_queue=" + queue().getQueueName());
        put(input, "poison", "healthy");
        TokenWorker worker = worker().pauseAfterFailure(failures -> {
            events.add("pause " + failures);
            return Duration.ofMillis(1);
        });
        start(worker, work -> {
            events.add(text(work.message()) + " " + work.tokenData());
            forward(work);
            if (text(work.message()).equals("poison")) {
                throw new IOException("on purpose");
            }
        });
        for (String expected : List.of(
                "poison 0", "pause 1", "poison 0", "pause 2", "poison 0", "pause 3", "healthy 0")) {
            assertEquals(expected, next(events));
        }
        eventually(List.of("healthy"), () -> drain(output));
    }

    @Test
    void goesOnThroughCrashesAndAQuiesce() throws Exception {
        start(worker(), this::forward);
        start(worker(), this::forward);
        for (int round = 0; round < 3; round++) {
            awaitStates("holding_idle", "waiting");
            put(input, numbers(150).subList(50 * round, 50 * round + 50));
            if (round == 1) {
                broker.beginQuiesce();
                broker.awaitExit();
                broker.start();
            } else {
                broker.crashAndRestart();
            }
        }
        eventually(150L, () -> broker.depth(output.getQueueName()));
        assertEquals(numbers(150), drain(output));
        awaitStates("holding_idle", "waiting");
        assertEquals(List.of("reached", "reached"),
                broker.run("token", "ping", tokens).findValuesAsText("answer"));
    }

    @Test
    void setsAStrayAside() throws Exception {
        broker.run("put", tokens, "BATON-TOKENS", "--priority", "9");
        put(input, "order");
        start(worker(), this::forward);
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        Message stray = next(session.createConsumer(new JmsQueue("SYSTEM.DEAD.LETTER.QUEUE")));
        assertEquals("BATON-TOKENS", text(stray));
        assertEquals("2110 MQRC_FORMAT_ERROR", stray.getStringProperty("BATON_DLQ_REASON"));
        assertEquals(tokens, stray.getStringProperty("BATON_DLQ_SOURCE"));
        assertEquals("order", text(next(session.createConsumer(output))));
    }

    @Test
    void leavesAnOrdinaryQueueThatWasNamedByMistake() throws Exception {
        put(output, "precious");
        TokenWorker worker = new TokenWorker(factory, output.getQueueName(), input.getQueueName());
        refused(JMSException.class, 2046, () -> worker.run(this::forward));
        assertFalse(next(session(Session.AUTO_ACKNOWLEDGE).createConsumer(output))
                .getJMSRedelivered());
        assertThrows(IllegalArgumentException.class, () -> new TokenWorker(factory, "Q", "Q"));
    }

    @Test
    void failsIfTheTokenCannotGoBack() throws Exception {
        put(input, "innocent");
        broker.run("queue", "alter", tokens, "put=disabled");
        JMSException failure = assertThrows(JMSException.class, () -> worker().run(this::forward));
        assertTrue(failure.getMessage().contains("2051"), failure::getMessage);
        assertEquals(List.of("innocent"), drain(input));
    }

    @Test
    void anInterruptEndsItAndFreesTheToken() throws Exception {
        Future<Long> run = start(worker(), this::forward);
        awaitStates("holding_idle");
        run.cancel(true);
        awaitStates();
        assertEquals(List.of("BATON-TOKEN\n0"), drain(new JmsQueue(tokens)));
    }

    private TokenWorker worker() throws JMSException {
        return new TokenWorker(factory, tokens, input.getQueueName());
    }

    private Future<Long> start(TokenWorker worker, TokenWorker.Handler handler) {
        Future<Long> run = inBackground(() -> worker.run(handler));
        closing(() -> {
            worker.stop();
            if (!run.isCancelled()) {
                resultOf(run);
            }
        });
        return run;
    }

    private void forward(TokenWorker.Work work) throws JMSException {
        work.setTokenData(String.valueOf(Integer.parseInt(work.tokenData()) + 1));
        try (MessageProducer producer = work.session().createProducer(output)) {
            producer.send(work.message());
        }
    }

    private void awaitStates(String... states) throws Exception {
        eventually(List.of(states),
                () -> broker.run("token", "status", tokens).findValuesAsText("state"));
    }
}
