import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Selectors. */
final class SelectorChecks {
    private SelectorChecks() {
    }

    static void selectors(String url) throws JMSException {
        String selector = "region IN ('EU', 'UK') AND amount BETWEEN 100 AND 300";
        List<String> regions = List.of("EU", "US", "UK", "EU", "UK");
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            Queue queue = session.createQueue("Q");
            Topic topic = session.createTopic("T");
            MessageConsumer subscriber = session.createConsumer(topic, selector);
            MessageProducer producer = session.createProducer(null);
            for (int number = 0; number < regions.size(); number++) {
                Message message = session.createTextMessage(Integer.toString(number));
                message.setStringProperty("region", regions.get(number));
                message.setIntProperty("amount", 100 * number);
                producer.send(queue, message);
                producer.send(topic, message);
            }

            Support.expectOnly(subscriber, "2", "3");
            Support.expectEqual(List.of("2", "3"), texts(browse(session, selector)));
            Support.expectOnly(session.createConsumer(queue, selector), "2", "3");
        }
    }

    /** Each value that a getter returns must select exactly the messages that return it. */
    static void selectByHeaders(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            MessageProducer producer = session.createProducer(session.createQueue("Q"));
            Message brief = session.createTextMessage("from JMS, expiring");
            brief.setJMSCorrelationID("order-1");
            brief.setStringProperty("JMSXGroupID", "A");
            producer.send(brief, DeliveryMode.NON_PERSISTENT, 0, 3_600_000);
            Message lasting = session.createTextMessage("from JMS, lasting");
            lasting.setJMSCorrelationIDAsBytes(new byte[] {1, -2});
            producer.send(lasting);

            List<Message> all = browse(session, null);
            Set<String> selectors = new LinkedHashSet<>();
            for (Message message : all) {
                selectors.addAll(conditionsTrueOf(message));
            }
            for (String selector : selectors) {
                List<Message> expected = new ArrayList<>();
                for (Message message : all) {
                    if (conditionsTrueOf(message).contains(selector)) {
                        expected.add(message);
                    }
                }
                Support.expectEqual(selector + " " + texts(expected),
                        selector + " " + texts(browse(session, selector)));
            }
        }
    }

    private static List<String> conditionsTrueOf(Message message) throws JMSException {
        boolean persistent = message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT;
        List<String> conditions = new ArrayList<>(List.of(
                is("JMSCorrelationID", message.getJMSCorrelationID()),
                is("JMSDeliveryMode", persistent ? "PERSISTENT" : "NON_PERSISTENT"),
                is("JMSDeliveryTime", message.getJMSDeliveryTime()),
                is("JMSExpiration", message.getJMSExpiration()),
                is("JMSMessageID", message.getJMSMessageID()),
                is("JMSPriority", message.getJMSPriority()),
                is("JMSRedelivered", message.getJMSRedelivered()),
                is("JMSTimestamp", message.getJMSTimestamp()),
                is("JMSType", message.getJMSType())));
        conditions.add(is("JMSXDeliveryCount", message.getIntProperty("JMSXDeliveryCount")));
        for (String name : List.of("JMSXGroupID", "JMSXGroupSeq", "JMSXUserID")) {
            // The getter would make 0 of a missing JMSXGroupSeq.
            boolean exists = message.propertyExists(name);
            conditions.add(is(name, exists ? message.getObjectProperty(name) : null));
        }
        return conditions;
    }

    private static String is(String name, Object value) {
        if (value == null) {
            return name + " IS NULL";
        }
        return name + " = " + (value instanceof String ? "'" + value + "'" : value);
    }

    static void badSelector(String url) throws JMSException {
        // Otherwise the client's own parser would refuse it first.
        try (Connection connection = Support.connect(url + "?jms.validateSelector=false", "app")) {
            Session session = connection.createSession();
            Topic topic = session.createTopic("T");
            String bad = "a = 1 AND b != 2";
            List<Support.Action> openings = List.of(
                    () -> session.createConsumer(session.createQueue("Q"), bad),
                    () -> browse(session, bad),
                    () -> session.createConsumer(topic, bad),
                    () -> session.createDurableConsumer(topic, "kept", bad, false));
            for (Support.Action opening : openings) {
                Support.expectFailure(JMSException.class, "2459", opening);
                Support.expectFailure(JMSException.class, "position 13", opening);
            }
        }
    }

    private static List<Message> browse(Session session, String selector) throws JMSException {
        try (QueueBrowser browser = session.createBrowser(session.createQueue("Q"), selector)) {
            Enumeration<?> all = browser.getEnumeration();
            return Collections.list(all).stream().map(Message.class::cast).toList();
        }
    }

    private static List<String> texts(List<Message> messages) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message : messages) {
            texts.add(message.getBody(String.class));
        }
        return texts;
    }
}
