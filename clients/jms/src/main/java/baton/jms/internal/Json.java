package baton.jms.internal;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * A JSON value that knows its line. Keys match in any case, and a missing member reads as null.
 * Reading a value as what it is not throws {@link Malformed}.
 */
public final class Json {
    private static final JsonFactory FACTORY = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder().maxNestingDepth(64).build())
            .build();

    private final String name;
    private final int line;
    /** Null, the text of any other scalar, an array of values or {@link Members}. */
    private final Object value;

    private record Members(Map<String, Json> byKey) {
    }

    /** What is wrong with a JSON text. */
    public static final class Malformed extends RuntimeException {
        private static final long serialVersionUID = 1L;

        /** From 1. */
        private final int line;

        private Malformed(int line, String cause) {
            super(cause);
            this.line = line;
        }

        /** {@return the line that has the fault, from 1} */
        public int line() {
            return line;
        }
    }

    private Json(String name, int line, Object value) {
        this.name = name;
        this.line = line;
        this.value = value;
    }

    /**
     * Reads a document.
     *
     * @param text one JSON value
     * @return that value
     */
    public static Json parse(String text) {
        try (JsonParser parser = FACTORY.createParser(text)) {
            try {
                if (parser.nextToken() == null) {
                    throw new Malformed(1, "it is empty");
                }
                Json root = read("the document", parser);
                if (parser.nextToken() != null) {
                    throw new Malformed(lineOf(parser), "there is more after the JSON's end");
                }
                return root;
            } catch (JsonProcessingException bad) {
                String cause = bad.getOriginalMessage().replaceFirst(" \\([^(]*\\[Source.*", "");
                throw new Malformed(
                        parser.currentLocation().getLineNr(), "it is not JSON: " + cause);
            }
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
    }

    private static Json read(String name, JsonParser parser) throws IOException {
        int line = lineOf(parser);
        if (parser.hasToken(JsonToken.START_ARRAY)) {
            List<Json> items = new ArrayList<>();
            String itemName = "an item of " + name;
            while (parser.nextToken() != JsonToken.END_ARRAY) {
                items.add(read(itemName, parser));
            }
            return new Json(name, line, items.toArray(Json[]::new));
        } else if (parser.hasToken(JsonToken.START_OBJECT)) {
            Map<String, Json> members = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
            for (String key = parser.nextFieldName(); key != null; key = parser.nextFieldName()) {
                parser.nextToken();
                Json member = read(key, parser);
                Json earlier = members.put(key, member);
                if (earlier != null) {
                    throw member.wrong("is given twice, first on line " + earlier.line);
                }
            }
            return new Json(name, line, new Members(members));
        }
        boolean isNull = parser.hasToken(JsonToken.VALUE_NULL);
        return new Json(name, line, isNull ? null : parser.getText());
    }

    private static int lineOf(JsonParser parser) {
        return parser.currentTokenLocation().getLineNr();
    }

    /**
     * Writes a document.
     *
     * @param value maps, collections, texts, longs, booleans and nulls
     * @return the same in JSON
     */
    public static String print(Object value) {
        StringWriter text = new StringWriter();
        try (JsonGenerator generator = FACTORY.createGenerator(text)) {
            write(value, generator);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return text.toString();
    }

    private static void write(Object value, JsonGenerator generator) throws IOException {
        if (value instanceof Map<?, ?> members) {
            generator.writeStartObject();
            for (Map.Entry<?, ?> member : members.entrySet()) {
                generator.writeFieldName(member.getKey().toString());
                write(member.getValue(), generator);
            }
            generator.writeEndObject();
        } else if (value instanceof Collection<?> items) {
            generator.writeStartArray();
            for (Object item : items) {
                write(item, generator);
            }
            generator.writeEndArray();
        } else {
            generator.writeObject(value);
        }
    }

    /**
     * Finds a member of an object.
     *
     * @param key its key
     * @return its value, which is a JSON null if it is missing
     */
    public Json get(String key) {
        Json member = members().get(key);
        return member != null ? member : new Json(key, line, null);
    }

    /** {@return an object's members, or none for a null} */
    public Map<String, Json> members() {
        if (value instanceof Members members) {
            return members.byKey();
        } else if (value != null) {
            throw wrong("must be an object, in { }");
        }
        return Map.of();
    }

    /** {@return an array's items, or none for a null} */
    public List<Json> items() {
        if (value instanceof Json[] items) {
            return List.of(items);
        } else if (value != null) {
            throw wrong("must be an array, in [ ]");
        }
        return List.of();
    }

    /** {@return whether it is null or missing} */
    public boolean isNull() {
        return value == null;
    }

    /** {@return whether it is a string, a number or a boolean} */
    public boolean isScalar() {
        return value instanceof String;
    }

    /** {@return a scalar as text} */
    public String text() {
        if (value instanceof String text) {
            return text;
        }
        throw wrong(value == null ? "is missing" : "must be a single value");
    }

    /**
     * Reads a scalar that may be null or missing.
     *
     * @param byDefault what a null stands for
     * @return it as text
     */
    public String textOr(String byDefault) {
        return value == null ? byDefault : text();
    }

    /** {@return a whole number from 0 up, quoted or not} */
    public long number() {
        if (!text().strip().matches("\\d{1,18}")) {
            throw wrong("must be a whole number, not " + text());
        }
        return Long.parseLong(text().strip());
    }

    /** {@return whether it is {@code true}} */
    public boolean isTrue() {
        return "true".equals(value);
    }

    /**
     * Describes a fault of this value.
     *
     * @param predicate the rest of a sentence that begins with its key
     * @return an exception to throw
     */
    public Malformed wrong(String predicate) {
        return new Malformed(line, name + " " + predicate);
    }
}
