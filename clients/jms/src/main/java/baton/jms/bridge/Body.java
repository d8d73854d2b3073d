package baton.jms.bridge;

import baton.jms.Baton;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.Serializable;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.qpid.jms.message.JmsObjectMessage;
import org.apache.qpid.jms.provider.amqp.message.AmqpJmsObjectMessageFacade;
import org.apache.qpid.proton.amqp.Binary;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.UnsignedByte;
import org.apache.qpid.proton.amqp.UnsignedInteger;
import org.apache.qpid.proton.amqp.UnsignedLong;
import org.apache.qpid.proton.amqp.UnsignedShort;

/** A message's body, apart from any provider. Maps and streams may nest, as in EMS. */
record Body(Kind kind, Object content) {
    /** A guess, for a scalar. */
    private static final int VALUE_BYTES = 16;
    /** JMS does not tell the size of an object. */
    private static final int OBJECT_BYTES = 64 << 10;

    enum Kind {
        NONE, TEXT, BYTES, MAP, STREAM, OBJECT
    }

    static Body read(Message message, ObjectGate objects) throws JMSException, Unfit {
        if (message instanceof TextMessage text) {
            return new Body(Kind.TEXT, text.getText());
        } else if (message instanceof BytesMessage bytes) {
            byte[] content = new byte[Math.toIntExact(bytes.getBodyLength())];
            if (content.length > 0 && bytes.readBytes(content) != content.length) {
                throw new Unfit("its body is shorter than it says");
            }
            return new Body(Kind.BYTES, content);
        } else if (message instanceof MapMessage || message instanceof StreamMessage) {
            return (Body) item(message);
        } else if (message instanceof JmsObjectMessage object
                && object.getFacade() instanceof AmqpJmsObjectMessageFacade amqp
                && amqp.isAmqpTypedEncoding()) {
            // The map or list of a client in another language: no Java class is named in it.
            return item(object.getObject()) instanceof Body body
                    ? body : new Body(Kind.OBJECT, plain(object.getObject()));
        } else if (message instanceof ObjectMessage object) {
            return new Body(Kind.OBJECT, objects.open(object));
        } else if (message.getClass().getName().endsWith("BlobMessage")) {
            throw new Unfit("it is a BlobMessage, whose body JMS cannot read");
        }
        return new Body(Kind.NONE, null);
    }

    private static Object item(Object value) throws JMSException, Unfit {
        Map<String, Object> entries = new LinkedHashMap<>();
        List<Object> items = new ArrayList<>();
        if (value instanceof MapMessage map) {
            for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                entries.put(name, item(map.getObject(name)));
            }
            return new Body(Kind.MAP, entries);
        } else if (value instanceof Map<?, ?> map) {
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                if (!(plain(entry.getKey()) instanceof String name)) {
                    throw new Unfit("it has a map with a key that is not text");
                }
                entries.put(name, item(entry.getValue()));
            }
            return new Body(Kind.MAP, entries);
        } else if (value instanceof StreamMessage stream) {
            try {
                stream.reset();
                while (true) {
                    items.add(item(stream.readObject()));
                }
            } catch (MessageEOFException end) {
                return new Body(Kind.STREAM, items);
            }
        } else if (value instanceof List<?> list) {
            for (Object element : list) {
                items.add(item(element));
            }
            return new Body(Kind.STREAM, items);
        }
        return plain(value);
    }

    /** The nearest that JMS has to a value of one of AMQP's other types. */
    static Object plain(Object value) {
        if (value instanceof Binary binary) {
            int start = binary.getArrayOffset();
            return Arrays.copyOfRange(binary.getArray(), start, start + binary.getLength());
        } else if (value instanceof UnsignedLong unsigned) {
            BigInteger whole = unsigned.bigIntegerValue();
            return whole.bitLength() < Long.SIZE ? (Object) whole.longValue() : whole.toString();
        } else if (value instanceof UnsignedByte || value instanceof UnsignedShort
                || value instanceof UnsignedInteger) {
            return ((Number) value).longValue();
        } else if (value instanceof Date date) {
            return date.getTime();
        }
        return value instanceof Symbol || value instanceof UUID ? value.toString() : value;
    }

    Message write(Session session) throws JMSException {
        return switch (kind) {
            case NONE -> session.createMessage();
            case TEXT -> session.createTextMessage((String) content);
            case OBJECT -> session.createObjectMessage((Serializable) content);
            case BYTES -> {
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes((byte[]) content);
                yield bytes;
            }
            case MAP -> {
                MapMessage map = session.createMapMessage();
                for (Map.Entry<?, ?> entry : ((Map<?, ?>) content).entrySet()) {
                    map.setObject((String) entry.getKey(), within(map, entry.getValue(), session));
                }
                yield map;
            }
            case STREAM -> {
                StreamMessage stream = session.createStreamMessage();
                for (Object item : (List<?>) content) {
                    stream.writeObject(within(stream, item, session));
                }
                yield stream;
            }
        };
    }

    private static Object within(Message holder, Object item, Session session) throws JMSException {
        boolean isArray = item != null && item.getClass().isArray() && !(item instanceof byte[]);
        if (isArray || item instanceof Body) {
            holder.setBooleanProperty(Baton.JMS_TIBCO_MSG_EXT, true);
        }
        return item instanceof Body nested ? nested.write(session) : item;
    }

    /** Roughly how much memory it takes. */
    long size() {
        return switch (kind) {
            case OBJECT -> OBJECT_BYTES;
            case MAP -> ((Map<?, ?>) content).values().stream().mapToLong(Body::sizeOf).sum();
            case STREAM -> ((List<?>) content).stream().mapToLong(Body::sizeOf).sum();
            default -> sizeOf(content);
        };
    }

    private static long sizeOf(Object value) {
        if (value instanceof Body nested) {
            return nested.size();
        } else if (value instanceof byte[] bytes) {
            return bytes.length;
        }
        return value instanceof String text ? text.length() : VALUE_BYTES;
    }
}
