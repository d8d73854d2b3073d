import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Random;

/** Publishing. */
final class TopicChecks {
    private TopicChecks() {
    }

    static void wildcards(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            MessageConsumer exact = session.createConsumer(session.createTopic("a.b"));
            MessageConsumer one = session.createConsumer(session.createTopic("a.*"));
            MessageConsumer some = session.createConsumer(session.createTopic("a.>"));
            MessageConsumer any = session.createConsumer(session.createTopic("a/#"));
            MessageConsumer namesake = Support.consumer(session, "a.b");

            MessageProducer relay = session.createProducer(null);
            for (String topic : List.of("a", "a.b", "a/c", "a.b.c", "z")) {
                relay.send(session.createTopic(topic), session.createTextMessage(topic));
            }
            relay.send(session.createQueue("a.b"), session.createTextMessage("queued"));

            Message received = Support.expectNext(exact, "a.b", 1);
            Support.expectEqual(session.createTopic("a.b"), received.getJMSDestination());
            Support.expectOnly(exact);
            Support.expectOnly(one, "a.b", "a/c");
            Support.expectOnly(some, "a.b", "a/c", "a.b.c");
            Support.expectOnly(any, "a", "a.b", "a/c", "a.b.c");
            Support.expectOnly(namesake, "queued");
        }
    }

    static void noLocal(String url) throws JMSException {
        try (Connection own = Support.connect(url, "app");
                Connection other = Support.connect(url)) {
            Session session = own.createSession();
            Topic news = session.createTopic("news");
            MessageConsumer plain = session.createConsumer(news, null, true);
            MessageConsumer everything = session.createConsumer(news);
            session.createDurableConsumer(news, "kept", null, true).close();

            Support.publish(own.createSession(), "news", "own");
            Support.publish(other.createSession(), "news", "foreign");

            Support.expectOnly(plain, "foreign");
            Support.expectOnly(everything, "own", "foreign");
        }
        try (Connection successor = Support.connect(url, "app")) {
            Session session = successor.createSession();
            Topic news = session.createTopic("news");
            Support.send(session, news, "own again");
            Support.expectOnly(session.createDurableConsumer(news, "kept", null, true), "foreign");
        }
    }

    static void transactedPublish(String url) throws JMSException {
        try (Connection connection = Support.connect(url, "app")) {
            Session reading = connection.createSession();
            Topic news = reading.createTopic("news");
            MessageConsumer plain = reading.createConsumer(news);
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer durable = session.createDurableConsumer(news, "kept");

            Support.send(session, news, "discarded");
            session.rollback();
            Support.send(session, news, "first", "second");
            Support.expectOnly(plain);
            session.commit();

            Support.expectOnly(plain, "first", "second");
            Support.expectNext(durable, "first", 1);
            session.rollback();
            Support.expectNext(durable, "first", 2);
            Support.expectNext(durable, "second", 1);
            session.commit();
        }
    }

    static void largePublication(String url) throws JMSException {
        byte[] body = new byte[5 << 20];
        new Random(1).nextBytes(body);
        try (Connection connection = Support.connect(url, "app")) {
            Session session = connection.createSession();
            Topic scans = session.createTopic("scans");
            MessageConsumer plain = session.createConsumer(scans);
            session.createDurableConsumer(scans, "kept").close();
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body);
            session.createProducer(scans).send(message);

            Support.expectEqual(body, Support.next(plain).getBody(byte[].class));
            MessageConsumer durable = session.createDurableConsumer(scans, "kept");
            Support.expectEqual(body, Support.next(durable).getBody(byte[].class));
        }
    }

    static void temporaryTopic(String url) throws JMSException {
        try (Connection asker = Support.connect(url); Connection server = Support.connect(url)) {
            Session asking = asker.createSession();
            TemporaryTopic replies = asking.createTemporaryTopic();
            MessageConsumer first = asking.createConsumer(replies);
            MessageConsumer second = asking.createConsumer(replies);
            Message request = asking.createTextMessage("question");
            request.setJMSReplyTo(replies);
            asking.createProducer(asking.createQueue("REQUESTS")).send(request);

            Session serving = server.createSession();
            Topic replyTo =
                    (Topic) Support.next(Support.consumer(serving, "REQUESTS")).getJMSReplyTo();
            MessageProducer relay = serving.createProducer(null);
            relay.send(replyTo, serving.createTextMessage("relayed"));
            Support.expectOnly(first, "relayed");
            first.close();
            Support.send(serving, replyTo, "direct");
            Support.expectOnly(second, "relayed", "direct");
            Support.expectFailure(JMSException.class, "2035",
                    () -> serving.createConsumer(serving.createTopic(replyTo.getTopicName())));

            second.close();
            replies.delete();
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> serving.createProducer(replyTo));
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> relay.send(replyTo, serving.createTextMessage("too late")));
        }
    }
}
