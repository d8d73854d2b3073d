package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Chapter 3, but for selectors. */
final class MessageModel extends Chapter {
    /** 3.4.1 to 3.4.4, 3.4.9 to 3.4.11 and 3.4.13. */
    @Test
    void theHeadersThatASendSetsArrive() throws JMSException {
        Message sent = context.createMessage();
        JMSProducer producer = context.createProducer().setPriority(7).setTimeToLive(600_000);
        Message received = throughTheQueue(producer, sent);

        assertEquals(queue, received.getJMSDestination());
        assertEquals(DeliveryMode.PERSISTENT, received.getJMSDeliveryMode());
        assertTrue(received.getJMSMessageID().startsWith("ID:"));
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
        assertEquals(sent.getJMSTimestamp() + 600_000, received.getJMSExpiration());
        assertEquals(sent.getJMSDeliveryTime(), received.getJMSDeliveryTime());
        assertEquals(7, received.getJMSPriority());
        assertFalse(received.getJMSRedelivered());
    }

    /** 3.4.5, 3.4.6 and 3.4.8. */
    @Test
    void theHeadersThatAnApplicationSetsArrive() throws JMSException {
        Message sent = context.createMessage();
        sent.setJMSCorrelationID("order 17");
        sent.setJMSReplyTo(topic);
        sent.setJMSType("invoice");
        Message received = throughTheQueue(context.createProducer(), sent);

        assertEquals("order 17", received.getJMSCorrelationID());
        assertEquals(topic, assertInstanceOf(Topic.class, received.getJMSReplyTo()));
        assertEquals("invoice", received.getJMSType());
        assertEquals(0, received.getJMSExpiration());
    }

    /** 3.5.2, 3.5.5, 3.5.8 and 3.5.9. */
    @Test
    void propertiesKeepTheirTypes() throws JMSException {
        Map<String, Object> properties = Map.of(
                "aBoolean", true, "aByte", (byte) -1, "aShort", (short) -2, "anInt", -3,
                "aLong", -4L, "aFloat", 0.5f, "aDouble", 0.25, "aString", "\u00e9\ud83c\udfc3",
                "JMSXGroupID", "customer 9", "JMSXGroupSeq", 2);
        Message sent = context.createMessage();
        for (var property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        Message received = throughTheQueue(context.createProducer(), sent);

        for (var property : properties.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()));
        }
        assertNull(received.getObjectProperty("absent"));
    }

    /** 3.4.7 and 3.5.11. */
    @Test
    void eachRedeliveryIsFlaggedAndCounted() throws JMSException {
        send(queue, "again");
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        JMSConsumer consumer = transacted.createConsumer(queue);
        for (int delivery = 1; delivery <= 3; delivery++) {
            Message message = next(consumer);
            assertEquals(delivery, message.getIntProperty("JMSXDeliveryCount"));
            assertEquals(delivery > 1, message.getJMSRedelivered());
            transacted.rollback();
        }
    }

    /** 3.5.7, 3.10, 3.11.1 and 3.11.2. */
    @Test
    void aReceivedMessageCanBeChangedOnceCleared() throws JMSException {
        var message = (TextMessage) throughTheQueue(
                context.createProducer().setProperty("old", 1), context.createTextMessage("old"));
        assertThrows(MessageNotWriteableException.class, () -> message.setText("new"));
        assertThrows(MessageNotWriteableException.class, () -> message.setIntProperty("fresh", 2));

        message.clearBody();
        message.clearProperties();
        message.setText("new");
        Message forwarded = throughTheQueue(context.createProducer(), message);
        assertEquals("new", textOf(forwarded));
        assertFalse(forwarded.propertyExists("old"));
    }

    /** 3.9. */
    @Test
    void changingASentMessageDoesNotChangeWhatWasSent() throws JMSException {
        TextMessage message = context.createTextMessage("first");
        context.createProducer().send(queue, message);
        message.setText("second");
        context.createProducer().send(queue, message);
        assertEquals(List.of("first", "second"), take(queue));
    }

    /** 3.11. */
    @Test
    void bytesTextAndObjectBodiesArrive() throws JMSException {
        JMSProducer producer = context.createProducer();
        byte[] large = new byte[1 << 20];
        large[large.length - 1] = 42;
        BytesMessage bytes = context.createBytesMessage();
        bytes.writeBytes(large);
        assertArrayEquals(large, throughTheQueue(producer, bytes).getBody(byte[].class));

        assertNull(textOf(throughTheQueue(producer, context.createTextMessage())));
        assertEquals("", textOf(throughTheQueue(producer, context.createTextMessage(""))));

        Message object = throughTheQueue(producer, context.createObjectMessage(17L));
        assertEquals(17L, assertInstanceOf(ObjectMessage.class, object).getObject());
    }

    /** 3.11 and 3.11.3. */
    @Test
    void mapAndStreamBodiesArriveAndConvert() throws JMSException {
        MapMessage sentMap = context.createMapMessage();
        sentMap.setShort("count", (short) 12);
        sentMap.setChar("grade", 'A');
        var map = (MapMessage) throughTheQueue(context.createProducer(), sentMap);
        assertEquals(12L, map.getLong("count"));
        assertEquals('A', map.getObject("grade"));
        assertThrows(MessageFormatException.class, () -> map.getByte("count"));

        StreamMessage sentStream = context.createStreamMessage();
        sentStream.writeString("12");
        sentStream.writeBytes(new byte[] {1, 2});
        var stream = (StreamMessage) throughTheQueue(context.createProducer(), sentStream);
        assertEquals(12, stream.readInt());
        assertArrayEquals(new byte[] {1, 2}, (byte[]) stream.readObject());
        assertThrows(MessageEOFException.class, stream::readObject);
    }
}
