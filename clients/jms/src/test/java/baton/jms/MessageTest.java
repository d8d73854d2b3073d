package baton.jms;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.zip.DeflaterInputStream;
import java.util.zip.InflaterInputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class MessageTest extends Fixture {
    private static final String LONG_TEXT = "the same wörds, ".repeat(10_000);

    private Queue queue;
    private Session session;

    @BeforeEach
    void open() throws Exception {
        queue = queue("max_length=10000");
        session = session(Session.AUTO_ACKNOWLEDGE);
    }

    @Test
    void everyKindOfBodyIsCompressedToFitAndComesBack() throws Exception {
        refused(JMSException.class, 2030, () -> send(session.createTextMessage(LONG_TEXT)));

        Message text = compressed(session.createTextMessage(LONG_TEXT));
        assertEquals(LONG_TEXT, assertInstanceOf(TextMessage.class, text).getText());
        assertThrows(MessageNotWriteableException.class, () -> ((TextMessage) text).setText(""));
        assertEquals(LONG_TEXT, text(roundTrip(text)));

        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[100_000]);
        assertArrayEquals(new byte[100_000], compressed(bytes).getBody(byte[].class));

        MapMessage map = session.createMapMessage();
        map.setString("text", LONG_TEXT);
        assertEquals(LONG_TEXT, ((MapMessage) compressed(map)).getString("text"));

        StreamMessage stream = session.createStreamMessage();
        stream.writeString(LONG_TEXT);
        assertEquals(LONG_TEXT, ((StreamMessage) compressed(stream)).readString());

        Message object = compressed(session.createObjectMessage(LONG_TEXT));
        assertEquals(LONG_TEXT, ((ObjectMessage) object).getObject());
        assertNull(compressed(session.createMessage()).getBody(Object.class));
    }

    @Test
    void aCompressedMessageCanBeSelectedBrowsedAndAcknowledged() throws Exception {
        JMSContext context = closing(factory.createContext(JMSContext.SESSION_TRANSACTED));
        JMSProducer producer = context.createProducer().setProperty(Baton.JMS_TIBCO_COMPRESS, true);
        producer.setProperty("n", 1).send(queue, LONG_TEXT);
        producer.setProperty("n", 2).send(queue, LONG_TEXT + 2);
        context.commit();
        assertEquals(LONG_TEXT,
                text((Message) context.createBrowser(queue).getEnumeration().nextElement()));
        assertEquals(LONG_TEXT + 2,
                context.createConsumer(queue, "n = 2").receiveBody(String.class));
        context.commit();

        next(session(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue)).acknowledge();
        eventually(0L, () -> broker.depth(queue.getQueueName()));
    }

    @Test
    void plainQpidSeesZlibOfTheEncodedBody() throws Exception {
        Message message = session.createTextMessage("hi");
        message.setBooleanProperty(Baton.JMS_TIBCO_COMPRESS, true);
        send(message);
        byte[] body = next(plainSession().createConsumer(queue)).getBody(byte[].class);
        assertArrayEquals(HexFormat.of().parseHex("005377a1026869"),
                new InflaterInputStream(new ByteArrayInputStream(body)).readAllBytes());
    }

    @Test
    void compressionIsSharedWithTheCommandLine() throws Exception {
        String text = "the same words ".repeat(1_000);
        broker.run("put", queue.getQueueName(), text, "--compress");
        Message received = receive();
        assertEquals(text, assertInstanceOf(TextMessage.class, received).getText());

        Message sent = session.createTextMessage(text);
        sent.setBooleanProperty(Baton.JMS_TIBCO_COMPRESS, true);
        send(sent);
        assertEquals(text, broker.run("get", queue.getQueueName()).findValue("body").asText());
    }

    @Test
    void anApplicationsOwnZlibIsLeftAlone() throws Exception {
        byte[] zlib = deflate(HexFormat.of().parseHex("005377a1026869"));
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(zlib);
        assertArrayEquals(zlib, roundTrip(message).getBody(byte[].class));
    }

    @Test
    void whatCannotSafelyBeInflatedArrivesAsItsBytes() throws Exception {
        queue = queue();
        int tooMany = (int) (Runtime.getRuntime().maxMemory() / 8);
        ByteBuffer huge = ByteBuffer.allocate(tooMany + 8).putInt(0x005375b0).putInt(tooMany);
        byte[] cutShort = Arrays.copyOf(deflate(new byte[1000]), 6);
        byte[] notABody = deflate(HexFormat.of().parseHex("005374c10100"));
        for (byte[] body : List.of(deflate(huge.array()), cutShort, notABody)) {
            Session plain = plainSession();
            BytesMessage template = session.createBytesMessage();
            template.writeByte((byte) 0);
            template.setBooleanProperty(Baton.JMS_TIBCO_COMPRESS, true);
            send(template);
            // Plain Qpid JMS keeps the content encoding when the body is replaced.
            MessageConsumer consumer = plain.createConsumer(queue);
            BytesMessage damaged = (BytesMessage) next(consumer);
            consumer.close();
            damaged.clearBody();
            damaged.writeBytes(body);
            plain.createProducer(queue).send(damaged);
            assertArrayEquals(body, receive().getBody(byte[].class));
        }
    }

    @Test
    void extensionsNeedTheirProperty() throws Exception {
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        assertThrows(MessageFormatException.class, () -> map.setObject("a", new int[] {1}));
        assertThrows(MessageFormatException.class, () -> stream.writeObject(map));
        map.setBooleanProperty(Baton.JMS_TIBCO_MSG_EXT, true);
        assertThrows(MessageFormatException.class, () -> map.setObject("a", new ArrayList<>()));
        assertThrows(MessageFormatException.class, () -> map.setObject("a", new String[] {null}));
    }

    @Test
    void arraysAndNestedMessagesSurviveBeingSentOn() throws Exception {
        Object[] arrays = {
            new boolean[] {true, false}, new short[] {1, -300}, new int[] {1, 1 << 20},
            new long[] {1, 1L << 40}, new float[] {1.5f}, new double[] {2.5}, new int[0],
            new String[] {"a", "é"}, new byte[] {1, 2}};
        StreamMessage stream = extended(session.createStreamMessage());
        MapMessage inner = extended(session.createMapMessage());
        for (int index = 0; index < arrays.length; index++) {
            stream.writeObject(arrays[index]);
            inner.setObject("array" + index, arrays[index]);
        }
        stream.writeObject(inner);
        MapMessage outer = extended(session.createMapMessage());
        outer.setObject("stream", stream);
        outer.setObject("ints", arrays[2]);
        inner.setString("too late", "it was copied");

        MapMessage received = (MapMessage) roundTrip(roundTrip(outer));
        assertArrayEquals((int[]) arrays[2], (int[]) received.getObject("ints"));
        assertInstanceOf(StreamMessage.class, received.getBody(Map.class).get("stream"));
        for (Object copy : List.of(received.getObject("stream"), roundTrip(roundTrip(stream)))) {
            StreamMessage items = (StreamMessage) copy;
            for (Object array : arrays) {
                assertArrayEquals(new Object[] {array}, new Object[] {items.readObject()});
            }
            MapMessage entries = (MapMessage) items.readObject();
            for (int index = 0; index < arrays.length; index++) {
                assertTrue(Objects.deepEquals(arrays[index], entries.getObject("array" + index)));
            }
            assertFalse(entries.itemExists("too late"));
            assertThrows(MessageEOFException.class, items::readObject);
        }
    }

    @Test
    void aReplyIsFoundByItsRequestsIdHoweverThatIsWritten() throws Exception {
        Message request = roundTrip(session.createMessage());
        String id = request.getJMSMessageID();
        assertTrue(id.matches("ID:[0-9a-f]{48}"), id);
        byte[] bytes = HexFormat.of().parseHex(id.substring(3));
        assertArrayEquals(bytes, (byte[]) request.getObjectProperty("JMS_IBM_MQMD_MsgId"));

        send(session.createTextMessage("for someone else"));
        Message asBytes = session.createMessage();
        asBytes.setJMSCorrelationIDAsBytes(bytes);
        Message inCapitals = session.createMessage();
        inCapitals.setJMSCorrelationID(id.toUpperCase(Locale.ROOT));
        for (Message reply : List.of(asBytes, inCapitals)) {
            for (String wanted : List.of(id, id.toUpperCase(Locale.ROOT))) {
                send(reply);
                String selector = "JMSCorrelationID='" + wanted + "'";
                try (MessageConsumer consumer = session.createConsumer(queue, selector)) {
                    Message found = next(consumer);
                    assertEquals(id, found.getJMSCorrelationID());
                    assertArrayEquals(bytes, found.getJMSCorrelationIDAsBytes());
                    assertEquals(selector, consumer.getMessageSelector());
                }
            }
        }
    }

    @Test
    void otherCorrelationIdsAreKeptAsTheyAre() throws Exception {
        Message message = session.createMessage();
        message.setJMSCorrelationIDAsBytes(new byte[] {0, -1});
        assertArrayEquals(new byte[] {0, -1}, roundTrip(message).getJMSCorrelationIDAsBytes());
        message.setJMSCorrelationID("Order-7");
        Message received = roundTrip(message);
        assertEquals("Order-7", received.getJMSCorrelationID());
        assertEquals("Order-7", new String(received.getJMSCorrelationIDAsBytes(), UTF_8));
    }

    @Test
    void aReceivedMessageHasMqsProperties() throws Exception {
        Message sent = session.createTextMessage("question");
        sent.setJMSReplyTo(queue);
        sent.setStringProperty("JMS_IBM_Character_Set", "IBM037");
        assertFalse(sent.propertyExists("JMS_IBM_Format"));
        Message text = roundTrip(sent);
        assertEquals("MQSTR   ", text.getStringProperty("JMS_IBM_Format"));
        assertEquals(1, text.getIntProperty("JMS_IBM_MsgType"));
        assertEquals("IBM037", text.getStringProperty("JMS_IBM_Character_Set"));
        String iso = String.format("%tY%<tm%<td %<tH%<tM%<tS%<tL",
                Instant.ofEpochMilli(sent.getJMSTimestamp()).atZone(ZoneOffset.UTC));
        assertEquals(iso.substring(0, 17), text.getStringProperty("JMS_IBM_PutDate") + " "
                + text.getStringProperty("JMS_IBM_PutTime"));
        assertTrue(text.propertyExists("JMS_IBM_Format"));
        text.clearProperties();
        assertFalse(text.propertyExists("JMS_IBM_Format"));

        Message bytes = roundTrip(session.createBytesMessage());
        assertEquals("", bytes.getStringProperty("JMS_IBM_Format").strip());
        assertEquals(8, bytes.getIntProperty("JMS_IBM_MsgType"));
    }

    @Test
    void aReportIsCorrelatedWithItsMessage() throws Exception {
        Queue reports = queue();
        Message message = session.createTextMessage("watched");
        message.setJMSReplyTo(reports);
        message.setIntProperty("JMS_IBM_Report_COA", 256);
        send(message);
        Message report = next(session.createConsumer(
                reports, "JMSCorrelationID = '" + message.getJMSMessageID() + "'"));
        assertEquals(259, report.getIntProperty("JMS_IBM_Feedback"));
        assertEquals(4, report.getIntProperty("JMS_IBM_MsgType"));
    }

    @Test
    void aDestinationUriImposesItsOptions() throws Exception {
        String uri = "queue://QM1/" + queue.getQueueName();
        Message sent = session.createMessage();
        Queue imposing = session.createQueue(uri + "?targetClient=1&persistence=1&priority=7");
        session.createProducer(imposing).send(sent);
        assertEquals(DeliveryMode.NON_PERSISTENT, sent.getJMSDeliveryMode());
        Message received = next(session.createConsumer(session.createQueue(uri)));
        assertEquals(DeliveryMode.NON_PERSISTENT, received.getJMSDeliveryMode());
        assertEquals(7, received.getJMSPriority());

        refused(InvalidDestinationException.class, 2087,
                () -> session.createProducer(session.createQueue("queue://QM2/Q")));
        MessageConsumer subscriber = session.createConsumer(session.createTopic("topic://a/+"));
        session.createProducer(session.createTopic("a.b")).send(session.createTextMessage("news"));
        assertEquals("news", text(next(subscriber)));
    }

    private static <T extends Message> T extended(T message) throws JMSException {
        message.setBooleanProperty(Baton.JMS_TIBCO_MSG_EXT, true);
        return message;
    }

    private static byte[] deflate(byte[] bytes) throws IOException {
        return new DeflaterInputStream(new ByteArrayInputStream(bytes)).readAllBytes();
    }

    private Message compressed(Message message) throws JMSException {
        message.setBooleanProperty(Baton.JMS_TIBCO_COMPRESS, true);
        return roundTrip(message);
    }

    private Message roundTrip(Message message) throws JMSException {
        send(message);
        return receive();
    }

    private void send(Message message) throws JMSException {
        session.createProducer(queue).send(message);
    }

    private Message receive() throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            return next(consumer);
        }
    }
}
