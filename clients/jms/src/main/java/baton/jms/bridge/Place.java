package baton.jms.bridge;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;

/** A queue or topic, by name, on either side. */
record Place(boolean isTopic, String name) {
    static Place parse(String key, String text) throws BadSetting {
        String[] parts = text.split(":", 2);
        if (parts.length < 2 || !parts[0].matches("queue|topic") || parts[1].isBlank()
                || parts[1].startsWith("//")) {
            throw new BadSetting(key, "must be queue:NAME or topic:NAME, not " + text);
        }
        return new Place("topic".equals(parts[0]), parts[1].strip());
    }

    static Place of(Destination destination) throws JMSException {
        if (destination instanceof Queue queue) {
            return new Place(false, queue.getQueueName());
        }
        return destination instanceof Topic topic ? new Place(true, topic.getTopicName()) : null;
    }

    boolean isPattern() {
        return name.matches("(.*[./])?[*>#+]([./].*)?");
    }

    Destination in(Session session) throws JMSException {
        return isTopic ? session.createTopic(name) : session.createQueue(name);
    }

    @Override
    public String toString() {
        return (isTopic ? "topic:" : "queue:") + name;
    }
}
