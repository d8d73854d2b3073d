package baton.jms.bridge;

/** A fault that only a change of the settings can mend. */
final class BadSetting extends Exception {
    private static final long serialVersionUID = 1L;

    BadSetting(String setting, String cause) {
        super(Text.printable(setting + ": " + cause));
    }
}
