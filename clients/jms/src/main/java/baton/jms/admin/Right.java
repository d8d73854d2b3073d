package baton.jms.admin;

/** What a grant allows. */
public enum Right {
    /** To connect to the queue manager. */
    CONNECT,
    /** To put on a queue. */
    SEND,
    /** To consume from a queue. */
    RECEIVE,
    /** To browse a queue. */
    BROWSE,
    /** To publish on a topic. */
    PUBLISH,
    /** To subscribe to a topic, without being durable. */
    SUBSCRIBE,
    /** To make, use, change and end durable subscriptions. */
    DURABLE,
    /** To use a durable subscription that exists. */
    USE_DURABLE,
    /** To create a queue or topic. */
    CREATE,
    /** To give the commands that only report. */
    VIEW,
    /** To give every command. */
    ADMINISTER
}
