package baton.jms;

/** A factory's settings, as they were when a connection was made. */
record Settings(
        BrokerUrl url,
        int prefetch,
        SendCheck sendCheck,
        long reconnectTimeoutMillis,
        int idleTimeoutMillis) {
}
