import baton.jms.BatonConnectionFactory;
import jakarta.jms.JMSContext;

/** Commits one message, which names the JMS API that it went through. */
public final class Send {
    private Send() {
    }

    /** Takes a URL and a queue. */
    public static void main(String[] arguments) {
        var factory = new BatonConnectionFactory(arguments[0]);
        try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            String text = "sent through " + JMSContext.class.getPackageName();
            context.createProducer().send(context.createQueue(arguments[1]), text);
            context.commit();
        }
    }
}
