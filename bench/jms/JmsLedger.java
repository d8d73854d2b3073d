import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Random;

/** Numbers every message, and checks that each arrives exactly once. */
final class JmsLedger {
  static final long PATIENCE_MILLIS = 15_000;

  private final byte[] body;
  private final BitSet seen = new BitSet();
  private int issued;
  private int received;
  private int overtakes;
  private int awaitedGap = -1;

  JmsLedger(int size) {
    body = new byte[size];
    new Random().nextBytes(body);
  }

  Message issue(Session session) throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeInt(nextNumber());
    message.writeBytes(body, Integer.BYTES, body.length - Integer.BYTES);
    return message;
  }

  private synchronized int nextNumber() {
    return issued++;
  }

  void receive(Message message) throws JMSException {
    if (message == null) {
      throw new IllegalStateException("messages were lost or the broker stalled");
    }
    byte[] found = message.getBody(byte[].class);
    boolean isWhole =
        found != null
            && found.length == body.length
            && Arrays.equals(found, Integer.BYTES, found.length, body, Integer.BYTES, body.length);
    crossOff(isWhole ? ByteBuffer.wrap(found).getInt() : -1);
  }

  private synchronized void crossOff(int number) {
    if (number < 0 || number >= issued) {
      throw new IllegalStateException("a message arrived that was not sent, or that was altered");
    } else if (seen.get(number)) {
      throw new IllegalStateException("message " + number + " arrived twice");
    }
    seen.set(number);
    overtakes += number > received ? 1 : 0;
    received++;
    if (outstanding() == awaitedGap) {
      notifyAll();
    }
  }

  /** One thread at a time may wait, while none issues. */
  synchronized void awaitGap(int gap) throws InterruptedException {
    awaitedGap = gap;
    while (outstanding() > gap) {
      int before = received;
      wait(PATIENCE_MILLIS);
      if (received == before) {
        throw new IllegalStateException("messages were lost or the broker stalled");
      }
    }
  }

  synchronized int outstanding() {
    return issued - received;
  }

  synchronized int received() {
    return received;
  }

  /** Those that came before an earlier one. */
  synchronized int overtakes() {
    return overtakes;
  }
}
