package baton.jms.bridge;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import javax.naming.NamingException;

/** Baton, or the other provider. */
interface Side {
    /** What the log calls it. */
    String name();

    ClassLoader loader();

    Connection connect(Route route) throws JMSException, NamingException;

    Destination find(Session session, Place place) throws JMSException, NamingException;

    /** The settings to blame for a failure to connect, or null if waiting may mend it. */
    String blame(Throwable failure);

    /** Whether a failed send was the fault of the message, and not of its destination. */
    boolean refusesForGood(Exception failure);
}
