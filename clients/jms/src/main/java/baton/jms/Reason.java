package baton.jms;

/** The reason codes that the client gives or acts on. {@code baton explain} has them all. */
enum Reason {
    BACKED_OUT(2003),
    CONNECTION_BROKEN(2009),
    HOBJ_ERROR(2019),
    NOT_AUTHORIZED(2035),
    OPTIONS_ERROR(2046),
    Q_MGR_NAME_ERROR(2058),
    SYNCPOINT_NOT_AVAILABLE(2072),
    FORMAT_ERROR(2110),
    Q_MGR_QUIESCING(2161),
    Q_MGR_STOPPING(2162),
    CONNECTION_QUIESCING(2202),
    KEY_REPOSITORY_ERROR(2381),
    SSL_INITIALIZATION_ERROR(2393),
    HOST_NOT_AVAILABLE(2538),
    STANDBY_Q_MGR(2543),
    CALL_INTERRUPTED(2549);

    final int code;

    Reason(int code) {
        this.code = code;
    }

    /** Whether the broker is on its way down, so that the next connection will mend the failure. */
    static boolean isStopping(Exception failure) {
        return Q_MGR_QUIESCING.isOf(failure) || Q_MGR_STOPPING.isOf(failure);
    }

    boolean isOf(Exception failure) {
        return failure != null && Refusal.codeOf(failure) == code;
    }

    Refusal because(String explanation) {
        return because(explanation, null);
    }

    Refusal because(String explanation, Exception cause) {
        String detail = cause == null ? "" : ": " + cause.getMessage();
        return new Refusal(code, describe(explanation + detail), cause);
    }

    String describe(String explanation) {
        return this + ": " + explanation;
    }

    @Override
    public String toString() {
        return code + " MQRC_" + name();
    }
}
