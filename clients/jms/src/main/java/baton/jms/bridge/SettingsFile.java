package baton.jms.bridge;

import java.io.IOException;
import java.io.Reader;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;

/** A properties file whose settings are taken one by one, so that a misspelt one is left over. */
final class SettingsFile {
    private final Path directory;
    private final Map<String, String> left = new LinkedHashMap<>();
    private final Set<String> asked = new LinkedHashSet<>();

    SettingsFile(Path file) throws BadSetting {
        directory = file.toAbsolutePath().getParent();
        Set<String> repeated = new LinkedHashSet<>();
        try (Reader reader = Files.newBufferedReader(file)) {
            new Properties() {
                private static final long serialVersionUID = 1L;

                @Override
                public Object put(Object key, Object value) {
                    if (left.put((String) key, (String) value) != null) {
                        repeated.add((String) key);
                    }
                    return null;
                }
            }.load(reader);
        } catch (IOException failure) {
            throw new BadSetting(file.toString(), whyUnreadable(failure));
        } catch (IllegalArgumentException badEscape) {
            throw new BadSetting(file.toString(), "a bad escape; write a backslash as two");
        }
        if (!repeated.isEmpty()) {
            throw new BadSetting(repeated.iterator().next(), "is set twice");
        }
    }

    List<String> keysLeft() {
        return List.copyOf(left.keySet());
    }

    String optional(String key, String byDefault) throws BadSetting {
        asked.add(key);
        String value = left.remove(key);
        if (value != null && value.isBlank()) {
            throw new BadSetting(key, "has no value");
        }
        return value == null ? byDefault : value.strip();
    }

    String required(String key, String meaning) throws BadSetting {
        String value = optional(key, null);
        if (value == null) {
            throw new BadSetting(key, "is missing. Set it to " + meaning + ".");
        }
        return value;
    }

    int number(String key, int byDefault, int least, int most) throws BadSetting {
        String text = optional(key, null);
        if (text == null) {
            return byDefault;
        }
        int number = text.matches("\\d{1,9}") ? Integer.parseInt(text) : -1;
        if (number < least || number > most) {
            throw new BadSetting(key, "must be from " + least + " to " + most + ", not " + text);
        }
        return number;
    }

    boolean flag(String key) throws BadSetting {
        String text = optional(key, "false");
        if (!text.matches("true|false")) {
            throw new BadSetting(key, "must be true or false, not " + text);
        }
        return Boolean.parseBoolean(text);
    }

    /** The setting itself, or the first line of the file that {@code KEY_file} names, or null. */
    String secret(String key) throws BadSetting {
        asked.add(key);
        String inline = left.remove(key);
        String fileKey = key + "_file";
        String name = optional(fileKey, null);
        if (name == null) {
            return inline;
        } else if (inline != null) {
            throw new BadSetting(fileKey, "cannot be set together with " + key);
        }
        Path file = path(fileKey, name);
        try {
            return Files.readString(file).lines().findFirst().filter(line -> !line.isEmpty())
                    .orElseThrow(() -> new BadSetting(fileKey, file + ": its first line is empty"));
        } catch (IOException failure) {
            throw new BadSetting(fileKey, file + ": " + whyUnreadable(failure));
        }
    }

    /** A relative name starts at the file's own directory. */
    Path path(String key, String name) throws BadSetting {
        try {
            return directory.resolve(name);
        } catch (InvalidPathException bad) {
            throw new BadSetting(key, bad.getMessage());
        }
    }

    /** Takes every setting with this prefix, and strips it. */
    Map<String, String> under(String prefix) {
        asked.add(prefix + "*");
        Map<String, String> found = new LinkedHashMap<>();
        for (String key : keysLeft()) {
            if (key.startsWith(prefix)) {
                found.put(key.substring(prefix.length()), left.remove(key).strip());
            }
        }
        return found;
    }

    void checkAllTaken() throws BadSetting {
        if (left.isEmpty()) {
            return;
        }
        String key = keysLeft().get(0);
        String section = key.substring(0, key.lastIndexOf('.') + 1);
        List<String> known = asked.stream().filter(name -> name.startsWith(section)).toList();
        throw new BadSetting(key, "no such setting." + (section.isEmpty() || known.isEmpty()
                ? "" : " There are " + String.join(", ", known) + "."));
    }

    static String whyUnreadable(IOException failure) {
        if (failure instanceof NoSuchFileException) {
            return "no such file";
        }
        return failure instanceof CharacterCodingException
                ? "is not UTF-8" : "cannot be read: " + failure;
    }
}
