package baton.jms;

/** A factory's settings, as they were when a connection was made. */
record Settings(
        BrokerUrl url,
        String queueManager,
        Security security,
        int prefetch,
        SendCheck sendCheck,
        long connectRetryMillis,
        long reconnectTimeoutMillis,
        int idleTimeoutMillis) {

    /** As with MQ, a name that starts with {@code *} is that of a group, so any will do. */
    boolean accepts(String managerName) {
        return queueManager == null || queueManager.startsWith("*")
                || queueManager.equals(managerName);
    }

    /** As with EMS, one address given twice will do. */
    boolean isFaultTolerant() {
        return url.addresses().size() > 1 && reconnectTimeoutMillis > 0;
    }
}
