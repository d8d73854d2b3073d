package baton.tck.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSConsumer;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Section 3.8, on a queue and on a topic. Every selector sees the same message. */
final class Selectors extends Chapter {
    @Test
    void literalsAndComparisons() {
        selects("colour = 'blue'", "note = 'it''s 50%'", "count = 7", "count = 7.0", "count < 1e1",
                "weight >= 2.5", "urgent", "urgent = TRUE", "count <> -7", "");
        passesOver("colour = 'Blue'", "COLOUR = 'blue'", "count > 7", "NOT urgent");
    }

    @Test
    void arithmeticAndLogicKeepTheirPrecedence() {
        selects("count + 1 * 2 = 9", "(count + 1) * 2 = 16", "count / 2 = 3", "-count < 0",
                "weight * 2 = 5", "urgent OR count = 1 AND count = 2", "not count = 1 and urgent");
        passesOver("(urgent OR count = 1) AND count = 2", "count - 2 - 1 = 6");
    }

    @Test
    void betweenInAndLike() {
        selects("count BETWEEN 7 AND 8", "count NOT BETWEEN 8 AND 9", "colour IN ('red', 'blue')",
                "colour NOT IN ('red')", "colour LIKE 'b_u%'", "colour NOT LIKE 'b_'",
                "note LIKE '%50!%' ESCAPE '!'");
        passesOver("count BETWEEN 8 AND 6", "colour IN ('blu')", "colour LIKE 'b.ue'",
                "colour LIKE 'blu!%' ESCAPE '!'");
    }

    @Test
    void aMissingPropertyIsUnknown() {
        selects("absent IS NULL", "colour IS NOT NULL", "absent = 1 OR urgent",
                "NOT (absent = 1 AND count = 1)");
        passesOver("absent = 1", "absent <> 1", "NOT (absent = 1)", "absent + 1 > 0",
                "absent NOT IN ('a')", "absent NOT LIKE 'a'", "absent = 1 AND urgent");
    }

    @Test
    void unlikeTypesCompareAsFalse() {
        selects("digits = '7'");
        passesOver("digits = 7", "digits > 1", "count = '7'", "count IN ('7')",
                "count NOT IN ('8')", "count LIKE '7'");
    }

    @Test
    void headersCanBeSelected() {
        selects("JMSType = 'car'", "JMSPriority = 6", "JMSDeliveryMode = 'PERSISTENT'",
                "JMSCorrelationID = 'order 17'", "JMSMessageID LIKE 'ID:%'", "JMSTimestamp > 0");
        passesOver("JMSDeliveryMode = 'NON_PERSISTENT'", "JMSType IS NULL");
    }

    @Test
    void aMistakeIsRefusedWhenTheConsumerIsCreated() {
        for (String mistake : List.of("count >", "colour = 'blue", "count IN (1)", "AND = 1")) {
            assertThrows(InvalidSelectorRuntimeException.class,
                    () -> context.createConsumer(queue, mistake), mistake);
        }
    }

    private void selects(String... selectors) {
        for (String selector : selectors) {
            assertEquals(List.of("sample"), selectedBy(selector, queue), selector);
            assertEquals(List.of("sample"), selectedBy(selector, topic), selector);
        }
    }

    private void passesOver(String... selectors) {
        for (String selector : selectors) {
            assertEquals(List.of(), selectedBy(selector, topic), selector);
            assertEquals(List.of(), selectedBy(selector, queue), selector);
            try (JMSConsumer anything = context.createConsumer(queue)) {
                assertEquals(List.of("sample"), available(anything), selector);
            }
        }
    }

    private List<String> selectedBy(String selector, Destination destination) {
        try (JMSConsumer consumer = context.createConsumer(destination, selector)) {
            context.createProducer()
                    .setJMSType("car").setJMSCorrelationID("order 17").setPriority(6)
                    .setProperty("colour", "blue").setProperty("note", "it's 50%")
                    .setProperty("count", 7).setProperty("digits", "7")
                    .setProperty("weight", 2.5).setProperty("urgent", true)
                    .send(destination, "sample");
            return available(consumer);
        }
    }
}
