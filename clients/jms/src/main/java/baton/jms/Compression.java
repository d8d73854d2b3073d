package baton.jms;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import jakarta.jms.JMSException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.apache.qpid.jms.message.JmsBytesMessage;
import org.apache.qpid.jms.message.JmsMessage;
import org.apache.qpid.jms.message.facade.JmsBytesMessageFacade;
import org.apache.qpid.jms.provider.amqp.message.AmqpCodec;
import org.apache.qpid.proton.amqp.Binary;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.messaging.AmqpSequence;
import org.apache.qpid.proton.amqp.messaging.AmqpValue;
import org.apache.qpid.proton.amqp.messaging.Data;
import org.apache.qpid.proton.amqp.messaging.MessageAnnotations;
import org.apache.qpid.proton.amqp.messaging.Section;
import org.apache.qpid.proton.codec.DecoderImpl;
import org.apache.qpid.proton.codec.ReadableBuffer;
import org.apache.qpid.proton.message.Message;

/**
 * {@link Baton#JMS_TIBCO_COMPRESS}: the encoded body, through zlib, becomes the body of a bytes
 * message with a content encoding of its own. Headers and properties stay as they are.
 */
final class Compression {
    private static final String ENCODING = "x-baton-deflate";
    private static final Symbol TYPE = Symbol.valueOf("x-opt-jms-msg-type");
    private static final Symbol ORIGINAL_TYPE = Symbol.valueOf("x-opt-baton-msg-type");
    private static final byte BYTES_MESSAGE = 3;
    private static final int ZLIB_DEFLATE = 8;
    private static final int ZLIB_CHECK = 31;
    /** The broker's limit on a body, or less if the heap could not hold the copies made of it. */
    private static final int MAX_INFLATED_BYTES =
            (int) Math.min(512L << 20, Runtime.getRuntime().maxMemory() / 8);

    private Compression() {
    }

    static boolean isAskedFor(JmsMessage message) {
        try {
            Object flag = message.getFacade().getProperty(Baton.JMS_TIBCO_COMPRESS);
            return flag != null && Boolean.parseBoolean(flag.toString());
        } catch (JMSException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Whether the body starts as zlib does. Qpid JMS has no cheap way to the content encoding. */
    static boolean mayCover(JmsBytesMessage message) {
        JmsBytesMessageFacade body = (JmsBytesMessageFacade) message.getFacade();
        try {
            InputStream bytes = body.getInputStream();
            int method = bytes.read();
            int flags = bytes.read();
            return flags >= 0 && (method & 0xf) == ZLIB_DEFLATE
                    && (method << 8 | flags) % ZLIB_CHECK == 0;
        } catch (JMSException | IOException impossible) {
            throw new AssertionError(impossible);
        } finally {
            body.reset();
        }
    }

    /** Leaves alone a message that has no body, or whose body is already encoded somehow. */
    static ByteBuf deflate(ByteBuf encoded) {
        Message message = decode(encoded);
        if (message.getBody() == null || message.getContentEncoding() != null) {
            return encoded;
        }
        ByteArrayOutputStream deflated = new ByteArrayOutputStream();
        try (OutputStream zlib = new DeflaterOutputStream(deflated)) {
            zlib.write(ByteBufUtil.getBytes(AmqpCodec.encode(message.getBody())));
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        Map<Symbol, Object> annotations = annotationsOf(message);
        Object type = annotations.put(TYPE, BYTES_MESSAGE);
        if (type != null) {
            annotations.put(ORIGINAL_TYPE, type);
        }
        message.setContentEncoding(ENCODING);
        return encode(message, AmqpCodec.encode(new Data(new Binary(deflated.toByteArray()))));
    }

    /** The message as it was before compression, or null if it was not compressed. */
    static ByteBuf inflate(ByteBuf encoded) throws IOException {
        Message message = decode(encoded);
        if (!ENCODING.equals(message.getContentEncoding())
                || !(message.getBody() instanceof Data data)) {
            return null;
        }
        Binary deflated = data.getValue();
        byte[] body;
        try (InputStream zlib = new InflaterInputStream(new ByteArrayInputStream(
                deflated.getArray(), deflated.getArrayOffset(), deflated.getLength()))) {
            body = zlib.readNBytes(MAX_INFLATED_BYTES);
            if (zlib.read() >= 0) {
                throw new IOException("it inflates to more than " + MAX_INFLATED_BYTES + " bytes");
            }
        }
        if (!isBody(body)) {
            throw new IOException("it does not inflate to an AMQP body");
        }
        Map<Symbol, Object> annotations = annotationsOf(message);
        annotations.compute(TYPE, (key, bytes) -> annotations.get(ORIGINAL_TYPE));
        annotations.remove(ORIGINAL_TYPE);
        message.setContentEncoding(null);
        return encode(message, Unpooled.wrappedBuffer(body));
    }

    /** Any other section in there would replace the real one, with what the broker put in it. */
    private static boolean isBody(byte[] sections) {
        ReadableBuffer buffer = ReadableBuffer.ByteBufferReader.wrap(sections);
        DecoderImpl decoder = AmqpCodec.getDecoder();
        decoder.setBuffer(buffer);
        try {
            while (buffer.hasRemaining()) {
                Class<?> type = decoder.readObject().getClass();
                if (type != Data.class && type != AmqpValue.class && type != AmqpSequence.class) {
                    return false;
                }
            }
            return true;
        } finally {
            decoder.setBuffer(null);
        }
    }

    private static Map<Symbol, Object> annotationsOf(Message message) {
        Map<Symbol, Object> annotations = new LinkedHashMap<>();
        if (message.getMessageAnnotations() != null) {
            annotations.putAll(message.getMessageAnnotations().getValue());
        }
        message.setMessageAnnotations(new MessageAnnotations(annotations));
        return annotations;
    }

    private static Message decode(ByteBuf encoded) {
        Message message = Message.Factory.create();
        message.decode(ReadableBuffer.ByteBufferReader.wrap(encoded.nioBuffer()));
        return message;
    }

    private static ByteBuf encode(Message message, ByteBuf body) {
        ByteBuf encoded = Unpooled.buffer(body.readableBytes() + 1024);
        Stream.<Section>of(message.getHeader(), message.getMessageAnnotations(),
                        message.getProperties(), message.getApplicationProperties())
                .filter(Objects::nonNull)
                .forEach(section -> encoded.writeBytes(AmqpCodec.encode(section)));
        encoded.writeBytes(body);
        return message.getFooter() == null
                ? encoded : encoded.writeBytes(AmqpCodec.encode(message.getFooter()));
    }
}
