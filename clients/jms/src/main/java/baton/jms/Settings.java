package baton.jms;

/** A factory's settings, as they were when a connection was made. */
record Settings(
        BrokerUrl url,
        Security security,
        int prefetch,
        SendCheck sendCheck,
        long reconnectTimeoutMillis,
        int idleTimeoutMillis) {

    /** As with EMS, one address given twice will do. */
    boolean isFaultTolerant() {
        return url.addresses().size() > 1 && reconnectTimeoutMillis > 0;
    }
}
