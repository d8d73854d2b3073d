package baton.jms.admin;

import baton.jms.internal.Json;
import jakarta.jms.JMSException;
import java.util.List;
import java.util.Map;

/** Queues, topics, durable subscriptions and bridges. Lists have what the user may view. */
public final class Destinations {
    private final AdminLink link;

    Destinations(AdminLink link) {
        this.link = link;
    }

    /**
     * Creates a queue.
     *
     * @param name its name; with {@code *} or {@code >}, that of a wildcard entry
     * @param attributes as for {@code baton queue create}, such as {@code max_depth}
     * @return the queue as it now is
     * @throws JMSException if it is refused or fails
     */
    public QueueInfo createQueue(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("queue_create", name).with("attributes", attributes);
        return link.ask(command, "queue", QueueInfo::read);
    }

    /**
     * Changes some attributes of a queue.
     *
     * @param name its name
     * @param attributes those to change
     * @return the queue as it now is
     * @throws JMSException if it is refused or fails
     */
    public QueueInfo alterQueue(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("queue_alter", name).with("attributes", attributes);
        return link.ask(command, "queue", QueueInfo::read);
    }

    /**
     * {@return one queue}
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public QueueInfo queue(String name) throws JMSException {
        return link.ask(Command.about("queue_show", name), "queue", QueueInfo::read);
    }

    /**
     * {@return queues, in name order}
     *
     * @param pattern a name, or a prefix followed by {@code *}
     * @throws JMSException if it is refused or fails
     */
    public List<QueueInfo> queues(String pattern) throws JMSException {
        Command command = new Command("queue_list").with("pattern", pattern);
        return link.list(command, "queues", QueueInfo::read);
    }

    /**
     * Removes every message that no consumer holds.
     *
     * @param name a queue's name, or a {@link DurableInfo#queue}
     * @return how many were removed
     * @throws JMSException if it is refused or fails
     */
    public long purgeQueue(String name) throws JMSException {
        return link.ask(Command.about("queue_purge", name), "purged", Json::number);
    }

    /**
     * Deletes a queue that nobody has open.
     *
     * @param name its name
     * @param purge whether to discard its messages, instead of refusing with 2055
     * @throws JMSException if it is refused or fails
     */
    public void deleteQueue(String name, boolean purge) throws JMSException {
        link.run(Command.about("queue_delete", name).with("purge", purge));
    }

    /**
     * Creates a topic.
     *
     * @param name its name; with a wildcard, it allows all that match
     * @param attributes as for {@code baton topic create}
     * @return the topic as it now is
     * @throws JMSException if it is refused or fails
     */
    public TopicInfo createTopic(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("topic_create", name).with("attributes", attributes);
        return link.ask(command, "topic", TopicInfo::read);
    }

    /**
     * Changes some attributes of a topic.
     *
     * @param name its name
     * @param attributes those to change
     * @return the topic as it now is
     * @throws JMSException if it is refused or fails
     */
    public TopicInfo alterTopic(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("topic_alter", name).with("attributes", attributes);
        return link.ask(command, "topic", TopicInfo::read);
    }

    /**
     * {@return one topic}
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public TopicInfo topic(String name) throws JMSException {
        return link.ask(Command.about("topic_show", name), "topic", TopicInfo::read);
    }

    /**
     * {@return the topics that are defined or subscribed to, in name order}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<TopicInfo> topics() throws JMSException {
        return link.list(new Command("topic_list"), "topics", TopicInfo::read);
    }

    /**
     * Deletes a topic that has no subscriptions.
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public void deleteTopic(String name) throws JMSException {
        link.run(Command.about("topic_delete", name));
    }

    /**
     * Makes a durable subscription, unless that very one exists.
     *
     * @param durable what it is to be
     * @throws JMSException if it is refused or fails
     */
    public void createDurable(Durable durable) throws JMSException {
        link.run(Command.about("subscription_create", durable.name())
                .with("client_id", durable.clientId()).with("topic", durable.topic())
                .with("selector", durable.selector()).with("no_local", durable.noLocal())
                .with("shared", durable.shared()));
    }

    /**
     * {@return the durable subscriptions, by topic and then name}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<DurableInfo> durables() throws JMSException {
        return link.ask(new Command("subscription_list"), "subscriptions", all -> all.items()
                .stream().filter(it -> it.get("durable").isTrue()).map(DurableInfo::read).toList());
    }

    /**
     * Deletes a durable subscription that has no consumer, with its messages.
     *
     * @param name its name
     * @param clientId its client id, or null if it is shared without one
     * @throws JMSException if it is refused or fails
     */
    public void deleteDurable(String name, String clientId) throws JMSException {
        link.run(Command.about("subscription_delete", name).with("client_id", clientId));
    }

    /**
     * Has what is put on one destination copied to another.
     *
     * @param bridge its ends and selector
     * @throws JMSException if it is refused or fails
     */
    public void createBridge(Bridge bridge) throws JMSException {
        link.run(between("bridge_create", bridge.source(), bridge.target())
                .with("selector", bridge.selector()));
    }

    /**
     * {@return the bridges, by source and then target}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<Bridge> bridges() throws JMSException {
        return link.list(new Command("bridge_list"), "bridges", Bridge::read);
    }

    /**
     * Deletes a bridge.
     *
     * @param source its source
     * @param target its target
     * @throws JMSException if it is refused or fails
     */
    public void deleteBridge(Resource source, Resource target) throws JMSException {
        link.run(between("bridge_delete", source, target));
    }

    private static Command between(String name, Resource source, Resource target) {
        return new Command(name).with("source", source.asEnd()).with("target", target.asEnd());
    }
}
