package baton.jms;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.RefusedException;
import baton.jms.admin.Resource;
import baton.jms.admin.Right;
import baton.jms.internal.Printable;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/**
 * Finds static queues and topics by their own names. The queue manager says whether one exists only
 * to those who may view it, so for others a prefix decides, or else what they may use.
 */
final class StaticNames {
    private static final Pattern PREFIXED = Pattern.compile("\\$(queues|topics)[.:](.+)");
    private static final List<Right> OF_QUEUES = List.of(Right.SEND, Right.RECEIVE, Right.BROWSE);
    private static final List<Right> OF_TOPICS =
            List.of(Right.PUBLISH, Right.SUBSCRIBE, Right.USE_DURABLE);

    private enum Sight { STATIC, ABSENT, HIDDEN }

    private final BatonAdmin admin;
    private final String user;
    private boolean wasHidden;

    StaticNames(BatonAdmin admin, String user) {
        this.admin = admin;
        this.user = user == null ? "anonymous" : user;
    }

    Optional<Destination> find(String name) throws JMSException, NamingException {
        Matcher prefixed = PREFIXED.matcher(name);
        if (prefixed.matches()) {
            Resource wanted = prefixed.group(1).equals("queues")
                    ? Resource.queue(prefixed.group(2)) : Resource.topic(prefixed.group(2));
            return look(wanted) == Sight.ABSENT ? Optional.empty() : Optional.of(named(wanted));
        }
        Resource queue = Resource.queue(name);
        Resource topic = Resource.topic(name);
        Sight ofQueue = look(queue);
        Sight ofTopic = look(topic);
        boolean isQueue = ofQueue == Sight.STATIC;
        boolean isTopic = ofTopic == Sight.STATIC;
        boolean isKnown = isQueue || isTopic;
        if (!isKnown) {
            isQueue = ofQueue == Sight.HIDDEN && mayUse(queue, OF_QUEUES);
            isTopic = ofTopic == Sight.HIDDEN && mayUse(topic, OF_TOPICS);
        }
        if (isQueue && isTopic) {
            throw new NamingException(Printable.of(name)
                    + (isKnown ? " is both a queue and a topic" : " may be a queue or a topic")
                    + "; put $queues. or $topics. before it" + (isKnown ? "" : ", or grant view"));
        }
        return isQueue || isTopic ? Optional.of(named(isQueue ? queue : topic)) : Optional.empty();
    }

    /** What to add to the news that nothing was found. */
    String doubt() {
        return wasHidden
                ? " that this user may view or use; try $queues. or $topics. before it" : "";
    }

    private static Destination named(Resource resource) {
        return resource.kind() == Resource.Kind.QUEUE
                ? new JmsQueue(resource.name()) : new JmsTopic(resource.name());
    }

    private Sight look(Resource resource) throws JMSException {
        String name = resource.name();
        try {
            boolean isStatic = resource.kind() == Resource.Kind.TOPIC
                    ? admin.destinations().topic(name).isStatic()
                    : !name.matches(".*[*>].*") && admin.destinations().queue(name).isStatic();
            return isStatic ? Sight.STATIC : Sight.ABSENT;
        } catch (RefusedException refused) {
            boolean isHidden = Reason.NOT_AUTHORIZED.code == refused.reasonCode();
            wasHidden |= isHidden;
            return isHidden ? Sight.HIDDEN : Sight.ABSENT;
        }
    }

    private boolean mayUse(Resource resource, List<Right> rights) throws JMSException {
        try {
            for (Right right : rights) {
                if (admin.access().isAllowed(user, right, resource)) {
                    return true;
                }
            }
            return false;
        } catch (RefusedException actsAsAnotherUser) {
            return false;
        }
    }
}
