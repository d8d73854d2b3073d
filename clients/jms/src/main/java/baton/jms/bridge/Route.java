package baton.jms.bridge;

/**
 * The settings of one lane.
 *
 * @param key the prefix of those settings, such as {@code import.orders}
 * @param selector null for every message
 * @param deadLetter a queue beside the source, or null to stop at an unfit message
 * @param maxAttempts how often the target may refuse one message, or 0 for no limit
 */
record Route(String bridge, String key, Place from, Place to, String selector, String clientId,
        String subscription, int batch, Place deadLetter, int maxAttempts, String idProperty) {
    static final String SOURCE_ID = "BATON_SOURCE_ID";
    private static final int MAX_BATCH = 10_000;

    static Route read(SettingsFile file, String bridge, String key) throws BadSetting {
        Place from = Place.parse(key + ".from",
                file.required(key + ".from", "queue:NAME or topic:NAME"));
        Place to = Place.parse(key + ".to", file.optional(key + ".to", from.toString()));
        if (to.isPattern()) {
            throw new BadSetting(key + ".to", "must name one destination, not " + to);
        }
        String subscription = file.optional(key + ".subscription", null);
        if (subscription != null && !from.isTopic()) {
            throw new BadSetting(key + ".subscription", "is for a topic, not " + from);
        }
        String deadName = file.optional(key + ".dead_letter", null);
        Place deadLetter = deadName == null ? null : Place.parse(key + ".dead_letter", deadName);
        if (deadLetter != null && (deadLetter.isTopic() || deadLetter.equals(from))) {
            throw new BadSetting(key + ".dead_letter", "must be a queue other than the source");
        }
        String idProperty = key.startsWith("export.")
                ? file.optional(key + ".id_property", SOURCE_ID) : SOURCE_ID;
        if (!idProperty.matches("(?!JMS)[A-Za-z_$][\\w$]*") || Trail.PROPERTY.equals(idProperty)) {
            throw new BadSetting(key + ".id_property",
                    "must be a name that JMS leaves to applications, not " + idProperty);
        }
        return new Route(bridge, key, from, to, file.optional(key + ".selector", null),
                file.optional(key + ".client_id", bridge + "." + key),
                subscription == null ? key.substring(key.indexOf('.') + 1) : subscription,
                file.number(key + ".batch", 100, 1, MAX_BATCH), deadLetter,
                file.number(key + ".max_attempts", 0, 0, 1_000_000), idProperty);
    }

    boolean isImport() {
        return key.startsWith("import.");
    }

    /** Whether the other lane takes from where this one puts. */
    boolean feeds(Route other) {
        return isImport() != other.isImport() && to.equals(other.from);
    }
}
