package baton.tck;

import static org.junit.platform.engine.discovery.ClassNameFilter.includeClassNamePatterns;

import com.sun.ts.lib.util.TestUtil;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * The JVM's side of main.py. The tests print a lot, so answers go to a file, one to a line.
 *
 * <p>{@code list FILE PACKAGE...} names each test as {@code CLASS#METHOD}. {@code run FILE TEST...}
 * gives each test's name and, after a tab, {@code passed} or why it did not.
 */
public final class Runner implements TestExecutionListener {
    private final PrintWriter answers;

    private Runner(PrintWriter answers) {
        this.answers = answers;
    }

    public static void main(String[] args) throws IOException {
        List<String> names = List.of(args).subList(2, args.length);
        try (var answers = new PrintWriter(Files.newBufferedWriter(Path.of(args[1])), true)) {
            switch (args[0]) {
                case "list" -> new Runner(answers).list(names);
                case "run" -> new Runner(answers).run(names);
                default -> throw new IllegalArgumentException("not list or run: " + args[0]);
            }
        }
        // A connection that a test left open would keep the JVM alive.
        System.exit(0);
    }

    private void list(List<String> packages) {
        TestPlan plan = LauncherFactory.create().discover(LauncherDiscoveryRequestBuilder.request()
                .selectors(packages.stream().map(DiscoverySelectors::selectPackage).toList())
                .filters(includeClassNamePatterns(".*"))
                .build());
        for (TestIdentifier root : plan.getRoots()) {
            plan.getDescendants(root).stream()
                    .filter(TestIdentifier::isTest)
                    .forEach(test -> answers.println(nameOf(test)));
        }
    }

    private void run(List<String> tests) {
        Properties kit = new Properties();
        kit.setProperty("porting.ts.jmsObjects.class.1", AdministeredObjects.class.getName());
        kit.setProperty("harness.log.traceflag", "false");
        TestUtil.initNoLogging(kit);
        // Without somewhere to log, the kit hides why a test failed.
        PrintWriter log = new PrintWriter(System.out, true);
        TestUtil.setCurrentTest("shard", log, log);
        LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request()
                .selectors(tests.stream().map(DiscoverySelectors::selectMethod).toList())
                .configurationParameter("junit.jupiter.execution.timeout.default", "5m")
                .build(), this);
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        if (test.isTest()) {
            System.out.println("=== " + nameOf(test));
        }
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        result.getThrowable().ifPresent(Throwable::printStackTrace);
        if (test.isTest()) {
            String outcome = result.getThrowable().map(Runner::rootCauseOf).orElse("passed");
            answers.println(nameOf(test) + "\t" + outcome);
        }
    }

    private static String nameOf(TestIdentifier test) {
        MethodSource source = (MethodSource) test.getSource().orElseThrow();
        return source.getClassName() + "#" + source.getMethodName();
    }

    private static String rootCauseOf(Throwable failure) {
        Throwable cause = failure.getCause();
        return cause == null ? failure.toString().replaceAll("\\s+", " ") : rootCauseOf(cause);
    }
}
