import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;

/** Bodies and properties, as sent and as the broker amends them. */
final class MessageChecks {
    private MessageChecks() {
    }

    static void bodyTypes(String url) throws JMSException {
        byte[] octets = {0, -1, 127};
        LocalDate date = LocalDate.of(2000, 2, 29);
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            Message bare = session.createMessage();
            bare.setJMSType("bare");
            bare.setShortProperty("small", (short) 7);
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(octets);
            MapMessage map = session.createMapMessage();
            map.setLong("count", 3);
            map.setChar("grade", 'A');
            StreamMessage stream = session.createStreamMessage();
            stream.writeBoolean(true);
            stream.writeDouble(0.5);
            Message text = session.createTextMessage("caf\u00e9");
            Message object = session.createObjectMessage(date);
            MessageProducer producer = session.createProducer(session.createQueue("Q"));
            for (Message message : List.of(bare, bytes, map, stream, text, object)) {
                producer.send(message);
            }

            MessageConsumer consumer = Support.consumer(session, "Q");
            bare = Support.next(consumer);
            Support.expectEqual(null, bare.getBody(Object.class));
            Support.expectEqual("bare", bare.getJMSType());
            Support.expectEqual((short) 7, bare.getObjectProperty("small"));
            bytes = (BytesMessage) Support.next(consumer);
            Support.expectEqual(octets, bytes.getBody(byte[].class));
            map = (MapMessage) Support.next(consumer);
            Support.expectEqual(Map.of("count", 3L, "grade", 'A'), map.getBody(Map.class));
            stream = (StreamMessage) Support.next(consumer);
            Support.expectEqual(true, stream.readObject());
            Support.expectEqual(0.5, stream.readObject());
            Support.expectEqual("caf\u00e9", ((TextMessage) Support.next(consumer)).getText());
            Support.expectEqual(date, ((ObjectMessage) Support.next(consumer)).getObject());
        }
    }

    static void deadLetter(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            Message poison = session.createTextMessage("poison");
            poison.setStringProperty("customer", "Ada");
            poison.setStringProperty("BATON_DLQ_SOURCE", "the producer's own value");
            session.createProducer(session.createQueue("Q")).send(poison);
            session.commit();
            MessageConsumer consumer = Support.consumer(session, "Q");
            for (int delivery = 1; delivery <= 2; delivery++) {
                Support.expectNext(consumer, "poison", delivery);
                session.rollback();
            }

            MessageConsumer deadLetters = Support.consumer(session, "SYSTEM.DEAD.LETTER.QUEUE");
            Message dead = Support.expectNext(deadLetters, "poison", 1);
            expectSetAside(dead, "2362 MQRC_BACKOUT_THRESHOLD_REACHED");
            Support.expectEqual("Ada", dead.getStringProperty("customer"));
            Support.expectEqual(poison.getJMSMessageID(), dead.getJMSMessageID());
            session.commit();
        }
    }

    /** Qpid JMS drops a message whose expiry time has passed, so the broker must clear it. */
    static void expiredMessage(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            Message brief = session.createTextMessage("brief");
            session.createProducer(session.createQueue("Q"))
                    .send(brief, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 200);

            Message expired = Support.expectNext(Support.consumer(session, "EXPIRED"), "brief", 1);
            expectSetAside(expired, "258 EXPIRED");
            Support.expectEqual(0L, expired.getJMSExpiration());
        }
    }

    static void deliveryDelay(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            for (Destination to : List.of(session.createQueue("Q"), session.createTopic("T"))) {
                MessageConsumer consumer = session.createConsumer(to);
                MessageProducer producer = session.createProducer(to);
                producer.setDeliveryDelay(3_600_000);
                producer.send(session.createTextMessage("distant"));
                Support.send(session, to, "now");
                Support.expectOnly(consumer, "now");

                producer.setDeliveryDelay(300);
                for (int number = 0; number < 5; number++) {
                    producer.send(session.createTextMessage(Integer.toString(number)));
                }

                for (int number = 0; number < 5; number++) {
                    Message due = Support.expectNext(consumer, Integer.toString(number), 1);
                    Support.expectEqual(300L, due.getJMSDeliveryTime() - due.getJMSTimestamp());
                    long early = due.getJMSDeliveryTime() - System.currentTimeMillis();
                    Support.expectEqual(0L, Math.max(0, early));
                }
            }
        }
    }

    private static void expectSetAside(Message message, String reason) throws JMSException {
        Support.expectEqual(reason, message.getStringProperty("BATON_DLQ_REASON"));
        Support.expectEqual("Q", message.getStringProperty("BATON_DLQ_SOURCE"));
        Support.expectEqual(true, message.propertyExists("BATON_DLQ_DETAIL"));
    }
}
