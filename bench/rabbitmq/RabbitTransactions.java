import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Scenarios E1 and E8 over AMQP 0-9-1, with the load, checks and output of {@code baton bench}.
 *
 * <p>Arguments: the URL, the queue, the clients, the body's size, and the seconds of the warm-up
 * and of the timed window.
 */
public final class RabbitTransactions {
  private static final int CIRCULATING = 1024;
  private static final int PREFETCH = 32;
  private static final long PATIENCE_MILLIS = 15_000;
  private static final long SILENCE_MILLIS = 100;

  private final ConnectionFactory factory = new ConnectionFactory();
  private final String queue;
  private final byte[] body;
  private final AtomicInteger issued = new AtomicInteger();
  private final AtomicInteger committed = new AtomicInteger();
  private final BitSet seen = new BitSet();
  private volatile boolean stopping;

  private RabbitTransactions(String url, String queue, int size) throws Exception {
    factory.setUri(url);
    factory.setAutomaticRecoveryEnabled(false);
    this.queue = queue;
    body = new byte[size];
    new Random().nextBytes(body);
  }

  public static void main(String[] arguments) {
    try {
      new RabbitTransactions(arguments[0], arguments[1], Integer.parseInt(arguments[3]))
          .run(Integer.parseInt(arguments[2]), millis(arguments[4]), millis(arguments[5]));
    } catch (Exception error) {
      System.err.println(error);
      System.exit(1);
    }
  }

  private static long millis(String seconds) {
    return Math.round(Double.parseDouble(seconds) * 1000);
  }

  private void run(int clients, long warmupMillis, long windowMillis) throws Exception {
    preload();
    ExecutorService threads = Executors.newFixedThreadPool(clients);
    List<Future<Void>> workers = new ArrayList<>();
    for (int client = 0; client < clients; client++) {
      Connection connection = factory.newConnection();
      workers.add(threads.submit(() -> work(connection)));
    }

    Thread.sleep(warmupMillis);
    System.err.println("window opens");
    long opened = System.nanoTime();
    int before = committed.get();
    Thread.sleep(windowMillis);
    System.err.println("window closes");
    double seconds = (System.nanoTime() - opened) / 1e9;
    int messages = committed.get() - before;

    stopping = true;
    for (Future<Void> worker : workers) {
      worker.get();
    }
    threads.shutdown();
    sweep();
    System.out.printf(
        "[{\"messages\": %s, \"seconds\": %s, \"checked\": %s}]%n", messages, seconds, issued);
  }

  private void preload() throws Exception {
    try (Connection connection = factory.newConnection()) {
      Channel channel = connection.createChannel();
      channel.confirmSelect();
      for (int count = 0; count < CIRCULATING; count++) {
        putNext(channel);
      }
      channel.waitForConfirmsOrDie(PATIENCE_MILLIS);
    }
  }

  private Void work(Connection connection) throws Exception {
    try (connection) {
      Channel channel = connection.createChannel();
      channel.txSelect();
      BlockingQueue<Delivery> inbox = consume(channel);
      while (!stopping) {
        getNext(channel, inbox);
        putNext(channel);
        channel.txCommit();
        committed.incrementAndGet();
      }
    }
    return null;
  }

  private void sweep() throws Exception {
    try (Connection connection = factory.newConnection()) {
      Channel channel = connection.createChannel();
      BlockingQueue<Delivery> inbox = consume(channel);
      for (int count = 0; count < CIRCULATING; count++) {
        getNext(channel, inbox);
      }
      if (inbox.poll(SILENCE_MILLIS, TimeUnit.MILLISECONDS) != null) {
        throw new IllegalStateException("more messages arrived than were sent");
      }
    }
  }

  private BlockingQueue<Delivery> consume(Channel channel) throws IOException {
    BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
    channel.basicQos(PREFETCH);
    channel.basicConsume(queue, false, (tag, delivery) -> inbox.add(delivery), tag -> { });
    return inbox;
  }

  private void putNext(Channel channel) throws IOException {
    byte[] numbered = ByteBuffer.wrap(body.clone()).putInt(issued.getAndIncrement()).array();
    channel.basicPublish("", queue, MessageProperties.MINIMAL_PERSISTENT_BASIC, numbered);
  }

  private void getNext(Channel channel, BlockingQueue<Delivery> inbox) throws Exception {
    Delivery delivery = inbox.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    if (delivery == null) {
      throw new IllegalStateException("messages were lost or the broker stalled");
    }
    int number = ByteBuffer.wrap(delivery.getBody()).getInt();
    synchronized (seen) {
      if (number < 0 || number >= issued.get() || seen.get(number)) {
        throw new IllegalStateException("message " + number + " arrived twice or was not sent");
      }
      seen.set(number);
    }
    channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
  }
}
