package baton.jms.admin;

import baton.jms.internal.Json;
import jakarta.jms.JMSException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** What JNDI looks up. Whoever may connect may read each, so none may hold a secret. */
public final class Names {
    private static final String FACTORY = "factory";
    private static final String JNDI_NAME = "jndi_name";
    private static final int UNKNOWN_OBJECT_NAME = 2085;
    private static final int OBJECT_ALREADY_EXISTS = 2100;

    private final AdminLink link;

    Names(AdminLink link) {
        this.link = link;
    }

    /**
     * Creates a connection factory, or replaces the one of that name.
     *
     * @param factory its definition, without any password
     * @throws JMSException if it is refused or fails
     */
    public void putFactory(FactoryInfo factory) throws JMSException {
        factory.check();
        put(FACTORY, factory.name(), factory.asAttributes(), JNDI_NAME);
    }

    /**
     * {@return a connection factory, if there is one of that name}
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public Optional<FactoryInfo> factory(String name) throws JMSException {
        return find(FACTORY, name, FactoryInfo::read);
    }

    /**
     * {@return the connection factories, in name order}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<FactoryInfo> factories() throws JMSException {
        return list(FACTORY, FactoryInfo::read);
    }

    /**
     * Deletes a connection factory. JNDI names that stand for it stay.
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public void deleteFactory(String name) throws JMSException {
        link.run(Command.about("entry_delete", name).with("kind", FACTORY));
    }

    /**
     * Creates a JNDI name, or changes what it stands for.
     *
     * @param name its definition; the target need not exist yet
     * @throws JMSException if it is refused or fails
     */
    public void putJndiName(JndiName name) throws JMSException {
        put(JNDI_NAME, name.name(),
                Map.of("kind", Values.word(name.kind()), "name", name.target()), FACTORY);
    }

    /**
     * {@return a JNDI name, if there is one}
     *
     * @param name the name
     * @throws JMSException if it is refused or fails
     */
    public Optional<JndiName> jndiName(String name) throws JMSException {
        return find(JNDI_NAME, name, JndiName::read);
    }

    /**
     * {@return the JNDI names, in order}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<JndiName> jndiNames() throws JMSException {
        return list(JNDI_NAME, JndiName::read);
    }

    /**
     * Deletes a JNDI name, and leaves what it stands for.
     *
     * @param name the name
     * @throws JMSException if it is refused or fails
     */
    public void deleteJndiName(String name) throws JMSException {
        link.run(Command.about("entry_delete", name).with("kind", JNDI_NAME));
    }

    /** The two kinds share their names in JNDI, where one would hide the other. */
    private void put(String kind, String name, Map<String, String> attributes, String otherKind)
            throws JMSException {
        if (find(otherKind, name, entry -> entry).isPresent()) {
            throw new RefusedException(OBJECT_ALREADY_EXISTS, name,
                    "a " + otherKind + " has that name", "Delete it, or choose another name.");
        }
        link.run(new Command("entry_put")
                .with("entry", Map.of("kind", kind, "name", name, "attributes", attributes)));
    }

    private <T> List<T> list(String kind, Function<Json, T> reader) throws JMSException {
        return link.list(new Command("entry_list").with("kind", kind), "entries", reader);
    }

    private <T> Optional<T> find(String kind, String name, Function<Json, T> reader)
            throws JMSException {
        Command command = Command.about("entry_show", name).with("kind", kind);
        try {
            return Optional.of(link.ask(command, "entry", reader));
        } catch (RefusedException refused) {
            if (refused.reasonCode() == UNKNOWN_OBJECT_NAME) {
                return Optional.empty();
            }
            throw refused;
        }
    }
}
