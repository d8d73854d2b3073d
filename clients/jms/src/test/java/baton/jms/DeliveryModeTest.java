package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class DeliveryModeTest extends Fixture {
    @Test
    void aReliableMessageSaysSoUntilItIsSentOtherwise() throws Exception {
        Queue queue = queue();
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue);
        MessageConsumer consumer = session.createConsumer(queue);
        producer.setDeliveryMode(Baton.RELIABLE_DELIVERY);
        producer.send(session.createTextMessage("fast"));
        Message received = next(consumer);
        assertEquals(Baton.RELIABLE_DELIVERY, received.getJMSDeliveryMode());

        producer.send(received, DeliveryMode.NON_PERSISTENT, 4, 0);
        assertEquals(DeliveryMode.NON_PERSISTENT, next(consumer).getJMSDeliveryMode());
        assertThrows(JMSException.class, () -> producer.setDeliveryMode(21));
    }

    @Test
    void aContextsProducersKeepTheirOwnModes() throws Exception {
        Queue queue = queue();
        JMSContext context = closing(factory.createContext(JMSContext.SESSION_TRANSACTED));
        JMSProducer reliable = context.createProducer().setDeliveryMode(Baton.RELIABLE_DELIVERY);
        assertEquals(Baton.RELIABLE_DELIVERY, reliable.getDeliveryMode());
        reliable.send(queue, "fast");
        context.createProducer().send(queue, "safe");
        context.commit();
        JMSConsumer consumer = context.createConsumer(queue);
        assertEquals(Baton.RELIABLE_DELIVERY, consumer.receiveNoWait().getJMSDeliveryMode());
        assertEquals(DeliveryMode.PERSISTENT, consumer.receiveNoWait().getJMSDeliveryMode());
    }

    @Test
    void aRefusedReliableSendIsOnlyCounted() throws Exception {
        Queue full = queue("max_depth=1");
        long before = broker.run("status").required("unreported_refusals").asLong();
        factory.setNpSendCheckMode("always");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(full);
        producer.setDeliveryMode(Baton.RELIABLE_DELIVERY);
        for (String text : numbers(3)) {
            producer.send(session.createTextMessage(text));
        }
        session.createProducer(null).send(session.createQueue("queue://OTHER.QM/Q"),
                session.createMessage(), Baton.RELIABLE_DELIVERY, 4, 0);
        eventually(before + 3, () -> broker.run("status").get("unreported_refusals").asLong());

        assertEquals(List.of("0"), drain(full));
        producer.send(session.createTextMessage("the link is still open"));
        assertEquals("the link is still open", text(next(session.createConsumer(full))));
    }

    @Test
    void aCheckedSendThrowsAndAnUncheckedOneTellsTheExceptionListener() throws Exception {
        Queue inhibited = queue("put=disabled");
        factory.setNpSendCheckMode("always");
        Session checked = session(Session.AUTO_ACKNOWLEDGE);
        refused(JMSException.class, 2051, () -> sendNonPersistent(checked, inhibited));

        factory.setNpSendCheckMode("never");
        Connection connection = connection();
        BlockingQueue<JMSException> reports = new LinkedBlockingQueue<>();
        connection.setExceptionListener(reports::add);
        sendNonPersistent(connection.createSession(), inhibited);
        assertEquals("2051", next(reports).getErrorCode());
    }

    @Test
    void tempDestChecksOnlyTemporaryDestinations() throws Exception {
        Session other = session(Session.AUTO_ACKNOWLEDGE);
        TemporaryQueue gone = other.createTemporaryQueue();
        Queue byName = other.createQueue(gone.getQueueName());
        gone.delete();
        factory.setNpSendCheckMode("temp_dest");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        sendNonPersistent(session, queue("put=disabled"));
        assertThrows(InvalidDestinationException.class, () -> sendNonPersistent(session, byName));
    }

    @Test
    void theQueueManagerSetsTheCheckUnlessTheFactoryDoes() throws Exception {
        Queue inhibited = queue("put=disabled");
        broker.run("manager", "alter", "npsend_check_mode=always");
        Session checked = session(Session.AUTO_ACKNOWLEDGE);
        factory.setNpSendCheckMode("never");
        Session overriding = session(Session.AUTO_ACKNOWLEDGE);
        factory.setNpSendCheckMode(null);
        broker.run("manager", "alter", "npsend_check_mode=never");

        refused(JMSException.class, 2051, () -> sendNonPersistent(checked, inhibited));
        sendNonPersistent(overriding, inhibited);
        sendNonPersistent(session(Session.AUTO_ACKNOWLEDGE), inhibited);
    }

    @Test
    void asynchronousSendsCompleteInOrderWithTheirRefusals() throws Exception {
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue("max_depth=2"));
        Completions completions = new Completions();
        for (String text : numbers(3)) {
            producer.send(session.createTextMessage(text), completions);
        }
        assertEquals(List.of("0", "1", "2 2053"), completions.next(3));
    }

    @Test
    void aRefusedSendFailsItsCommitAndNoOther() throws Exception {
        Queue roomy = queue();
        Queue inhibited = queue("put=disabled");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(null);
        producer.send(roomy, session.createTextMessage("backed out"));
        producer.send(inhibited, session.createMessage());
        JMSException failure = refused(TransactionRolledBackException.class, 2003, session::commit);
        assertEquals(2051, Baton.reasonCode(failure.getLinkedException()));

        producer.send(inhibited, session.createMessage());
        session.rollback();
        producer.send(roomy, session.createTextMessage("committed"));
        session.commit();
        assertEquals(List.of("committed"), drain(roomy));
    }

    private static void sendNonPersistent(Session session, Queue queue) throws JMSException {
        session.createProducer(null)
                .send(queue, session.createMessage(), DeliveryMode.NON_PERSISTENT, 4, 0);
    }
}
