package baton.jms;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.RefusedException;
import baton.jms.internal.Printable;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/**
 * Finds static queues and topics by their own names. The queue manager says whether one exists only
 * to those who have some right on it, so for others a name with a prefix is taken on trust.
 */
final class StaticNames {
    private static final Pattern PREFIXED = Pattern.compile("\\$(queues|topics)[.:](.+)");
    private static final String QUEUES = "queues";
    private static final String TOPICS = "topics";

    private enum Sight { STATIC, ABSENT, HIDDEN }

    private final BatonAdmin admin;
    private boolean wasHidden;

    StaticNames(BatonAdmin admin) {
        this.admin = admin;
    }

    static boolean isPrefixed(String name) {
        return PREFIXED.matcher(name).matches();
    }

    Optional<Destination> find(String name) throws JMSException, NamingException {
        Matcher prefixed = PREFIXED.matcher(name);
        if (prefixed.matches()) {
            return look(prefixed.group(1), prefixed.group(2)) == Sight.ABSENT
                    ? Optional.empty() : Optional.of(named(prefixed.group(1), prefixed.group(2)));
        }
        boolean isQueue = look(QUEUES, name) == Sight.STATIC;
        boolean isTopic = look(TOPICS, name) == Sight.STATIC;
        if (isQueue && isTopic) {
            throw new NamingException(Printable.of(name)
                    + " is both a queue and a topic; put $queues. or $topics. before it");
        }
        return isQueue || isTopic
                ? Optional.of(named(isQueue ? QUEUES : TOPICS, name)) : Optional.empty();
    }

    /** What to add to the news that nothing was found. */
    String doubt() {
        return wasHidden
                ? " on which this user has a right; try $queues. or $topics. before it" : "";
    }

    private static Destination named(String kind, String name) {
        return kind.equals(QUEUES) ? new JmsQueue(name) : new JmsTopic(name);
    }

    private Sight look(String kind, String name) throws JMSException {
        try {
            return admin.names().jndiName("$" + kind + "." + name).isPresent()
                    ? Sight.STATIC : Sight.ABSENT;
        } catch (RefusedException refused) {
            if (refused.reasonCode() != Reason.NOT_AUTHORIZED.code) {
                throw refused;
            }
            wasHidden = true;
            return Sight.HIDDEN;
        }
    }
}
