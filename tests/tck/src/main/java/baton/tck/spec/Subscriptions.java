package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Section 8.3. */
final class Subscriptions extends Chapter {
    /** 8.3.1. */
    @Test
    void noLocalLeavesOutTheSameConnectionsMessages() {
        JMSConsumer consumer = context.createConsumer(topic, null, true);
        send(topic, "mine");
        open(JMSContext.AUTO_ACKNOWLEDGE).createProducer().send(topic, "theirs");
        assertEquals(List.of("theirs"), available(consumer));
    }

    /** 8.3.2. */
    @Test
    void aSharedSubscriptionDividesItsMessagesAndEndsWithItsLastConsumer() {
        JMSConsumer first = context.createSharedConsumer(topic, "team");
        JMSConsumer second = open(JMSContext.AUTO_ACKNOWLEDGE).createSharedConsumer(topic, "team");
        send(topic, "a", "b", "c", "d");
        assertEquals("a", textOf(next(first)));
        assertEquals("b", textOf(next(second)));
        first.close();
        assertEquals("c", textOf(next(second)));
        second.close();
        assertEquals(List.of(), available(context.createSharedConsumer(topic, "team")));
    }

    /** 8.3.2 and 8.3.4. */
    @Test
    void aSharedSubscriptionInUseCannotBeChanged() {
        context.createSharedConsumer(topic, "busy");
        JMSContext other = open(JMSContext.AUTO_ACKNOWLEDGE);
        assertThrows(JMSRuntimeException.class,
                () -> other.createSharedConsumer(otherTopic, "busy"));
        assertThrows(JMSRuntimeException.class,
                () -> other.createSharedConsumer(topic, "busy", "urgent"));
    }

    /** 8.3.3. */
    @Test
    void aDurableSubscriptionKeepsMessagesUntilItIsDeleted() {
        try (JMSContext earlier = openAs("keeper")) {
            earlier.createDurableConsumer(topic, "news");
        }
        send(topic, "while away");
        JMSContext later = openAs("keeper");
        try (JMSConsumer consumer = later.createDurableConsumer(topic, "news")) {
            assertEquals(List.of("while away"), available(consumer));
            assertThrows(JMSRuntimeException.class, () -> later.unsubscribe("news"));
            assertThrows(JMSRuntimeException.class,
                    () -> later.createDurableConsumer(topic, "news"));
        }
        send(topic, "discarded");
        later.unsubscribe("news");
        try (JMSConsumer consumer = later.createDurableConsumer(topic, "news")) {
            assertEquals(List.of(), available(consumer));
        }
        later.unsubscribe("news");
    }

    /** 8.3.3. */
    @Test
    void changingADurableSubscriptionReplacesIt() {
        JMSContext named = openAs("changer");
        named.createDurableConsumer(topic, "news").close();
        send(topic, "for the old one");
        try (JMSConsumer consumer = named.createDurableConsumer(otherTopic, "news")) {
            send(topic, "old topic");
            send(otherTopic, "new topic");
            assertEquals(List.of("new topic"), available(consumer));
        }
        named.unsubscribe("news");
    }

    /** 8.3.3. */
    @Test
    void durableNoLocalGoesByClientId() {
        try (JMSContext earlier = openAs("author")) {
            earlier.createDurableConsumer(topic, "others", null, true);
        }
        JMSContext later = openAs("author");
        later.createProducer().send(topic, "mine");
        send(topic, "theirs");
        try (JMSConsumer consumer = later.createDurableConsumer(topic, "others", null, true)) {
            assertEquals(List.of("theirs"), available(consumer));
        }
        later.unsubscribe("others");
    }

    /** 8.3.4. */
    @Test
    void aSharedDurableSubscriptionOutlastsItsConsumers() {
        context.createSharedDurableConsumer(topic, "team").close();
        send(topic, "a", "b");
        JMSContext other = open(JMSContext.AUTO_ACKNOWLEDGE);
        try (JMSConsumer first = context.createSharedDurableConsumer(topic, "team");
                JMSConsumer second = other.createSharedDurableConsumer(topic, "team")) {
            assertEquals("a", textOf(next(first)));
            assertEquals(List.of("b"), available(second));
        }
        context.unsubscribe("team");
    }

    /** 8.3.2. */
    @Test
    void aNameUnderAnotherClientIdIsAnotherSubscription() {
        List<JMSConsumer> consumers = Stream.of(context, openAs("one"), openAs("two"))
                .map(each -> each.createSharedConsumer(topic, "same"))
                .toList();
        send(topic, "for each");
        consumers.forEach(consumer -> assertEquals(List.of("for each"), available(consumer)));
    }

    /** 8.3.3 and 8.3.4. */
    @Test
    void sharedAndUnsharedDurableSubscriptionsCannotHaveOneName() {
        JMSContext named = openAs("mixer");
        named.createDurableConsumer(topic, "either").close();
        assertThrows(JMSRuntimeException.class,
                () -> named.createSharedDurableConsumer(topic, "either"));
        named.unsubscribe("either");
    }
}
