package baton.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.Topic;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.proton.amqp.UnsignedInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What one running bridge makes of messages, in both directions. */
class BridgeMessageTest extends BridgeFixture {
    private static final String TRAIL = "BATON_BRIDGE_TRAIL";
    private static final String DEDUP_ID = "BATON_DEDUP_ID";
    private static final Map<String, Object> VALUES = Map.of("z", true, "b", (byte) -1,
            "s", (short) 2, "i", 3, "l", 4L, "f", 5.5f, "d", 6.5, "t", "Grüße");
    private static BridgeProcess bridge;

    @BeforeAll
    static void startBridge() throws Exception {
        broker.run("queue", "create", "IN", "max_length=4KB");
        broker.run("queue", "create", "OUT", "order=strict", "turn=10");
        bridge = bridge("""
                object_classes = baton.jms.Invoice
                import.in.from = queue:IN
                import.in.dead_letter = queue:IN.DEAD
                export.out.from = queue:OUT
                export.out.dead_letter = queue:OUT.DEAD
                export.out.max_attempts = 2
                import.both.from = queue:BOTH
                import.both.selector = far = true OR mine = true
                export.both.from = queue:BOTH
                import.news.from = topic:news
                export.news.from = topic:news
                export.news.selector = secret IS NULL
                import.replies.from = queue:FAR.REPLIES
                import.replies.to = queue:REPLIES
                """);
        bridge.awaitLog(": opened ", 14);
    }

    @AfterAll
    static void stopsCleanly() throws Exception {
        assertEquals(0, bridge.stop(), bridge.log());
        bridge.awaitLog(": closed; messages carried", 7);
        assertFalse(bridge.log().contains(ActiveMq.PASSWORD));
    }

    private Session sender(String queue) throws Exception {
        return "IN".equals(queue) ? foreign() : ours();
    }

    private Session receiver(String queue) throws Exception {
        return "IN".equals(queue) ? ours() : foreign();
    }

    @ParameterizedTest
    @ValueSource(strings = {"IN", "OUT"})
    void everyKindOfBodySurvives(String queue) throws Exception {
        Session from = sender(queue);
        byte[] octets = {0, -1, 127};
        BytesMessage bytes = from.createBytesMessage();
        bytes.writeBytes(octets);
        MapMessage map = from.createMapMessage();
        StreamMessage stream = from.createStreamMessage();
        for (Map.Entry<String, Object> value : VALUES.entrySet()) {
            map.setObject(value.getKey(), value.getValue());
            stream.writeObject(value.getValue());
        }
        map.setBytes("octets", octets);
        map.setChar("c", 'é');
        stream.writeBytes(octets);
        stream.writeObject(null);
        send(from, queue, from.createTextMessage("Grüße 😀"), bytes, map, stream,
                from.createObjectMessage(new Invoice("tea", 2)), from.createMessage(),
                from.createTextMessage(), from.createBytesMessage(), from.createStreamMessage());

        List<Message> got = take(receiver(queue), queue, 9);
        assertEquals("Grüße 😀", text(got.get(0)));
        assertArrayEquals(octets, got.get(1).getBody(byte[].class));
        MapMessage gotMap = (MapMessage) got.get(2);
        StreamMessage gotStream = (StreamMessage) got.get(3);
        for (Map.Entry<String, Object> value : VALUES.entrySet()) {
            assertEquals(value.getValue(), gotMap.getObject(value.getKey()));
            assertEquals(value.getValue(), gotStream.readObject());
        }
        assertArrayEquals(octets, gotMap.getBytes("octets"));
        assertEquals('é', gotMap.getObject("c"));
        assertArrayEquals(octets, (byte[]) gotStream.readObject());
        assertNull(gotStream.readObject());
        assertThrows(MessageEOFException.class, gotStream::readObject);
        assertEquals(new Invoice("tea", 2), ((ObjectMessage) got.get(4)).getObject());
        assertNull(got.get(5).getBody(Object.class));
        assertNull(text(got.get(6)));
        assertEquals(0, ((BytesMessage) got.get(7)).getBodyLength());
        assertThrows(MessageEOFException.class, ((StreamMessage) got.get(8))::readObject);
    }

    @ParameterizedTest
    @ValueSource(strings = {"IN", "OUT"})
    void headersAndPropertiesSurvive(String queue) throws Exception {
        Session from = sender(queue);
        Map<String, Object> properties = new HashMap<>(VALUES);
        properties.putAll(Map.of("JMSXGroupID", "g", "JMSXGroupSeq", 7, "trace-id", "a1"));
        Message sent = lenient(from.createTextMessage("full"));
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        sent.setJMSCorrelationID("order 17");
        sent.setJMSType("invoice");
        sent.setJMSReplyTo(from.createTopic("answers"));
        from.createProducer(from.createQueue(queue))
                .send(sent, DeliveryMode.NON_PERSISTENT, 8, 600_000);

        Session to = receiver(queue);
        Message got = lenient(take(to, queue, 1).get(0));
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            assertEquals(property.getValue(), got.getObjectProperty(property.getKey()));
        }
        assertEquals("order 17", got.getJMSCorrelationID());
        assertEquals("invoice", got.getJMSType());
        assertEquals("answers", ((Topic) got.getJMSReplyTo()).getTopicName());
        assertEquals(8, got.getJMSPriority());
        assertEquals(DeliveryMode.NON_PERSISTENT, got.getJMSDeliveryMode());
        assertEquals(sent.getJMSExpiration(), got.getJMSExpiration(), 5_000);
        assertEquals(sent.getJMSMessageID(), got.getStringProperty("BATON_SOURCE_ID"));
        assertFalse(got.propertyExists("BATON_FENCE"));

        send(from, queue, List.of("bare"));
        Message bare = take(to, queue, 1).get(0);
        assertEquals(DeliveryMode.PERSISTENT, bare.getJMSDeliveryMode());
        assertEquals(0, bare.getJMSExpiration());
        assertNull(bare.getJMSReplyTo());
    }

    private static Message lenient(Message message) {
        if (message instanceof JmsMessage batons) {
            batons.setValidatePropertyNames(false);
        }
        return message;
    }

    @Test
    void anotherLanguagesMapIsExportedAsAMapMessage() throws Exception {
        Session near = ours();
        ObjectMessage typed = near.createObjectMessage();
        typed.setBooleanProperty("JMS_AMQP_TYPED_ENCODING", true);
        typed.setObject(new HashMap<>(Map.of("count", UnsignedInteger.valueOf(3))));
        send(near, "OUT", typed);
        assertEquals(Map.of("count", 3L), take(foreign(), "OUT", 1).get(0).getBody(Map.class));
    }

    @Test
    void anImportKeepsAProducersOwnIdAndAnExportLeavesItBehind() throws Exception {
        Session far = foreign();
        Session near = ours();
        send(far, "IN", text(far, "first", DEDUP_ID, "k"), text(far, "again", DEDUP_ID, "k"),
                far.createTextMessage("last"));
        List<Message> got = take(near, "IN", 2);
        assertEquals(List.of("first", "last"), texts(got));
        assertEquals("k", got.get(0).getStringProperty(DEDUP_ID));

        send(near, "OUT", got.get(1));
        assertFalse(take(far, "OUT", 1).get(0).propertyExists(DEDUP_ID));
    }

    @ParameterizedTest
    @ValueSource(strings = {"IN", "OUT"})
    void anUnlistedClassIsSetAsideUnread(String queue) throws Exception {
        Session from = sender(queue);
        Path trace = home.resolve("canary" + queue);
        Message canary = from.createObjectMessage(new Canary(trace));
        send(from, queue, from.createTextMessage("before"), canary,
                from.createTextMessage("after"));

        assertEquals(List.of("before", "after"), texts(take(receiver(queue), queue, 2)));
        bridge.awaitLog("moved message \\Q" + canary.getJMSMessageID()
                + "\\E .*object_classes does not allow .*Canary");
        assertFalse(Files.exists(trace));
        Message dead = take(from, queue + ".DEAD", 1).get(0);
        assertInstanceOf(Canary.class, ((ObjectMessage) dead).getObject());
        assertTrue(Files.exists(trace));
    }

    @Test
    void whatBatonRefusesIsSetAside() throws Exception {
        Session far = foreign();
        String tooLong = "x".repeat(5_000);
        send(far, "IN", List.of("before", tooLong, "after"));
        assertEquals(List.of("before", "after"), texts(take(ours(), "IN", 2)));
        assertEquals(List.of(tooLong), texts(take(far, "IN.DEAD", 1)));
        bridge.awaitLog("import.in: moved message .*2030");
    }

    @Test
    void whatTheProviderRefusesOrCannotExpressIsSetAside() throws Exception {
        Session near = session(Session.SESSION_TRANSACTED);
        MapMessage extended = near.createMapMessage();
        extended.setBooleanProperty(Baton.JMS_TIBCO_MSG_EXT, true);
        extended.setObject("primes", new int[] {2, 3});
        extended.setStringProperty(DEDUP_ID, "primes");
        send(near, "OUT", near.createTextMessage("before"), extended,
                text(near, "refused", ActiveMq.FORBIDDEN, true), near.createTextMessage("after"));
        near.commit();

        assertEquals(List.of("before", "after"), texts(take(foreign(), "OUT", 2)));
        List<Message> dead = take(ours(), "OUT.DEAD", 2);
        assertArrayEquals(new int[] {2, 3}, (int[]) ((MapMessage) dead.get(0)).getObject("primes"));
        assertNull(dead.get(0).getStringProperty(DEDUP_ID));
        assertEquals("primes", dead.get(0).getStringProperty("BATON_DLQ_DEDUP_ID"));
        assertEquals("refused", text(dead.get(1)));
        bridge.awaitLog("export.out: moved message .*attempt 2 .*forbidden");
    }

    @Test
    void aQueueBridgedBothWaysDoesNotLoop() throws Exception {
        Session far = foreign();
        Session near = ours();
        // The second pair follows the first through each lane, and would follow any echo too.
        for (int round = 1; round <= 2; round++) {
            send(far, "BOTH", text(far, "far " + round, "far", true));
            send(near, "BOTH", text(near, "near " + round, "mine", true));
            eventually((long) round, () -> count(near, "far = true"));
            eventually((long) round, () -> count(far, "mine = true"));
        }
        send(far, "BOTH", List.of("not selected"));
        assertEquals(List.of("far 1", "far 2"), texts(take(near, "BOTH", 2)));
        List<Message> left = take(far, "BOTH", 3);
        assertEquals(List.of("near 1", "near 2", "not selected"), texts(left));
        assertEquals(16, left.get(0).getStringProperty(TRAIL).length(), "it crossed once");
    }

    private static long count(Session session, String selector) throws Exception {
        try (var browser = session.createBrowser(session.createQueue("BOTH"), selector)) {
            long count = 0;
            for (var all = browser.getEnumeration(); all.hasMoreElements(); all.nextElement()) {
                count++;
            }
            return count;
        }
    }

    @Test
    void aTopicBridgedBothWaysDoesNotEcho() throws Exception {
        List<Session> sides = List.of(foreign(), ours());
        MessageConsumer far = sides.get(0).createConsumer(sides.get(0).createTopic("news"));
        MessageConsumer near = sides.get(1).createConsumer(sides.get(1).createTopic("news"));
        sides.get(1).createProducer(sides.get(1).createTopic("news"))
                .send(text(sides.get(1), "kept here", "secret", true));
        assertEquals("kept here", text(next(near)));
        // An echo of one turn would come before the next turn's message, in the same lane.
        for (int turn = 0; turn < 4; turn++) {
            Session side = sides.get(turn % 2);
            side.createProducer(side.createTopic("news")).send(side.createTextMessage("" + turn));
            assertEquals("" + turn, text(next(far)));
            assertEquals("" + turn, text(next(near)));
        }
    }

    @Test
    void aReplyThatCopiesItsRequestsPropertiesComesBack() throws Exception {
        Session near = ours();
        Session far = foreign();
        Message request = near.createTextMessage("ask");
        request.setJMSReplyTo(near.createQueue("REPLIES"));
        send(near, "OUT", request);

        Message asked = take(far, "OUT", 1).get(0);
        send(far, ((Queue) asked.getJMSReplyTo()).getQueueName(), asked, asked);
        assertEquals(List.of("ask", "ask"), texts(take(near, "REPLIES", 2)));
    }

    @Test
    void aLoopThatTheFileDoesNotShowIsEnded() throws Exception {
        Session far = foreign();
        Session near = ours();
        String trail = "";
        for (int round = 0; round < 10; round++) {
            send(far, "IN", text(far, "round", TRAIL, trail));
            trail = take(near, "IN", 1).get(0).getStringProperty(TRAIL);
        }
        send(far, "IN", text(far, "too many", TRAIL, trail));
        assertEquals(List.of("too many"), texts(take(far, "IN.DEAD", 1)));
        bridge.awaitLog("it is in a loop");
    }
}
