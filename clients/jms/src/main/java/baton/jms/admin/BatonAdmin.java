package baton.jms.admin;

import baton.jms.BatonConnectionFactory;
import jakarta.jms.JMSException;
import java.util.List;

/**
 * Administers a queue manager, with the rights of whoever logs in. Threads may share one; its
 * commands go one at a time.
 *
 * <p>A refused command throws {@link RefusedException}, and has changed nothing. After any other
 * {@link JMSException} it may or may not have been carried out, and the next connects again.
 */
public final class BatonAdmin implements AutoCloseable {
    private final AdminLink link;

    private BatonAdmin(AdminLink link) {
        this.link = link;
    }

    /**
     * Opens a connection of its own.
     *
     * @param factory gives the addresses, the login and the certificates
     * @return an open connection, to be closed
     * @throws JMSException if it cannot connect, or may not
     */
    public static BatonAdmin connect(BatonConnectionFactory factory) throws JMSException {
        return new BatonAdmin(new AdminLink(factory));
    }

    /** {@return the commands for queues, topics, durable subscriptions and bridges} */
    public Destinations destinations() {
        return new Destinations(link);
    }

    /** {@return the commands for users, groups and grants} */
    public Access access() {
        return new Access(link);
    }

    /** {@return the commands for connection factories and JNDI names} */
    public Names names() {
        return new Names(link);
    }

    /**
     * {@return how the queue manager is doing}
     *
     * @throws JMSException if it is refused or fails
     */
    public ManagerStatus status() throws JMSException {
        return link.ask(new Command("status"), "status", ManagerStatus::read);
    }

    /**
     * {@return every client connection, this one too}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<ConnectionInfo> connections() throws JMSException {
        return link.list(new Command("connection_list"), "connections", ConnectionInfo::read);
    }

    /**
     * Ends a connection, and backs out its work. Its client does not reconnect.
     *
     * @param id its {@link ConnectionInfo#id}
     * @throws JMSException if it is refused or fails
     */
    public void stopConnection(long id) throws JMSException {
        link.run(new Command("connection_stop").with("id", id));
    }

    @Override
    public void close() {
        link.close();
    }
}
