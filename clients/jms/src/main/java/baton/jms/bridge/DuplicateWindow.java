package baton.jms.bridge;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks the queue manager whether an import's target would recognise a repeated batch. */
final class DuplicateWindow {
    private static final Logger LOG = LoggerFactory.getLogger(DuplicateWindow.class);
    private static final long PATIENCE_MILLIS = 10_000;

    private DuplicateWindow() {
    }

    static void check(Connection connection, Route route) throws JMSException, BadSetting {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Place place = route.to();
        String shown;
        try {
            connection.start();
            shown = show(session, place);
            String target = field(shown, "target");
            if ("alias".equals(field(shown, "type")) && target != null) {
                place = new Place(target.startsWith("topic://"),
                        target.replaceFirst("^(topic|queue)://", ""));
                shown = show(session, place);
            }
        } catch (JMSException failure) {
            shown = Text.describe(failure);
        } finally {
            session.close();
        }
        String window = field(shown, "dedup_window");
        String most = field(shown, "dedup_max_ids");
        if (window == null || most == null || !most.matches("\\d{1,18}")) {
            String cause = field(shown, "cause");
            LOG.warn("{}: cannot check the dedup_window and dedup_max_ids of {}: {}",
                    route.key(), place, Text.printable(cause == null ? shown : cause));
        } else if ("0".equals(window)) {
            throw new BadSetting(route.key() + ".to", place + " has dedup_window=0, so a crash"
                    + " would repeat messages. Give it a window longer than any outage.");
        } else if (Long.parseLong(most) < route.batch()) {
            throw new BadSetting(route.key() + ".batch", "is " + route.batch() + ", but " + place
                    + " has dedup_max_ids=" + most + ", so a crash would repeat messages."
                    + " Lower the one or raise the other.");
        }
    }

    private static String show(Session session, Place place) throws JMSException {
        String name = place.name().chars().mapToObj(unit -> String.format("\\u%04x", unit))
                .collect(Collectors.joining());
        Message request = session.createTextMessage("{\"command\":\""
                + (place.isTopic() ? "topic" : "queue") + "_show\",\"name\":\"" + name + "\"}");
        TemporaryQueue replies = session.createTemporaryQueue();
        request.setJMSReplyTo(replies);
        session.createProducer(session.createQueue("$admin")).send(request);
        return session.createConsumer(replies).receive(PATIENCE_MILLIS) instanceof TextMessage reply
                ? reply.getText() : "no answer came";
    }

    /** A number or plain string. Quotes within JSON's strings are escaped, so none can match. */
    private static String field(String json, String name) {
        Matcher matcher =
                Pattern.compile("\"" + name + "\":(?:(\\d+)|\"([^\"\\\\]*)\")").matcher(json);
        if (!matcher.find()) {
            return null;
        }
        return matcher.group(1) != null ? matcher.group(1) : matcher.group(2);
    }
}
