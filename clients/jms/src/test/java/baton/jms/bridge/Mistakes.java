package baton.jms.bridge;

import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Path;

/** Runs a bridge in the test's own JVM, since a process for each bad setting would be slow. */
public final class Mistakes {
    private Mistakes() {
    }

    /**
     * Runs a bridge until it finds a mistake in its settings.
     *
     * @param settings the file
     * @return what the bridge says
     */
    public static String in(Path settings) {
        return assertThrows(BadSetting.class, () -> new Bridge(Plan.read(settings)).run())
                .getMessage();
    }
}
