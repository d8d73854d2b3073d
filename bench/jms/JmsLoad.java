import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Scenarios A, B, C, E1 and T on Qpid JMS, with the loads and checks of {@code baton bench}.
 * {@code foreign.py} says what it reads and writes.
 */
public final class JmsLoad {
  private static final int IN_FLIGHT = 256;
  private static final int PREFETCH = 1024;
  private static final int WORKER_PREFETCH = 32;
  private static final int MAX_GAP = 4096;
  private static final int CIRCULATING = 1024;
  private static final long SILENCE_MILLIS = 100;
  // RabbitMQ's quorum queues redeliver what was acknowledged just before a close.
  private static final long ACKNOWLEDGEMENT_GRACE_MILLIS = 200;

  private final String scenario;
  private final String workQueue;
  private final String tokenQueue;
  private final long warmupMillis;
  private final long windowMillis;
  private final String url;
  private final JmsLedger work;
  private final JmsLedger tokens = new JmsLedger(Long.BYTES);
  private final List<Connection> connections = new ArrayList<>();
  // Puts or commits. Pre-settled puts count when sent.
  private final AtomicInteger confirmed = new AtomicInteger();
  private volatile boolean stopping;
  private int messages;
  private double seconds;

  private interface Task {
    void run() throws Exception;
  }

  private JmsLoad(String[] job) {
    scenario = job[0];
    workQueue = job[1];
    tokenQueue = job[2];
    work = new JmsLedger(Integer.parseInt(job[3]));
    warmupMillis = Math.round(Double.parseDouble(job[4]) * 1000);
    windowMillis = Math.round(Double.parseDouble(job[5]) * 1000);
    String login = job.length > 8 ? "&jms.username=" + job[8] + "&jms.password=" + job[9] : "";
    // Not every broker answers the drain that would end a get that finds nothing.
    url = "amqp://" + job[6] + ":" + job[7] + "?jms.receiveLocalOnly=true" + login;
  }

  public static void main(String[] arguments) {
    Scanner jobs = new Scanner(System.in, StandardCharsets.UTF_8);
    while (jobs.hasNextLine()) {
      orFail(() -> new JmsLoad(jobs.nextLine().split(" ")).measure());
    }
  }

  private static void orFail(Task task) {
    try {
      task.run();
    } catch (Exception error) {
      fail(error);
    }
  }

  private static void fail(Exception error) {
    System.err.println(error);
    System.exit(1);
  }

  private void measure() throws Exception {
    switch (scenario) {
      case "A" -> stream(1, "", this::putAndWait);
      case "B" -> stream(4, "", this::putAhead);
      case "C" -> stream(1, "&jms.presettlePolicy.presettleAll=true", this::putPresettled);
      case "E1" -> units(1, false);
      case "T" -> units(3, true);
      default -> throw new IllegalArgumentException("there is no scenario " + scenario);
    }
    System.out.printf(
        "[{\"messages\": %s, \"seconds\": %s, \"checked\": %s, \"overtakes\": %s}]%n",
        messages, seconds, work.received(), scenario.equals("T") ? work.overtakes() : 0);
  }

  private Session connect(int mode, int prefetch, String options) throws JMSException {
    String address = url + "&jms.prefetchPolicy.all=" + prefetch + options;
    Connection connection = new JmsConnectionFactory(address).createConnection();
    connections.add(connection);
    connection.setExceptionListener(JmsLoad::fail);
    connection.start();
    return connection.createSession(mode);
  }

  private void disconnect() throws JMSException {
    for (Connection connection : connections) {
      connection.close();
    }
    connections.clear();
  }

  /** Times the window while the tasks work, then stops them and waits for them. */
  private void time(List<Task> tasks) throws InterruptedException {
    List<Thread> threads = tasks.stream().map(task -> new Thread(() -> orFail(task))).toList();
    threads.forEach(Thread::start);
    Thread.sleep(warmupMillis);
    int before = mark("window opens");
    long opened = System.nanoTime();
    Thread.sleep(windowMillis);
    messages = mark("window closes") - before;
    seconds = (System.nanoTime() - opened) / 1e9;
    stopping = true;
    for (Thread thread : threads) {
      thread.join();
    }
  }

  private int mark(String event) {
    System.out.println(event);
    return Math.min(confirmed.get(), work.received());
  }

  private interface Producing {
    void run(Session session, MessageProducer producer) throws Exception;
  }

  private void stream(int pairs, String options, Producing producing) throws Exception {
    List<Task> tasks = new ArrayList<>();
    for (int pair = 0; pair < pairs; pair++) {
      Session receiving = connect(Session.AUTO_ACKNOWLEDGE, PREFETCH, options);
      MessageConsumer consumer = receiving.createConsumer(receiving.createQueue(workQueue));
      consumer.setMessageListener(message -> orFail(() -> work.receive(message)));
      Session sending = connect(Session.AUTO_ACKNOWLEDGE, 0, options);
      MessageProducer producer = sending.createProducer(sending.createQueue(workQueue));
      tasks.add(() -> producing.run(sending, producer));
    }
    time(tasks);
    work.awaitGap(0);
    Thread.sleep(ACKNOWLEDGEMENT_GRACE_MILLIS);
    disconnect();
    sweep(workQueue, work);
  }

  private void putAndWait(Session session, MessageProducer producer) throws JMSException {
    while (!stopping) {
      producer.send(work.issue(session));
      confirmed.incrementAndGet();
    }
  }

  private void putAhead(Session session, MessageProducer producer) throws Exception {
    putWhile(() -> !stopping, session, producer, work);
  }

  private void putWhile(
      BooleanSupplier goesOn, Session session, MessageProducer producer, JmsLedger ledger)
      throws Exception {
    Semaphore room = new Semaphore(IN_FLIGHT);
    CompletionListener listener =
        new CompletionListener() {
          @Override
          public void onCompletion(Message message) {
            confirmed.incrementAndGet();
            room.release();
          }

          @Override
          public void onException(Message message, Exception error) {
            fail(error);
          }
        };
    while (goesOn.getAsBoolean()) {
      room.acquire();
      producer.send(ledger.issue(session), listener);
    }
    room.acquire(IN_FLIGHT);
  }

  private void putPresettled(Session session, MessageProducer producer) throws Exception {
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    while (!stopping) {
      if (work.outstanding() >= MAX_GAP) {
        work.awaitGap(MAX_GAP * 3 / 4);
      }
      producer.send(work.issue(session));
      confirmed.incrementAndGet();
    }
  }

  private void units(int workers, boolean hasToken) throws Exception {
    preload(workQueue, work, CIRCULATING);
    if (hasToken) {
      preload(tokenQueue, tokens, 1);
    }
    List<Task> tasks = new ArrayList<>();
    for (int worker = 0; worker < workers; worker++) {
      Session session = connect(Session.SESSION_TRANSACTED, hasToken ? 0 : WORKER_PREFETCH, "");
      Task passToken = hasToken ? getAndPut(session, tokenQueue, tokens) : () -> { };
      Task process = getAndPut(session, workQueue, work);
      tasks.add(
          () -> {
            while (!stopping) {
              passToken.run();
              process.run();
              session.commit();
              confirmed.incrementAndGet();
            }
          });
    }
    time(tasks);
    disconnect();
    sweep(workQueue, work);
    if (hasToken) {
      sweep(tokenQueue, tokens);
    }
  }

  private static Task getAndPut(Session session, String queue, JmsLedger ledger)
      throws JMSException {
    MessageConsumer input = session.createConsumer(session.createQueue(queue));
    MessageProducer output = session.createProducer(session.createQueue(queue));
    return () -> {
      ledger.receive(input.receive(JmsLedger.PATIENCE_MILLIS));
      output.send(ledger.issue(session));
    };
  }

  private void preload(String queue, JmsLedger ledger, int count) throws Exception {
    Session session = connect(Session.AUTO_ACKNOWLEDGE, 0, "");
    MessageProducer producer = session.createProducer(session.createQueue(queue));
    putWhile(() -> ledger.outstanding() < count, session, producer, ledger);
    confirmed.set(0);
    disconnect();
  }

  /** Takes what the ledger says is left on a queue, and checks that there is nothing more. */
  private void sweep(String queue, JmsLedger ledger) throws JMSException {
    Session session = connect(Session.AUTO_ACKNOWLEDGE, PREFETCH, "");
    MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
    while (ledger.outstanding() > 0) {
      ledger.receive(consumer.receive(JmsLedger.PATIENCE_MILLIS));
    }
    if (consumer.receive(SILENCE_MILLIS) != null) {
      throw new IllegalStateException("more messages arrived than were sent");
    }
    disconnect();
  }
}
