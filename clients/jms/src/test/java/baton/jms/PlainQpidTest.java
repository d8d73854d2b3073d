package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import baton.jms.Proxy.Frame;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What docs/java.md says that Qpid JMS cannot promise by itself. */
class PlainQpidTest extends Fixture {
    @Test
    void aCommitWhoseAnswerIsLostIsReportedAsRolledBack() throws Exception {
        Queue queue = queue();
        Proxy proxy = proxy();
        Session session = failingOver(proxy).createSession(Session.SESSION_TRANSACTED);
        session.createProducer(queue).send(session.createTextMessage("committed"));
        proxy.cutAnswerTo(Frame::isDischarge);
        assertThrows(TransactionRolledBackException.class, session::commit);
        eventually(List.of("committed"), () -> drain(queue));
    }

    @ParameterizedTest
    @CsvSource({"false, 2", "true, 1"})
    void aResentPutIsStoredTwiceUnlessItHasADedupId(boolean hasId, int copies) throws Exception {
        Queue queue = queue("dedup_window=1m");
        Proxy proxy = proxy();
        Session session = failingOver(proxy).createSession();
        Message message = session.createTextMessage("resent");
        if (hasId) {
            message.setStringProperty("BATON_DEDUP_ID", "order 1");
        }
        MessageProducer producer = session.createProducer(queue);
        proxy.cutAnswerTo("resent");
        producer.send(message);
        assertEquals(copies, drain(queue).size());
    }

    private Connection failingOver(Proxy proxy) throws JMSException {
        String url = "failover:(" + proxy.url() + ")";
        return closing(new JmsConnectionFactory(url).createConnection());
    }
}
