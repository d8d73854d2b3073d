package baton.jms;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Map;
import org.apache.qpid.jms.message.JmsOutboundMessageDispatch;
import org.apache.qpid.jms.provider.amqp.message.AmqpCodec;
import org.apache.qpid.proton.amqp.Binary;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.messaging.DeliveryAnnotations;

/** What Baton changes in a message after Qpid JMS has encoded it. */
final class Payloads {
    private static final Symbol SEQUENCE = Symbol.valueOf("x-opt-baton-sequence");
    private static final int HEADER_DESCRIPTOR = 0x005370;
    private static final int DESCRIPTOR_BYTES = 3;
    private static final int LIST8 = 0xc0;

    private Payloads() {
    }

    /** The bytes to send. */
    static ByteBuf of(JmsOutboundMessageDispatch envelope) {
        ByteBuf encoded = (ByteBuf) envelope.getPayload();
        return Compression.isAskedFor(envelope.getMessage())
                ? Compression.deflate(encoded) : encoded;
    }

    /**
     * Adds the delivery annotation that numbers a persistent put. It follows the header, which such
     * a message always has, and which always fits a short list.
     */
    static ByteBuf numbered(ByteBuf message, byte[] number) {
        int start = message.readerIndex();
        if (message.getUnsignedMedium(start) != HEADER_DESCRIPTOR
                || message.getUnsignedByte(start + DESCRIPTOR_BYTES) != LIST8) {
            throw new IllegalStateException("Qpid JMS encoded a header in an unexpected form");
        }
        int length = DESCRIPTOR_BYTES + 2 + message.getUnsignedByte(start + DESCRIPTOR_BYTES + 1);
        ByteBuf annotations =
                AmqpCodec.encode(new DeliveryAnnotations(Map.of(SEQUENCE, new Binary(number))));
        return Unpooled.copiedBuffer(message.slice(start, length), annotations,
                message.slice(start + length, message.readableBytes() - length));
    }
}
