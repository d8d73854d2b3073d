package baton.jms;

import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;

/** Leaves a file behind if it is ever deserialised. */
final class Canary implements Serializable {
    private static final long serialVersionUID = 1L;

    private final String file;

    Canary(Path file) {
        this.file = file.toString();
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
        in.defaultReadObject();
        Files.writeString(Path.of(file), "deserialised");
    }
}
