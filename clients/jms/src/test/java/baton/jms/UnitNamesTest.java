package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import baton.jms.Proxy.Cut;
import baton.jms.Proxy.Frame;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Sessions take turns with the names that the broker has to remember. */
class UnitNamesTest extends Fixture {
    private static final Pattern NAME = Pattern.compile("session..([0-9a-f-]{36})", Pattern.DOTALL);

    private final Set<String> names = ConcurrentHashMap.newKeySet();

    @Test
    void onlySessionsThatAreOpenTogetherNeedTheirOwnNames() throws Exception {
        Queue queue = queue();
        proxy().cutAt(this::noteName, Cut.CLEAN);
        Connection connection = connection();
        for (String text : numbers(5)) {
            committed(connection, queue, text).close();
        }
        assertEquals(1, names.size());
        committed(connection, queue, "5");
        committed(connection, queue, "6");
        assertEquals(2, names.size());
        assertEquals(numbers(7), drain(queue));
    }

    @Test
    void aUnitIsNotTakenForThatOfAnEarlierSession() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        Connection connection = connection();
        committed(connection, queue, "first").close();
        try (Session session = sending(connection, queue, "lost")) {
            proxy.cutAt(Frame::isDischarge, Cut.CLEAN);
            assertThrows(TransactionRolledBackException.class, session::commit);
        }
        committed(connection, queue, "last");
        assertEquals(List.of("first", "last"), drain(queue));
    }

    @Test
    void aNameWhoseCommitIsInDoubtIsNotUsedAgain() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        Connection connection = connection();
        Session doubtful = sending(connection, queue, "in doubt");
        proxy.cutAt(frame -> noteName(frame) || frame.isDischarge(), Cut.CLEAN);
        proxy.refuseAfterCut();
        Future<JMSException> commit = inBackground(() -> {
            Thread committer = Thread.currentThread();
            inBackground(() -> {
                eventually(true, proxy::hasCut);
                committer.interrupt();
                return null;
            });
            return refused(CommitUnknownException.class, 2549, doubtful::commit);
        });
        resultOf(commit);
        proxy.cutAt(this::noteName, Cut.CLEAN);
        proxy.refuse(false);
        doubtful.close();
        committed(connection, queue, "next");
        assertEquals(2, names.size());
    }

    /** A trigger that only watches. */
    private boolean noteName(Frame frame) {
        NAME.matcher(new String(frame.bytes(), StandardCharsets.ISO_8859_1)).results()
                .forEach(found -> names.add(found.group(1)));
        return false;
    }

    private static Session sending(Connection connection, Queue queue, String text)
            throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        session.createProducer(queue).send(session.createTextMessage(text));
        return session;
    }

    private static Session committed(Connection connection, Queue queue, String text)
            throws JMSException {
        Session session = sending(connection, queue, text);
        session.commit();
        return session;
    }
}
