package baton.jms;

import java.io.Serializable;

/** An application's own class, which the bridge finds only in the user's jars. */
record Invoice(String item, int count) implements Serializable {
}
