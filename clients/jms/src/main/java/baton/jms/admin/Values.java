package baton.jms.admin;

import baton.jms.internal.Json;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** The forms that several replies share. */
final class Values {
    private Values() {
    }

    static String word(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }

    static <E extends Enum<E>> E constant(E[] all, Json word) {
        return Arrays.stream(all).filter(it -> it.name().equalsIgnoreCase(word.text())).findFirst()
                .orElseThrow(() -> word.wrong("is " + word.text() + ", which is none of "
                        + Arrays.stream(all).map(Values::word).toList()));
    }

    static List<String> texts(Json array) {
        return array.items().stream().map(Json::text).toList();
    }

    /** The members that have a value, apart from those named. A list has commas between. */
    static Map<String, String> attributes(Json object, String... others) {
        Map<String, String> attributes = new TreeMap<>();
        object.members().forEach((key, value) -> {
            if (!value.isNull() && Arrays.stream(others).noneMatch(key::equalsIgnoreCase)) {
                attributes.put(
                        key, value.isScalar() ? value.text() : String.join(",", texts(value)));
            }
        });
        return Collections.unmodifiableMap(attributes);
    }
}
