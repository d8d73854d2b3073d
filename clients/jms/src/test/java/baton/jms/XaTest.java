package baton.jms;

import static javax.transaction.xa.XAResource.TMENDRSCAN;
import static javax.transaction.xa.XAResource.TMFAIL;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.TransactionInProgressRuntimeException;
import jakarta.jms.XAConnection;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XASession;
import jakarta.jms.XATopicSession;
import java.nio.file.Path;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.naming.Context;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** The XA interfaces, with the test as transaction manager. */
class XaTest extends Fixture {
    private BatonXAConnectionFactory xaFactory;
    private Queue in;
    private Queue out;

    @BeforeEach
    void makeXaFactory() throws Exception {
        xaFactory = new BatonXAConnectionFactory(broker.url());
        xaFactory.setIdleTimeoutMillis((int) PATIENCE_MILLIS);
        factory = xaFactory;
        in = queue("order=strict", "turn=10");
        out = queue();
    }

    @AfterEach
    void checkThatNoBranchIsLeft() throws Exception {
        eventually(0, () -> broker.run("transaction", "list").size());
    }

    private XASession xaSession() throws JMSException {
        XAConnection connection = closing(xaFactory.createXAConnection());
        connection.start();
        return connection.createXASession();
    }

    private static Xid newXid() {
        return new BranchId("-7:" + UUID.randomUUID().toString().replace("-", "") + ":");
    }

    private void forward(XASession session) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(in)) {
            session.createProducer(out).send(next(consumer));
        }
    }

    /** A branch that has forwarded one message, and has been ended. */
    private Xid forwarded(XASession session) throws Exception {
        Xid xid = newXid();
        session.getXAResource().start(xid, TMNOFLAGS);
        forward(session);
        session.getXAResource().end(xid, TMSUCCESS);
        return xid;
    }

    private static XAException fails(int code, Executable call) {
        XAException failure = assertThrows(XAException.class, call);
        assertEquals(code, failure.errorCode, failure::toString);
        return failure;
    }

    @Test
    void aPreparedBranchKeepsItsPlaceThroughACrashAndAnyResourceSettlesIt() throws Exception {
        put(in, "1", "2");
        for (boolean commits : List.of(false, true)) {
            XASession session = xaSession();
            Xid xid = forwarded(session);
            assertEquals(XA_OK, session.getXAResource().prepare(xid));
            broker.crashAndRestart();
            assertEquals(List.of(), drain(in));
            assertEquals(List.of(), drain(out));

            XAResource other = xaSession().getXAResource();
            assertTrue(other.isSameRM(session.getXAResource()));
            assertArrayEquals(new Xid[] {xid}, other.recover(TMSTARTRSCAN));
            assertEquals(0, other.recover(TMENDRSCAN).length);
            if (commits) {
                other.commit(xid, false);
            } else {
                other.rollback(xid);
            }
            fails(XAException.XAER_NOTA, () -> other.commit(xid, false));
        }
        assertEquals(List.of("2"), drain(in));
        assertEquals(List.of("1"), drain(out));
    }

    @Test
    void branchesAreSuspendedJoinedAndOutliveTheirSession() throws Exception {
        put(in, "in");
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        Xid outer = newXid();
        resource.start(outer, TMNOFLAGS);
        forward(session);
        resource.end(outer, TMSUSPEND);

        Xid inner = newXid();
        resource.start(inner, TMNOFLAGS);
        session.createProducer(out).send(session.createTextMessage("inner"));
        resource.end(inner, TMSUCCESS);
        resource.commit(inner, true);

        XASession joiner = xaSession();
        joiner.getXAResource().start(outer, TMJOIN);
        joiner.createProducer(out).send(joiner.createTextMessage("joined"));
        fails(XAException.XAER_PROTO, () -> resource.prepare(outer));
        joiner.getXAResource().end(outer, TMSUCCESS);

        resource.start(outer, TMRESUME);
        session.createProducer(out).send(session.createTextMessage("resumed"));
        session.close();
        resource.end(outer, TMSUCCESS);
        assertEquals(XA_OK, resource.prepare(outer));
        resource.commit(outer, false);
        assertEquals(List.of("inner", "in", "joined", "resumed"), drain(out));
    }

    @Test
    void aFailedBranchIsRolledBackAndCounted() throws Exception {
        put(in, "1");
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        Xid failed = newXid();
        resource.start(failed, TMNOFLAGS);
        forward(session);
        resource.end(failed, TMFAIL);
        resource.rollback(failed);

        Xid refused = newXid();
        Queue tiny = queue("max_length=1");
        resource.start(refused, TMNOFLAGS);
        forward(session);
        session.createProducer(tiny).send(session.createTextMessage("too long"));
        XAException why = fails(XAException.XA_RBROLLBACK, () -> resource.end(refused, TMSUCCESS));
        assertTrue(why.getMessage().contains("2030"), why::toString);
        fails(XAException.XA_RBROLLBACK, () -> resource.commit(refused, true));

        Message again = next(session(XASession.AUTO_ACKNOWLEDGE).createConsumer(in));
        assertEquals(3, again.getIntProperty("JMSXDeliveryCount"));
        assertEquals(List.of(), drain(out));
    }

    @Test
    void aBranchThatIsNotPreparedInTimeIsRolledBack() throws Exception {
        put(in, "1");
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        assertTrue(resource.setTransactionTimeout(2));
        Xid xid = newXid();
        resource.start(xid, TMNOFLAGS);
        forward(session);
        assertEquals("1", text(next(session(XASession.AUTO_ACKNOWLEDGE).createConsumer(in))));
        fails(XAException.XA_RBROLLBACK, () -> resource.end(xid, TMSUCCESS));
        resource.rollback(xid);
        assertEquals(List.of(), drain(out));
    }

    @Test
    void endingABranchFromAnotherThreadEndsItsReceive() throws Exception {
        XASession session = xaSession();
        Xid xid = newXid();
        session.getXAResource().start(xid, TMNOFLAGS);
        Future<Message> receiving = inBackground(session.createConsumer(in)::receive);
        awaitWaiter(in);
        session.getXAResource().end(xid, TMFAIL);
        session.getXAResource().rollback(xid);
        Throwable why = assertThrows(ExecutionException.class, () -> resultOf(receiving));
        assertEquals(2072, Baton.reasonCode(why));
        put(in, "1");
        assertEquals(List.of("1"), drain(in));
    }

    @Test
    void whatWasSettledByHandIsReportedUntilItIsForgotten() throws Exception {
        put(in, "1");
        for (String verb : List.of("rollback", "commit")) {
            XASession session = xaSession();
            Xid xid = forwarded(session);
            session.getXAResource().prepare(xid);
            fails(XAException.XAER_PROTO, () -> session.getXAResource().forget(xid));
            broker.run("transaction", verb, xid.toString());
            broker.crashAndRestart();

            XAResource resource = xaSession().getXAResource();
            int heuristic = verb.equals("commit") ? XAException.XA_HEURCOM : XAException.XA_HEURRB;
            fails(heuristic, () -> resource.commit(xid, false));
            fails(heuristic, () -> resource.rollback(xid));
            assertArrayEquals(new Xid[] {xid}, resource.recover(TMSTARTRSCAN | TMENDRSCAN));
            resource.forget(xid);
            fails(XAException.XAER_NOTA, () -> resource.forget(xid));
        }
        assertEquals(List.of("1"), drain(out));
    }

    @Test
    void misuseIsRefused(@TempDir Path directory) throws Exception {
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        MessageConsumer consumer = session.createConsumer(in);
        refused(IllegalStateException.class, 2072, consumer::receiveNoWait);
        refused(IllegalStateException.class, 2072,
                () -> session.createProducer(out).send(session.createMessage()));
        assertThrows(IllegalStateException.class, () -> consumer.setMessageListener(it -> { }));
        assertThrows(TransactionInProgressException.class, session::commit);
        assertThrows(TransactionInProgressException.class, session::rollback);

        Xid xid = newXid();
        fails(XAException.XAER_INVAL, () -> resource.start(new BranchId("1::"), TMNOFLAGS));
        fails(XAException.XAER_INVAL, () -> resource.start(xid, TMFAIL));
        fails(XAException.XAER_NOTA, () -> resource.start(xid, TMJOIN));
        fails(XAException.XAER_NOTA, () -> resource.prepare(xid));
        fails(XAException.XAER_PROTO, () -> resource.end(xid, TMSUCCESS));
        resource.start(xid, TMNOFLAGS);
        fails(XAException.XAER_PROTO, () -> resource.start(newXid(), TMNOFLAGS));
        fails(XAException.XAER_DUPID, () -> xaSession().getXAResource().start(xid, TMNOFLAGS));
        assertNull(consumer.receiveNoWait());
        resource.end(xid, TMSUCCESS);
        fails(XAException.XAER_PROTO, () -> resource.commit(xid, false));
        assertEquals(0, resource.recover(TMSTARTRSCAN).length);
        assertEquals(XA_RDONLY, resource.prepare(xid));

        xaFactory.setUrl(closing(new Broker(directory, true)).url());
        assertFalse(resource.isSameRM(xaSession().getXAResource()));
    }

    @Test
    void theQueueTopicAndContextFormsComeFromJndi() throws Exception {
        BatonInitialContextFactory naming = new BatonInitialContextFactory();
        Context names = naming.getInitialContext(new Hashtable<>(
                Map.of(Context.PROVIDER_URL, broker.url(), "xaconnectionfactory.x", broker.url())));
        assertInstanceOf(BatonXAConnectionFactory.class, names.lookup("XAConnectionFactory"));
        BatonXAConnectionFactory found = (BatonXAConnectionFactory) naming.getObjectInstance(
                ((BatonXAConnectionFactory) names.lookup("x")).getReference(), null, null, null);
        XAQueueSession queues = closing(found.createXAQueueConnection()).createXAQueueSession();
        XATopicSession topics = closing(found.createXATopicConnection()).createXATopicSession();
        XAJMSContext context = closing(found.createXAContext());
        assertThrows(IllegalStateException.class, queues::createTemporaryTopic);
        assertThrows(TransactionInProgressRuntimeException.class, context::commit);
        Topic topic = topics.createTopic(newName());
        MessageConsumer subscriber = session(XASession.AUTO_ACKNOWLEDGE).createConsumer(topic);

        Xid xid = newXid();
        queues.getXAResource().start(xid, TMNOFLAGS);
        topics.getXAResource().start(xid, TMJOIN);
        context.getXAResource().start(xid, TMJOIN);
        queues.getQueueSession().createSender(out).send(queues.createTextMessage("queue"));
        topics.getTopicSession().createPublisher(topic).publish(topics.createTextMessage("topic"));
        context.getContext().createProducer().send(out, "context");
        queues.getXAResource().end(xid, TMSUCCESS);
        topics.getXAResource().end(xid, TMSUCCESS);
        context.getXAResource().end(xid, TMSUCCESS);
        queues.getXAResource().prepare(xid);
        assertNull(subscriber.receiveNoWait());
        queues.getXAResource().commit(xid, false);
        assertEquals("topic", text(next(subscriber)));
        assertEquals(List.of("queue", "context"), drain(out));
    }

    /** Ends a branch as a transaction manager would, recovery included, and says how. */
    private String complete(XAResource resource, XAResource recovery, Xid xid, boolean onePhase)
            throws Exception {
        try {
            resource.end(xid, TMSUCCESS);
            if (onePhase) {
                resource.commit(xid, true);
                return "committed";
            }
            resource.prepare(xid);
        } catch (XAException failure) {
            boolean isInDoubt = failure.errorCode == XAException.XAER_RMFAIL;
            assertTrue(isInDoubt ? !onePhase : failure.errorCode >= XAException.XA_RBBASE
                    && failure.errorCode <= XAException.XA_RBEND, failure::toString);
            return isInDoubt && isKnown(() -> recovery.rollback(xid))
                    ? "rolled back in recovery" : "rolled back";
        }
        try {
            resource.commit(xid, false);
            return "committed";
        } catch (XAException failure) {
            assertEquals(XAException.XAER_RMFAIL, failure.errorCode);
            return isKnown(() -> recovery.commit(xid, false))
                    ? "committed in recovery" : "committed unanswered";
        }
    }

    private interface Call {
        void run() throws XAException;
    }

    private static boolean isKnown(Call call) {
        try {
            call.run();
            return true;
        } catch (XAException failure) {
            assertEquals(XAException.XAER_NOTA, failure.errorCode);
            return false;
        }
    }

    /** Forwards a message with a cut in its commit, and checks what is said against the queues. */
    private String commitWithCut(XASession session, XAResource recovery, boolean onePhase,
            Runnable arm) throws Exception {
        put(in, "1");
        Xid xid = newXid();
        session.getXAResource().start(xid, TMNOFLAGS);
        forward(session);
        arm.run();
        String outcome = complete(session.getXAResource(), recovery, xid, onePhase);
        eventually(0, () -> broker.run("transaction", "list").size());
        boolean hasCommitted = outcome.startsWith("committed");
        assertEquals(hasCommitted ? List.of() : List.of("1"), drain(in), outcome);
        assertEquals(hasCommitted ? List.of("1") : List.of(), drain(out), outcome);
        return outcome;
    }

    @Test
    void theOutcomeIsTrueWhereverTheConnectionIsCut() throws Exception {
        XAResource recovery = xaSession().getXAResource();
        Proxy proxy = proxy();
        XASession session = xaSession();
        for (boolean onePhase : List.of(true, false)) {
            AtomicInteger frames = new AtomicInteger();
            do {
                commitWithCut(session, recovery, onePhase,
                        () -> proxy.cutAfter(frames.getAndIncrement(), Proxy.Cut.CLEAN));
            } while (proxy.disarm());
            assertTrue(frames.get() > 4);
        }
        Runnable atCommit = () -> proxy.cutAt(it -> it.contains("commit"), Proxy.Cut.HALF_OPEN);
        Runnable atAnswer = () -> proxy.cutAnswerTo("commit");
        assertEquals("rolled back", commitWithCut(session, recovery, true, atCommit));
        assertEquals("committed", commitWithCut(session, recovery, true, atAnswer));
        assertEquals("committed in recovery", commitWithCut(session, recovery, false, atCommit));
        assertEquals("committed unanswered", commitWithCut(session, recovery, false, atAnswer));
        assertEquals("rolled back in recovery",
                commitWithCut(session, recovery, false, () -> proxy.cutAnswerTo("prepare")));
    }
}
