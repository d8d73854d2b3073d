package baton.jms;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;

/** What a connection or session may use. JMS keeps its queue and topic interfaces apart. */
enum Domain {
    ANY,
    QUEUES,
    TOPICS;

    void check(Domain wanted) throws IllegalStateException {
        if (this != ANY && wanted != ANY && this != wanted) {
            throw new IllegalStateException(this == QUEUES
                    ? "a QueueConnection or QueueSession cannot use topics"
                    : "a TopicConnection or TopicSession cannot use queues");
        }
    }

    void check(Destination destination) throws IllegalStateException {
        if (destination instanceof Queue != destination instanceof Topic) {
            check(destination instanceof Queue ? QUEUES : TOPICS);
        }
    }
}
