package baton.jms.bridge;

import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries messages between Baton and another JMS provider, as a properties file describes. */
public final class Bridge {
    private static final String USAGE = "usage: java -jar BRIDGE.jar SETTINGS.properties";
    private static final int STOPPED = 0;
    private static final int FAILED = 1;
    private static final int BAD_SETTINGS = 2;
    private static final long STOP_SECONDS = 20;
    private static final long COMPLAINT_SECONDS = 30;

    private final Logger log = LoggerFactory.getLogger(Bridge.class);
    private final Plan plan;
    private final List<Lane> lanes;
    private final CountDownLatch stop = new CountDownLatch(1);
    private final CountDownLatch running;
    private final AtomicReference<BadSetting> mistake = new AtomicReference<>();

    Bridge(Plan plan) {
        this.plan = plan;
        lanes = plan.routes().stream().map(route -> new Lane(plan, route, stop)).toList();
        running = new CountDownLatch(lanes.size());
    }

    /**
     * Runs until SIGTERM or SIGINT. Exits with 0 after a clean stop, with 1 if a lane halted or did
     * not stop in time, and with 2 for a mistake in the settings.
     *
     * @param arguments the name of the settings file
     * @throws InterruptedException if the main thread is interrupted
     */
    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length == 1 && arguments[0].matches("-h|--help")) {
            System.out.println(USAGE);
            return;
        } else if (arguments.length != 1) {
            System.err.println(USAGE);
            System.exit(BAD_SETTINGS);
        }
        configureLog();
        CompletableFuture<Integer> status = new CompletableFuture<>();
        try {
            Plan plan = Plan.read(Path.of(arguments[0]));
            plan.objects().install();
            Bridge bridge = new Bridge(plan);
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                bridge.stop();
                // After a signal, only this sets the status.
                Runtime.getRuntime().halt(status.join());
            }));
            status.complete(bridge.run() ? STOPPED : FAILED);
        } catch (BadSetting | InvalidPathException bad) {
            System.err.println("bridge: " + bad.getMessage());
            status.complete(BAD_SETTINGS);
        } finally {
            status.complete(FAILED);
        }
        System.exit(status.join());
    }

    private static void configureLog() {
        defaultTo("showDateTime", "true");
        defaultTo("dateTimeFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX");
        defaultTo("showThreadName", "false");
        defaultTo("showLogName", "false");
        // Its warnings repeat what the lanes report.
        defaultTo("log.org.apache.qpid", "error");
    }

    private static void defaultTo(String option, String value) {
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger." + option, value);
    }

    void stop() {
        stop.countDown();
    }

    /** Returns once it is stopped or every lane has halted, and says whether all went well. */
    boolean run() throws BadSetting, InterruptedException {
        lanes.forEach(this::start);
        while (!stop.await(COMPLAINT_SECONDS, TimeUnit.SECONDS)) {
            lanes.forEach(Lane::complain);
        }
        boolean hasEnded = running.await(STOP_SECONDS, TimeUnit.SECONDS);
        if (mistake.get() != null) {
            throw mistake.get();
        } else if (!hasEnded) {
            lanes.forEach(Lane::complain);
            log.error("A lane did not stop within {} s. Its batch will come again.", STOP_SECONDS);
        }
        return hasEnded && lanes.stream().noneMatch(Lane::hasHalted);
    }

    private void start(Lane lane) {
        Thread thread = new Thread(() -> {
            try {
                lane.run();
            } catch (BadSetting bad) {
                mistake.compareAndSet(null, bad);
                stop();
            } finally {
                running.countDown();
                if (running.getCount() == 0) {
                    stop();
                }
            }
        }, "lane");
        // Both sides find the classes of an ObjectMessage through it.
        thread.setContextClassLoader(plan.provider().loader());
        thread.start();
    }
}
