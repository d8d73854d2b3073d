package baton.jms;

import static java.time.ZoneOffset.UTC;

import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import org.apache.qpid.jms.message.JmsMessage;

/**
 * The properties that MQ gives every received message. Unless the sender set them, they are worked
 * out when asked for, and so are neither listed nor sent on.
 */
final class MqProperties {
    private static final int REQUEST = 1;
    private static final int DATAGRAM = 8;
    private static final int JAVA_APPLICATION = 28;
    private static final int BIG_ENDIAN_ENCODING = 273;
    private static final DateTimeFormatter DATE = DateTimeFormatter.ofPattern("yyyyMMdd");
    private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("HHmmssSS");

    private MqProperties() {
    }

    static Object orDerived(JmsMessage message, String name, Object stored) throws JMSException {
        boolean isAsReceived = message.isReadOnlyProperties();
        if (stored != null || !isAsReceived || name == null || !name.startsWith("JMS_IBM_")) {
            return stored;
        }
        return switch (name) {
            case "JMS_IBM_Format" -> message instanceof TextMessage ? "MQSTR   " : "        ";
            case "JMS_IBM_MsgType" -> message.getJMSReplyTo() != null ? REQUEST : DATAGRAM;
            case "JMS_IBM_Character_Set" -> "UTF-8";
            case "JMS_IBM_Encoding" -> BIG_ENDIAN_ENCODING;
            case "JMS_IBM_PutApplType" -> JAVA_APPLICATION;
            case "JMS_IBM_PutDate" -> putAt(message, DATE);
            case "JMS_IBM_PutTime" -> putAt(message, TIME);
            case "JMS_IBM_MQMD_MsgId" -> Identifiers.bytesOf(message.getJMSMessageID());
            case "JMS_IBM_MQMD_CorrelId" -> message.getJMSCorrelationIDAsBytes();
            case "JMS_IBM_MQMD_BackoutCount" -> message.getFacade().getRedeliveryCount();
            default -> null;
        };
    }

    private static String putAt(JmsMessage message, DateTimeFormatter format) throws JMSException {
        long millis = message.getJMSTimestamp();
        return millis == 0 ? null : format.withZone(UTC).format(Instant.ofEpochMilli(millis));
    }
}
