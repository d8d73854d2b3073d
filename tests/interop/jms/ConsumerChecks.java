import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.Enumeration;

/** Ways of receiving. */
final class ConsumerChecks {
    private ConsumerChecks() {
    }

    static void boundedReceives(String url) throws JMSException {
        for (int prefetch : new int[] {0, 1000}) {
            String options = "?jms.prefetchPolicy.all=" + prefetch;
            try (Connection connection = Support.connect(url + options)) {
                Session session = connection.createSession();
                MessageConsumer consumer = Support.consumer(session, "Q");
                Support.expectEqual(null, consumer.receiveNoWait());
                Support.expectEqual(null, consumer.receive(100));

                Support.send(session, "Q", "first", "second");

                Support.expectEqual("first", consumer.receiveNoWait().getBody(String.class));
                Support.expectNext(consumer, "second", 1);
                Support.expectEqual(null, consumer.receiveNoWait());
            }
        }
    }

    static void clientAcknowledge(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session first = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
            Support.send(first, "Q", "implied", "acknowledged", "seen", "only prefetched");
            MessageConsumer consumer = Support.consumer(first, "Q");
            Support.expectNext(consumer, "implied", 1);
            Support.expectNext(consumer, "acknowledged", 1).acknowledge();
            Support.expectNext(consumer, "seen", 1);
            first.close();

            consumer = Support.consumer(connection.createSession(Session.CLIENT_ACKNOWLEDGE), "Q");
            Support.expectNext(consumer, "seen", 2);
            Support.expectNext(consumer, "only prefetched", 1).acknowledge();
        }
    }

    static void browse(String url) throws JMSException {
        try (Connection connection = Support.connect(url)) {
            Session session = connection.createSession();
            QueueBrowser browser = session.createBrowser(session.createQueue("Q"));
            int seen = 0;
            for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements(); seen++) {
                Message message = (Message) all.nextElement();
                Support.expectEqual(Integer.toString(seen), message.getBody(String.class));
            }
            Support.expectEqual(2500, seen);
        }
    }

    static void requestReply(String url) throws JMSException {
        try (Connection asker = Support.connect(url); Connection server = Support.connect(url)) {
            Session asking = asker.createSession();
            TemporaryQueue replyQueue = asking.createTemporaryQueue();
            MessageConsumer replies = asking.createConsumer(replyQueue);
            Message request = asking.createTextMessage("question");
            request.setJMSReplyTo(replyQueue);
            asking.createProducer(asking.createQueue("REQUESTS")).send(request);

            Session serving = server.createSession();
            Message received = Support.next(Support.consumer(serving, "REQUESTS"));
            Message reply = serving.createTextMessage("answer");
            reply.setJMSCorrelationID(received.getJMSMessageID());
            serving.createProducer(null).send(received.getJMSReplyTo(), reply);

            Message answer = Support.expectNext(replies, "answer", 1);
            Support.expectEqual(request.getJMSMessageID(), answer.getJMSCorrelationID());

            replies.close();
            replyQueue.delete();
            Support.expectFailure(InvalidDestinationException.class, "2085",
                    () -> serving.createProducer(received.getJMSReplyTo()));
        }
    }
}
