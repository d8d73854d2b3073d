package baton.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.message.JmsMapMessage;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.JmsStreamMessage;
import org.apache.qpid.jms.message.facade.JmsMapMessageFacade;
import org.apache.qpid.jms.message.facade.JmsStreamMessageFacade;
import org.apache.qpid.proton.amqp.Binary;

/**
 * What {@link Baton#JMS_TIBCO_MSG_EXT} allows in a map or stream message: arrays, and other map and
 * stream messages. They travel as AMQP's arrays, maps and lists.
 */
final class Extensions {
    private static final Map<Class<?>, Class<?>> BOXES = Map.of(
            boolean.class, Boolean.class, short.class, Short.class, int.class, Integer.class,
            long.class, Long.class, float.class, Float.class, double.class, Double.class);

    private final Messages messages;

    Extensions(Messages messages) {
        this.messages = messages;
    }

    /** Whether an application's value is one of the extensions. */
    static boolean isExtension(Object value) {
        return value instanceof MapMessage || value instanceof StreamMessage || isArray(value);
    }

    /** Whether an AMQP value stands for one. */
    static boolean isCompound(Object value) {
        return value instanceof Map || value instanceof List || isArray(value)
                || value instanceof Object[];
    }

    private static boolean isArray(Object value) {
        return value instanceof String[] || value != null && value.getClass().isArray()
                && BOXES.containsKey(value.getClass().getComponentType());
    }

    /** A snapshot of an extension, as an AMQP value for the body of {@code holder}. */
    static Object encode(Message holder, Object value) throws JMSException {
        if (!holder.getBooleanProperty(Baton.JMS_TIBCO_MSG_EXT)) {
            throw new MessageFormatException("JMS allows no array or nested message in a body. Set"
                    + " the property JMS_TIBCO_MSG_EXT to true first.");
        } else if (value instanceof JmsMapMessage map) {
            Map<String, Object> entries = new LinkedHashMap<>();
            for (String name : Collections.list(map.getMapNames())) {
                entries.put(name, ((JmsMapMessageFacade) map.getFacade()).get(name));
            }
            return boxed(entries);
        } else if (value instanceof JmsStreamMessage stream) {
            return boxed(itemsOf((JmsStreamMessageFacade) stream.getFacade().copy()));
        } else if (value instanceof Message) {
            throw new MessageFormatException("a nested message must come from a Baton session");
        } else if (value instanceof String[] strings && Arrays.asList(strings).contains(null)) {
            throw new MessageFormatException("an array in a message cannot hold null");
        }
        return boxed(value);
    }

    /** A deep copy for Proton, which decodes nested arrays of primitives but encodes none. */
    static Object boxed(Object value) {
        if (value instanceof Map<?, ?> map) {
            Map<Object, Object> copy = new LinkedHashMap<>();
            map.forEach((key, item) -> copy.put(key, nested(item)));
            return copy;
        } else if (value instanceof List<?> list) {
            return list.stream().map(Extensions::nested).toList();
        } else if (isArray(value)) {
            Class<?> type = value.getClass().getComponentType();
            return copyAs(BOXES.getOrDefault(type, type), value);
        }
        return value;
    }

    private static Object nested(Object item) {
        return item instanceof byte[] bytes ? new Binary(bytes) : boxed(item);
    }

    /** What an application gets for an AMQP value in the body of {@code holder}. */
    Object decode(Message holder, Object value) throws JMSException {
        if (!isCompound(value) || !holder.getBooleanProperty(Baton.JMS_TIBCO_MSG_EXT)) {
            return value;
        } else if (value instanceof Map<?, ?> entries) {
            JmsMapMessage map = messages.createMapMessage();
            JmsMapMessageFacade body = (JmsMapMessageFacade) map.getFacade();
            entries.forEach((name, item) -> body.put(String.valueOf(name), item));
            return sealed(map);
        } else if (value instanceof List<?> items) {
            JmsStreamMessage stream = messages.createStreamMessage();
            items.forEach(((JmsStreamMessageFacade) stream.getFacade())::put);
            return sealed(stream);
        }
        Class<?> type = value.getClass().getComponentType();
        Class<?> unboxed = BOXES.keySet().stream()
                .filter(primitive -> BOXES.get(primitive) == type).findAny().orElse(type);
        return copyAs(unboxed, value);
    }

    private static Message sealed(JmsMessage nested) throws JMSException {
        nested.setBooleanProperty(Baton.JMS_TIBCO_MSG_EXT, true);
        nested.setReadOnlyBody(true);
        return nested;
    }

    private static Object copyAs(Class<?> type, Object array) {
        int length = Array.getLength(array);
        Object copy = Array.newInstance(type, length);
        for (int index = 0; index < length; index++) {
            Array.set(copy, index, Array.get(array, index));
        }
        return copy;
    }

    /** Reads a stream from its start, and leaves it there. */
    static List<Object> itemsOf(JmsStreamMessageFacade stream) throws JMSException {
        List<Object> items = new ArrayList<>();
        for (stream.reset(); stream.hasNext(); stream.pop()) {
            items.add(stream.peek());
        }
        stream.reset();
        return items;
    }
}
