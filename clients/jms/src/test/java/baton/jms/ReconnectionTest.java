package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.Proxy.Cut;
import baton.jms.Proxy.Frame;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReconnectionTest extends Fixture {
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void consumersAndProducersOutlastARestart(boolean isCrash) throws Exception {
        Queue heard = queue();
        Queue awaited = queue();
        Connection connection = connection();
        BlockingQueue<Object> events = new LinkedBlockingQueue<>();
        connection.setExceptionListener(events::add);
        connection.createSession().createConsumer(heard)
                .setMessageListener(message -> events.add(text(message)));
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        Future<Message> waiting = inBackground(transacted.createConsumer(awaited)::receive);
        Session session = connection.createSession();
        MessageProducer producer = session.createProducer(null);
        awaitWaiter(heard);
        awaitWaiter(awaited);

        if (isCrash) {
            broker.kill();
        } else {
            broker.beginQuiesce();
            broker.awaitExit();
        }
        Future<Object> sending = inBackground(() -> {
            producer.send(heard, session.createTextMessage("for the listener"));
            producer.send(awaited, session.createTextMessage("for the receive"));
            return null;
        });
        broker.start();
        resultOf(sending);
        assertEquals("for the listener", next(events));
        assertEquals("for the receive", text(resultOf(waiting)));
    }

    @Test
    void aUnitThatLostItsConnectionGetsNothingMoreAndCannotCommit() throws Exception {
        Queue tokens = queue();
        Queue orders = queue();
        put(tokens, "token");
        Proxy proxy = proxy();
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer tokenIn = session.createConsumer(tokens);
        MessageConsumer orderIn = session.createConsumer(orders);
        MessageProducer orderOut = session.createProducer(orders);
        next(tokenIn);
        Future<JMSException> waiting = inBackground(
                () -> refused(TransactionRolledBackException.class, 2003, orderIn::receive));
        awaitWaiter(orders);
        proxy.cutNow();
        assertEquals(2009, Baton.reasonCode(resultOf(waiting).getLinkedException()));

        session.createTemporaryQueue();
        orderOut.send(session.createTextMessage("half a unit"));
        refused(TransactionRolledBackException.class, 2003, session::commit);
        assertEquals(0, broker.depth(orders.getQueueName()));
        assertTrue(next(tokenIn).getJMSRedelivered());
        session.commit();
        assertEquals(0, broker.depth(tokens.getQueueName()));
    }

    @Test
    void aUnitWithNoWorkIsUnharmed() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        Session session = session(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        for (String text : numbers(3)) {
            producer.send(session.createTextMessage(text));
            session.commit();
            proxy.cutNow();
            session.createTemporaryQueue();
        }
        assertEquals(numbers(3), drain(queue));
    }

    @Test
    void aQuiesceWakesAUnitWithWorkAndLetsItCommit() throws Exception {
        Queue input = queue();
        Queue output = queue();
        put(input, "last");
        Session session = session(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(input);
        session.createProducer(output).send(next(consumer));
        broker.beginQuiesce();
        refused(JMSException.class, 2161, consumer::receive);
        session.commit();
        broker.awaitExit();
        broker.start();
        assertEquals(List.of("last"), drain(output));
        put(input, "next");
        assertEquals("next", text(next(consumer)));
    }

    @Test
    void restoringSurvivesACutAtEveryStep() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(queue);
        int step = 0;
        do {
            proxy.refuse(true);
            proxy.cutNow();
            proxy.cutAfter(step++, Cut.CLEAN);
            proxy.refuse(false);
            session.createProducer(queue).close();
        } while (proxy.disarm());
        assertTrue(step > 10, "restoring took only " + step + " frames");
        producer.send(session.createTextMessage("still there"));
        assertEquals("still there", text(next(consumer)));
    }

    @Test
    void aQueueThatCannotBeOpenedAgainClosesOnlyItsConsumer() throws Exception {
        Queue inhibited = queue();
        Queue healthy = queue();
        Proxy proxy = proxy();
        Connection connection = connection();
        BlockingQueue<JMSException> reports = new LinkedBlockingQueue<>();
        connection.setExceptionListener(reports::add);
        connection.createSession().createConsumer(inhibited).setMessageListener(message -> { });
        MessageConsumer consumer = connection.createSession().createConsumer(healthy);
        proxy.refuse(true);
        proxy.cutNow();
        broker.run("queue", "alter", inhibited.getQueueName(), "get=disabled");
        proxy.refuse(false);
        assertEquals(2016, Baton.reasonCode(next(reports)));
        put(healthy, "fine");
        assertEquals("fine", text(next(consumer)));
    }

    @Test
    void aTemporaryQueueComesBackUnderANewName() throws Exception {
        Proxy proxy = proxy();
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(temporary);
        String name = temporary.getQueueName();
        proxy.cutNow();
        session.createTemporaryQueue();
        assertNotEquals(name, temporary.getQueueName());
        put(session.createQueue(temporary.getQueueName()), "reply");
        assertEquals("reply", text(next(consumer)));
    }

    @Test
    void aNonPersistentMessageIsNeverSentTwice() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        factory.setNpSendCheckMode("always");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        proxy.cutAnswerTo("unanswered");
        refused(JMSException.class, 2549,
                () -> producer.send(session.createTextMessage("unanswered")));
        producer.send(session.createTextMessage("next"));
        assertEquals(List.of("unanswered", "next"), drain(queue));
    }

    @ParameterizedTest
    @ValueSource(longs = {0, 200})
    void givesUpAtItsTimeout(long timeoutMillis) throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        factory.setReconnectTimeoutMillis(timeoutMillis);
        Connection connection = connection();
        BlockingQueue<JMSException> reports = new LinkedBlockingQueue<>();
        connection.setExceptionListener(reports::add);
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        Future<JMSException> waiting =
                inBackground(() -> assertThrows(JMSException.class, consumer::receive));
        awaitWaiter(queue);
        proxy.refuse(true);
        proxy.cutNow();
        assertEquals("2009", next(reports).getErrorCode());
        assertEquals(2009, Baton.reasonCode(resultOf(waiting)));
    }

    @Test
    void staysAwayOnceAnOperatorHasStoppedIt() throws Exception {
        Queue queue = queue();
        Connection connection = connection();
        BlockingQueue<JMSException> reports = new LinkedBlockingQueue<>();
        connection.setExceptionListener(reports::add);
        connection.createSession().createConsumer(queue).setMessageListener(message -> { });
        broker.run("connection", "stop", awaitWaiter(queue).required("connection").asText());
        assertEquals("2202", next(reports).getErrorCode());
        assertThrows(JMSException.class, connection::createSession);
    }

    @Test
    void closingDoesNotWaitForAReconnection() throws Exception {
        Queue queue = queue();
        put(queue, "in hand");
        Proxy proxy = proxy();
        Connection connection = connection();
        Session session = connection.createSession();
        MessageProducer producer = session.createProducer(queue());
        BlockingQueue<Object> events = new LinkedBlockingQueue<>();
        session.createConsumer(queue).setMessageListener(message -> {
            proxy.refuse(true);
            proxy.cutNow();
            events.add("cut");
            events.add(assertThrows(JMSException.class, () -> producer.send(message)));
        });
        assertEquals("cut", next(events));
        connection.close();
        assertInstanceOf(JMSException.class, events.poll());
        eventually(List.of("in hand"), () -> drain(queue));
    }

    @Test
    void aBrokerWithoutSequencesLeavesOutcomesUnknown() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        proxy.hide("BATON-SEQUENCES");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue);
        proxy.cutAnswerTo("once");
        refused(JMSException.class, 2549, () -> producer.send(session.createTextMessage("once")));

        Session transacted = session(Session.SESSION_TRANSACTED);
        assertEquals("once", text(next(transacted.createConsumer(queue))));
        proxy.cutAt(Frame::isDischarge, Cut.CLEAN);
        refused(CommitUnknownException.class, 2549, transacted::commit);
    }
}
