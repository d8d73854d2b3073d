package baton.jms;

import java.util.Hashtable;
import java.util.Map;
import java.util.function.Function;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.apache.qpid.jms.jndi.LazyCreateContext;
import org.apache.qpid.jms.jndi.ReadOnlyContext;

/**
 * The names in an environment, and behind them those on the queue manager. Qpid's contexts have raw
 * types in their signatures.
 */
@SuppressWarnings({"serial", "unchecked"})
final class NamingContext extends ReadOnlyContext {
    private static final Map<String, Function<String, Object>> DYNAMIC =
            Map.of("dynamicQueues", JmsQueue::new, "dynamicTopics", JmsTopic::new);

    NamingContext(Hashtable<?, ?> environment) throws NamingException {
        super(environment, bindingsOf(new NamingEnvironment(environment)));
    }

    private static Map<String, Object> bindingsOf(NamingEnvironment given) throws NamingException {
        // So that a mistake in it shows at once.
        given.provider();
        Map<String, Object> bindings = given.bindings();
        DYNAMIC.forEach((name, maker) -> bindings.put(name, new Destinations(maker)));
        return bindings;
    }

    @Override
    public Object lookup(String name) throws NamingException {
        String[] path = name.split("/", 2);
        if (name.isEmpty() || treeBindings.containsKey(name)) {
            return super.lookup(name);
        } else if (path.length == 2 && DYNAMIC.containsKey(path[0])) {
            return DYNAMIC.get(path[0]).apply(path[1]);
        }
        return Lookup.of(name, new NamingEnvironment(environment));
    }

    /** A context that has a destination for every name. */
    private static final class Destinations extends LazyCreateContext {
        private final Function<String, Object> maker;

        Destinations(Function<String, Object> maker) {
            this.maker = maker;
        }

        @Override
        protected Object createEntry(String name) {
            return maker.apply(name);
        }
    }
}
