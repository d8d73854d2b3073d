package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Section 6.1. */
final class Connections extends Chapter {
    /** 6.1.1. */
    @Test
    void aWrongPasswordIsRefused() {
        String user = System.getProperty("user");
        assertThrows(JMSSecurityException.class, () -> factory.createConnection(user, "wrong"));
    }

    /** 6.1.2. */
    @Test
    void aClientIdBelongsToOneConnectionAtATime() throws JMSException {
        JMSContext first = openAs("only-one");
        Connection second = closedAfterwards(factory.createConnection());
        assertThrows(InvalidClientIDException.class, () -> second.setClientID("only-one"));
        first.close();
        assertEquals("only-one", openAs("only-one").getClientID());
    }

    /** 6.1.2. */
    @Test
    void aConfiguredClientIdCannotBeChanged() throws JMSException {
        Connection connection = closedAfterwards(
                OBJECTS.getConnectionFactory("DURABLE_SUB_CONNECTION_FACTORY").createConnection());
        assertThrows(jakarta.jms.IllegalStateException.class, () -> connection.setClientID("new"));
        assertEquals("cts", connection.getClientID());
    }

    /** 6.1.3 to 6.1.5, and 8.4. */
    @Test
    void messagesAreDeliveredOnlyWhileItIsStarted() {
        JMSContext paused = open(JMSContext.AUTO_ACKNOWLEDGE);
        paused.setAutoStart(false);
        JMSConsumer consumer = paused.createConsumer(queue);
        for (String text : List.of("before the start", "after a stop")) {
            paused.createProducer().send(queue, text);
            assertNull(consumer.receive(200));
            paused.start();
            assertEquals(text, textOf(next(consumer)));
            paused.stop();
        }
    }

    /** 6.1.6. */
    @Test
    void metadataNamesTheVersionAndTheRequiredProperties() throws JMSException {
        ConnectionMetaData metadata = context.getMetaData();
        Enumeration<?> names = metadata.getJMSXPropertyNames();
        assertEquals("3.1", metadata.getJMSVersion());
        assertTrue(Collections.list(names)
                .containsAll(List.of("JMSXGroupID", "JMSXGroupSeq", "JMSXDeliveryCount")));
    }

    /** 6.1.8. */
    @Test
    void closingRollsBackAndAcknowledgesNothing() {
        send(queue, "in a transaction", "unacknowledged");
        JMSContext transacted = open(JMSContext.SESSION_TRANSACTED);
        JMSContext acknowledging = open(JMSContext.CLIENT_ACKNOWLEDGE);
        next(transacted.createConsumer(queue));
        transacted.createProducer().send(otherQueue, "never committed");
        Message unacknowledged = next(acknowledging.createConsumer(queue));
        transacted.close();
        acknowledging.close();

        assertThrows(jakarta.jms.IllegalStateException.class, unacknowledged::acknowledge);
        assertEquals(List.of("in a transaction", "unacknowledged"), take(queue));
        assertEquals(List.of(), take(otherQueue));
    }
}
