package baton.jms.bridge;

import baton.jms.Baton;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Session;
import java.util.concurrent.atomic.AtomicReference;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One end of a lane: a connection with a transacted session, which is closed after any failure
 * and opened afresh. Until it has once been open, a refusal is taken for a mistake in the settings.
 */
abstract class End {
    private static final Logger LOG = LoggerFactory.getLogger(End.class);

    final Side side;
    final Route route;
    Session session;
    private Connection connection;
    /** Each connection has its own, since an old one may report late. */
    private AtomicReference<JMSException> loss = new AtomicReference<>();
    private boolean hasOpened;
    /** The setting that the current step of opening uses, or null while it connects. */
    private String setting;

    End(Side side, Route route) {
        this.side = side;
        this.route = route;
    }

    /** Comes before any other use of a new connection. */
    void prepare(Connection fresh) throws JMSException {
    }

    /** Makes the session's consumer and producers. */
    abstract void attach(Connection fresh) throws JMSException, NamingException, BadSetting;

    abstract Place place();

    final void using(String name) {
        setting = route.key() + "." + name;
    }

    final boolean hasOpened() {
        return hasOpened;
    }

    final void open() throws JMSException, NamingException, BadSetting {
        if (session != null && loss.get() == null) {
            return;
        } else if (session != null) {
            LOG.warn("{}: lost {}: {}", route.key(), side.name(), Text.describe(loss.get()));
        }
        close();
        setting = null;
        Thread thread = Thread.currentThread();
        ClassLoader usual = thread.getContextClassLoader();
        thread.setContextClassLoader(side.loader());
        try {
            connection = side.connect(route);
            prepare(connection);
            loss = new AtomicReference<>();
            connection.setExceptionListener(loss::set);
            session = connection.createSession(true, Session.SESSION_TRANSACTED);
            attach(connection);
            connection.start();
        } catch (JMSException | NamingException | RuntimeException | LinkageError failure) {
            close();
            String blamed = hasOpened ? null : blame(failure);
            if (blamed != null) {
                throw new BadSetting(blamed, Text.describe(failure));
            }
            throw failure;
        } finally {
            thread.setContextClassLoader(usual);
        }
        hasOpened = true;
        LOG.info("{}: opened {} on {}", route.key(), place(), side.name());
    }

    private String blame(Throwable failure) {
        if (setting == null || failure instanceof LinkageError) {
            return side.blame(failure);
        } else if (failure instanceof InvalidSelectorException) {
            return route.key() + ".selector";
        }
        // With that code, an ordered queue refuses a selector.
        boolean isMistake = failure instanceof InvalidDestinationException
                || failure instanceof JMSSecurityException
                || failure instanceof NameNotFoundException
                || side instanceof BatonSide && Baton.reasonCode(failure) == 2046;
        return isMistake ? setting : null;
    }

    /** Fails if the provider has reported a failure that no call threw. */
    final void checkNotLost() throws JMSException {
        if (loss.get() != null) {
            throw loss.get();
        }
    }

    /** Backs out whatever is not committed. */
    final void close() {
        try {
            if (connection != null) {
                connection.close();
            }
        } catch (JMSException | RuntimeException failure) {
            LOG.debug("{}: a broken connection did not close in good order", route.key(), failure);
        } finally {
            connection = null;
            session = null;
        }
    }
}
