package baton.jms.bridge;

/** A message that cannot be carried, however often it is tried. */
final class Unfit extends Exception {
    private static final long serialVersionUID = 1L;

    Unfit(String cause) {
        super(cause);
    }
}
