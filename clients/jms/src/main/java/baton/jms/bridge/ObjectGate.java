package baton.jms.bridge;

import jakarta.jms.JMSException;
import jakarta.jms.ObjectMessage;
import java.io.ObjectInputFilter;
import java.io.Serializable;

/**
 * JMS can pass an object on only by deserialising it, which runs code that its sender chose. So
 * that happens only for the classes that the user has listed.
 */
final class ObjectGate {
    private static final String KEY = "object_classes";
    private static final String LIMITS = "maxdepth=64;maxarray=67108864;";
    private static final ThreadLocal<ObjectInputFilter> IN_FORCE = new ThreadLocal<>();

    /** Null if no object may pass. */
    private final ObjectInputFilter filter;

    ObjectGate(SettingsFile file) throws BadSetting {
        String classes = file.optional(KEY, null);
        try {
            filter = classes == null ? null : ObjectInputFilter.Config.createFilter(
                    LIMITS + classes.replaceAll("[\\s,;]+", ";") + ";!*");
        } catch (IllegalArgumentException bad) {
            throw new BadSetting(KEY, bad.getMessage());
        }
    }

    /**
     * The provider makes the stream, so only the JVM can put a filter on it. Other streams are left
     * alone, since JNDI and the provider's own protocol may need them.
     */
    void install() throws BadSetting {
        if (filter == null) {
            return;
        }
        try {
            ObjectInputFilter.Config.setSerialFilterFactory((current, requested) -> {
                ObjectInputFilter usual = requested == null ? current : requested;
                ObjectInputFilter ours = IN_FORCE.get();
                return ours == null ? usual : ObjectInputFilter.merge(ours, usual);
            });
        } catch (IllegalStateException taken) {
            throw new BadSetting(KEY, "cannot be enforced, since this JVM already has a serial"
                    + " filter factory. Start it without jdk.serialFilterFactory and agents.");
        }
    }

    Serializable open(ObjectMessage message) throws JMSException, Unfit {
        if (filter == null) {
            throw new Unfit("it is an ObjectMessage, and " + KEY + " allows no class");
        }
        StringBuilder refused = new StringBuilder();
        IN_FORCE.set(step -> {
            ObjectInputFilter.Status status = filter.checkInput(step);
            if (status == ObjectInputFilter.Status.REJECTED && refused.isEmpty()) {
                refused.append(step.serialClass() == null
                        ? "so large an object" : step.serialClass().getTypeName() + " here");
            }
            return status;
        });
        try {
            return message.getObject();
        } catch (JMSException failure) {
            if (refused.isEmpty()) {
                throw failure;
            }
            throw new Unfit(KEY + " does not allow " + refused);
        } finally {
            IN_FORCE.remove();
        }
    }
}
