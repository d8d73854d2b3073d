package baton.jms;

import baton.jms.internal.Printable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** One of MQ's client files, as text with {@code \n} for every line ending. */
record ConfigurationFile(Path path, String text) {
    static final int MOST_BYTES = 4 << 20;

    /** The origin is the setting that named the file. */
    static ConfigurationFile read(Path path, String origin) throws Refusal {
        String where = path + " (from " + origin + ")";
        // A pipe would never end.
        if (!Files.isRegularFile(path)) {
            throw fault(where, Files.exists(path) ? "it is not a file" : "there is no such file");
        }
        byte[] bytes;
        try (InputStream input = Files.newInputStream(path)) {
            bytes = input.readNBytes(MOST_BYTES + 1);
        } catch (IOException failure) {
            throw fault(where, "it cannot be read: " + failure);
        }
        if (bytes.length > MOST_BYTES) {
            throw fault(where, "it is longer than " + (MOST_BYTES >> 20) + " MiB");
        }
        // These bytes begin UTF-16's two byte-order marks, and never occur in UTF-8.
        boolean isMarked = bytes.length > 0 && (bytes[0] & 0xfe) == 0xfe;
        String text = new String(bytes, isMarked ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8)
                .replaceAll("^\uFEFF|\u001a\\z", "").replaceAll("\r\n?", "\n");
        if (text.startsWith("AMQR")) {
            throw fault(where, "it is a binary CCDT; write its channels as a JSON one");
        } else if (text.indexOf('\0') >= 0) {
            throw fault(where,
                    "it has a NUL; save it as UTF-8, or as UTF-16 with a byte-order mark");
        }
        return new ConfigurationFile(path, text);
    }

    static Refusal fault(String where, String cause) {
        return Reason.OPTIONS_ERROR.because(Printable.of(where + ": " + cause));
    }

    String at(int line) {
        return path + ":" + line;
    }
}
