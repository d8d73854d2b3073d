package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicSession;
import org.junit.jupiter.api.Test;

/** Section 9.2 and chapter 10. */
final class Exceptions extends Chapter {
    /** 9.2. */
    @Test
    void aSessionOfOneDomainRefusesTheOthersMethods() throws JMSException {
        QueueSession queues = closedAfterwards(
                OBJECTS.getQueueConnectionFactory("MyQueueConnectionFactory")
                        .createQueueConnection())
                .createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
        TopicSession topics = closedAfterwards(
                OBJECTS.getTopicConnectionFactory("MyTopicConnectionFactory")
                        .createTopicConnection())
                .createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
        assertThrows(jakarta.jms.IllegalStateException.class, queues::createTemporaryTopic);
        assertThrows(jakarta.jms.IllegalStateException.class, () -> topics.createBrowser(queue));
    }

    /** 10.3. */
    @Test
    void anUnknownDestinationOrSubscriptionIsInvalid() {
        Queue unknown = context.createQueue("NO.SUCH.QUEUE");
        Topic unknownTopic = context.createTopic("no.such.topic");
        var invalid = InvalidDestinationRuntimeException.class;
        assertThrows(invalid, () -> context.createConsumer(unknown));
        assertThrows(invalid, () -> send(unknown, "lost"));
        assertThrows(invalid, () -> send(unknownTopic, "lost"));
        assertThrows(invalid, () -> openAs("nobody").unsubscribe("never made"));
    }

    /** 10.3. */
    @Test
    void aMethodAtTheWrongTimeIsAnIllegalState() {
        var illegal = IllegalStateRuntimeException.class;
        assertThrows(illegal, context::commit);
        assertThrows(illegal, open(JMSContext.SESSION_TRANSACTED)::recover);
        assertThrows(illegal, () -> context.createDurableConsumer(topic, "needs a client id"));
        context.close();
        assertThrows(illegal, () -> context.createConsumer(queue));
    }
}
