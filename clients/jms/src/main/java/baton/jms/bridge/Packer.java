package baton.jms.bridge;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.apache.qpid.jms.message.JmsMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides what a lane's messages become: which properties go along, and which are added. */
final class Packer {
    static final String DEDUP_ID = "BATON_DEDUP_ID";
    private static final Logger LOG = LoggerFactory.getLogger(Packer.class);

    private final Plan plan;
    private final Route route;
    private final Trail trail;
    private final Set<String> warnings = new HashSet<>();

    Packer(Plan plan, Route route) {
        this.plan = plan;
        this.route = route;
        trail = new Trail(route);
    }

    /** A queue's echoes stay on it for its own consumers, so they must never be received. */
    String selector() {
        return !route.from().isTopic() && plan.isOnCycle(route)
                ? trail.leavingEchoes(route.selector()) : route.selector();
    }

    /**
     * Null for a subscription's copy of what came from the target. A selector could leave those
     * out too, but to change one, as adding a lane would, discards the subscription's backlog.
     */
    Parcel pack(Message message) throws Unfit {
        try {
            String marks = message.getStringProperty(Trail.PROPERTY);
            if (route.from().isTopic() && trail.isEcho(marks)) {
                return null;
            }
            Map<String, Object> properties = propertiesOf(message);
            properties.put(Trail.PROPERTY, trail.extend(marks));
            identify(message, properties);
            return new Parcel(message, Body.read(message, plan.objects()), properties,
                    message.getJMSCorrelationID(), message.getJMSType(), replyPlace(message),
                    message.getJMSPriority(),
                    message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT,
                    message.getJMSExpiration());
        } catch (JMSException | RuntimeException | LinkageError | StackOverflowError failure) {
            throw new Unfit("it cannot be read: " + Text.describe(failure));
        }
    }

    private static Map<String, Object> propertiesOf(Message message) throws JMSException {
        if (message instanceof JmsMessage batons) {
            // Otherwise a name such as trace-id is left out of the list.
            batons.setValidatePropertyNames(false);
        }
        Map<String, Object> properties = new LinkedHashMap<>();
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            if (travels(name)) {
                properties.put(name, Body.plain(message.getObjectProperty(name)));
            }
        }
        // It is how some providers say that there is none.
        properties.remove("JMSXGroupSeq", 0);
        return properties;
    }

    /** The others describe one delivery, or ask for reports that the source has already made. */
    private static boolean travels(String name) {
        if (name.startsWith("JMSX")) {
            return "JMSXGroupID".equals(name) || "JMSXGroupSeq".equals(name);
        }
        return !name.startsWith("JMS_AMQP_") && !name.startsWith("JMS_IBM_Report_")
                && !"BATON_FENCE".equals(name);
    }

    private void identify(Message message, Map<String, Object> properties) throws JMSException {
        String id = message.getJMSMessageID();
        // An export leaves it behind. An application that copied it to several messages would
        // have all but one of them dropped when they were imported.
        Object own = properties.remove(DEDUP_ID);
        boolean hasOwn = own != null && !"".equals(own);
        properties.remove(route.idProperty());
        if (id != null || hasOwn) {
            properties.put(route.idProperty(), id != null ? id : own);
        } else {
            warnOnce("a message has no id, so a repeat of such a one cannot be recognised");
        }
        if (route.isImport() && hasOwn) {
            properties.put(DEDUP_ID, own);
        } else if (route.isImport() && id != null) {
            // Two lanes may each bring a copy of one message, and MQ lets applications reuse ids.
            String lane = route.bridge() + "." + route.key();
            properties.put(DEDUP_ID, lane + " " + id + " " + message.getJMSTimestamp());
        }
    }

    private Place replyPlace(Message message) throws JMSException {
        Destination replyTo = message.getJMSReplyTo();
        if (replyTo instanceof TemporaryQueue || replyTo instanceof TemporaryTopic) {
            warnOnce("a message has a temporary reply-to, which no reply from the other side can"
                    + " reach. Use a named queue, with a lane back");
        }
        Place wanted = Place.of(replyTo);
        return wanted == null ? null : plan.replyPlace(route, wanted);
    }

    private void warnOnce(String warning) {
        if (warnings.add(warning)) {
            LOG.warn("{}: {}", route.key(), warning);
        }
    }
}
