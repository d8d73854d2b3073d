import java.util.Map;

/** Runs one named check against a broker: {@code Checks NAME URL}. A failure throws. */
public final class Checks {
    private static final Map<String, Check> BY_NAME = Map.ofEntries(
            Map.entry("commitAndRollback", TransactionChecks::commitAndRollback),
            Map.entry("rollbackWithPrefetch", TransactionChecks::rollbackWithPrefetch),
            Map.entry("refusedSendFailsCommit", TransactionChecks::refusedSendFailsCommit),
            Map.entry("boundedReceives", ConsumerChecks::boundedReceives),
            Map.entry("clientAcknowledge", ConsumerChecks::clientAcknowledge),
            Map.entry("browse", ConsumerChecks::browse),
            Map.entry("requestReply", ConsumerChecks::requestReply),
            Map.entry("bodyTypes", MessageChecks::bodyTypes),
            Map.entry("deadLetter", MessageChecks::deadLetter),
            Map.entry("expiredMessage", MessageChecks::expiredMessage),
            Map.entry("deliveryDelay", MessageChecks::deliveryDelay),
            Map.entry("wildcards", TopicChecks::wildcards),
            Map.entry("noLocal", TopicChecks::noLocal),
            Map.entry("transactedPublish", TopicChecks::transactedPublish),
            Map.entry("largePublication", TopicChecks::largePublication),
            Map.entry("temporaryTopic", TopicChecks::temporaryTopic),
            Map.entry("sharedSubscriptions", SubscriptionChecks::sharedSubscriptions),
            Map.entry("leaveDurables", SubscriptionChecks::leaveDurables),
            Map.entry("resumeDurables", SubscriptionChecks::resumeDurables),
            Map.entry("unsubscribe", SubscriptionChecks::unsubscribe),
            Map.entry("replaceDurable", SubscriptionChecks::replaceDurable),
            Map.entry("replaceSharedDurable", SubscriptionChecks::replaceSharedDurable),
            Map.entry("selectors", SelectorChecks::selectors),
            Map.entry("selectByHeaders", SelectorChecks::selectByHeaders),
            Map.entry("badSelector", SelectorChecks::badSelector),
            Map.entry("sendOverTls", TlsChecks::sendOverTls),
            Map.entry("duplicateClientId", RefusalChecks::duplicateClientId),
            Map.entry("createdTopics", RefusalChecks::createdTopics),
            Map.entry("refusals", RefusalChecks::refusals));

    private Checks() {
    }

    private interface Check {
        void run(String url) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        BY_NAME.get(args[0]).run(args[1]);
        System.out.println(args[0] + " passed");
    }
}
