import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;

/** Named subscriptions. */
final class SubscriptionChecks {
    /** So that a message goes to the consumer that asks for it. */
    private static final String NO_PREFETCH = "?jms.prefetchPolicy.all=0";

    private SubscriptionChecks() {
    }

    static void sharedSubscriptions(String url) throws JMSException {
        try (Connection named = Support.connect(url + NO_PREFETCH, "app");
                Connection one = Support.connect(url + NO_PREFETCH);
                Connection another = Support.connect(url + NO_PREFETCH)) {
            Session session = named.createSession();
            List<MessageConsumer> first = joinTeams(session, one.createSession());
            List<MessageConsumer> second = joinTeams(session, another.createSession());
            Support.publish(session, "news", "0", "1", "2", "3");

            for (int team = 0; team < first.size(); team++) {
                Support.expectNext(first.get(team), "0", 1);
                Support.expectNext(second.get(team), "1", 1);
                first.get(team).close();
                Support.expectNext(second.get(team), "2", 1);
                second.get(team).close();
            }
            Support.publish(session, "news", "4");

            List<MessageConsumer> later = joinTeams(session, one.createSession());
            Support.expectOnly(later.get(0));
            Support.expectOnly(later.get(1));
            Support.expectOnly(later.get(2), "3", "4");
            Support.expectOnly(later.get(3), "3", "4");
        }
    }

    /** Four subscriptions that have one name. */
    private static List<MessageConsumer> joinTeams(Session withId, Session withoutId)
            throws JMSException {
        Topic news = withId.createTopic("news");
        return List.of(
                withId.createSharedConsumer(news, "team"),
                withoutId.createSharedConsumer(news, "team"),
                withId.createSharedDurableConsumer(news, "team"),
                withoutId.createSharedDurableConsumer(news, "team"));
    }

    static void leaveDurables(String url) throws JMSException {
        try (Connection named = Support.connect(url, "app");
                Connection nameless = Support.connect(url)) {
            Session session = named.createSession();
            List<MessageConsumer> consumers = openDurables(session, nameless.createSession());
            Support.publish(session, "news", "consumed", "prefetched");
            for (MessageConsumer consumer : consumers) {
                Support.expectNext(consumer, "consumed", 1);
            }
            consumers.get(0).close();
            Support.publish(session, "news", "before");
        }
    }

    static void resumeDurables(String url) throws JMSException {
        try (Connection named = Support.connect(url, "app");
                Connection nameless = Support.connect(url)) {
            for (var consumer : openDurables(named.createSession(), nameless.createSession())) {
                Support.expectOnly(consumer, "prefetched", "before", "after");
            }
        }
    }

    private static List<MessageConsumer> openDurables(Session withId, Session withoutId)
            throws JMSException {
        Topic news = withId.createTopic("news");
        return List.of(
                withId.createDurableConsumer(news, "own"),
                withId.createSharedDurableConsumer(news, "team"),
                withoutId.createSharedDurableConsumer(news, "everyone"));
    }

    static void unsubscribe(String url) throws JMSException {
        try (Connection named = Support.connect(url, "app");
                Connection nameless = Support.connect(url);
                Connection other = Support.connect(url)) {
            Session withId = named.createSession();
            Session withoutId = other.createSession();
            List<MessageConsumer> consumers = openDurables(withId, nameless.createSession());
            Support.publish(withId, "news", "kept");
            expectUnknown(withId, "unknown");
            expectUnknown(withId, "everyone");
            expectUnknown(withoutId, "team");

            // On the consumer's own connection, the client would refuse without asking.
            Support.expectFailure(JMSException.class, "2429",
                    () -> withoutId.unsubscribe("everyone"));
            Support.expectOnly(consumers.get(2), "kept");

            for (MessageConsumer consumer : consumers) {
                consumer.close();
            }
            withId.unsubscribe("own");
            withId.unsubscribe("team");
            withoutId.unsubscribe("everyone");
            expectUnknown(withId, "own");
        }
    }

    private static void expectUnknown(Session session, String name) {
        Support.expectFailure(InvalidDestinationException.class, "2428",
                () -> session.unsubscribe(name));
    }

    static void replaceDurable(String url) throws JMSException {
        try (Connection named = Support.connect(url, "app");
                Connection other = Support.connect(url)) {
            Session session = named.createSession();
            Session publishing = other.createSession();
            Topic sport = session.createTopic("sport");
            session.createDurableConsumer(session.createTopic("news"), "kept").close();
            Support.publish(publishing, "news", "for the old topic");

            expectReplaced(session.createDurableConsumer(sport, "kept"), publishing);
            expectReplaced(session.createDurableConsumer(sport, "kept", "TRUE", false), publishing);
            expectReplaced(session.createDurableConsumer(sport, "kept", "TRUE", true), publishing);

            Support.expectOnly(session.createDurableConsumer(sport, "kept", "TRUE", true), "left");
        }
    }

    /** Expects an empty subscription that works, and leaves a message on it. */
    private static void expectReplaced(MessageConsumer consumer, Session publishing)
            throws JMSException {
        Support.publish(publishing, "sport", "new");
        Support.expectOnly(consumer, "new");
        consumer.close();
        Support.publish(publishing, "sport", "left");
    }

    static void replaceSharedDurable(String url) throws JMSException {
        try (Connection one = Support.connect(url + NO_PREFETCH);
                Connection another = Support.connect(url + NO_PREFETCH)) {
            Session session = one.createSession();
            MessageConsumer original = joinFor(session, "a");
            publishTypes(session, "a");
            Support.expectFailure(JMSException.class, "2429",
                    () -> joinFor(another.createSession(), "b"));
            original.close();

            MessageConsumer first = joinFor(session, "b");
            MessageConsumer second = joinFor(another.createSession(), "b");
            publishTypes(session, "b", "a", "b");

            Support.expectNext(first, "b", 1);
            Support.expectOnly(second, "b");
            Support.expectOnly(first);
        }
    }

    private static MessageConsumer joinFor(Session session, String type) throws JMSException {
        String selector = "JMSType = '" + type + "'";
        return session.createSharedDurableConsumer(session.createTopic("news"), "team", selector);
    }

    private static void publishTypes(Session session, String... types) throws JMSException {
        MessageProducer producer = session.createProducer(session.createTopic("news"));
        for (String type : types) {
            Message message = session.createTextMessage(type);
            message.setJMSType(type);
            producer.send(message);
        }
    }
}
