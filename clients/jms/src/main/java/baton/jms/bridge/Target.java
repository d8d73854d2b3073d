package baton.jms.bridge;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.util.List;
import javax.naming.NamingException;

/** The end that a lane puts to. */
final class Target extends End {
    private MessageProducer producer;

    Target(Side side, Route route) {
        super(side, route);
    }

    @Override
    Place place() {
        return route.to();
    }

    @Override
    void attach(Connection fresh) throws JMSException, NamingException, BadSetting {
        using("to");
        producer = session.createProducer(side.find(session, route.to()));
        if (route.isImport() && !hasOpened()) {
            DuplicateWindow.check(fresh, route);
        }
    }

    /** Commits them all, or fails and closes. After a failure they may still have arrived. */
    void put(List<Parcel> parcels) throws JMSException, Unfit {
        boolean isCommitted = false;
        try {
            for (Parcel parcel : parcels) {
                parcel.send(producer, write(parcel));
            }
            session.commit();
            // A provider that sends without waiting may tell only the listener of a refusal.
            checkNotLost();
            isCommitted = true;
        } catch (JMSException failure) {
            if (side.refusesForGood(failure)) {
                throw new Unfit(side.name() + " refuses it: " + Text.describe(failure));
            }
            throw failure;
        } finally {
            if (!isCommitted) {
                close();
            }
        }
    }

    private Message write(Parcel parcel) throws JMSException, Unfit {
        try {
            return parcel.write(session);
        } catch (JMSException | RuntimeException failure) {
            // A session that has broken fails at this too, and the message is then not to blame.
            checkNotLost();
            session.createMessage();
            throw new Unfit(side.name() + " cannot express it: " + Text.describe(failure));
        }
    }
}
