package baton.jms;

import static baton.jms.Fixture.refused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.admin.Access;
import baton.jms.admin.BatonAdmin;
import baton.jms.admin.Bridge;
import baton.jms.admin.ConnectionInfo;
import baton.jms.admin.Destinations;
import baton.jms.admin.Durable;
import baton.jms.admin.DurableInfo;
import baton.jms.admin.FactoryInfo;
import baton.jms.admin.Grant;
import baton.jms.admin.Grantee;
import baton.jms.admin.JndiName;
import baton.jms.admin.Names;
import baton.jms.admin.QueueInfo;
import baton.jms.admin.RefusedException;
import baton.jms.admin.Resource;
import baton.jms.admin.Right;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class AdminTest extends Administered {
    private final Destinations destinations = admin.destinations();

    private static BatonConnectionFactory owner() throws Exception {
        return factoryOf("admin", broker.secret());
    }

    @Test
    void aQueueFromCreationToDeletion() throws Exception {
        String description = "\"订单\" \\ }";
        destinations.createQueue("LIFE", Map.of("max_depth", "1", "description", description));
        assertEquals(description, broker.run("queue", "show", "LIFE").get("description").asText());
        Map<String, String> attributes =
                destinations.alterQueue("LIFE", Map.of("max_depth", "2")).attributes();
        assertEquals("2", attributes.get("max_depth"));
        assertEquals(description, attributes.get("description"));
        assertFalse(attributes.containsKey("depth"));
        try (JMSContext context = owner().createContext()) {
            context.createProducer().send(context.createQueue("LIFE"), "a")
                    .send(context.createQueue("LIFE"), "b");
        }
        assertEquals(List.of(2L),
                destinations.queues("LI*").stream().map(QueueInfo::depth).toList());
        refused(RefusedException.class, 2055, () -> destinations.deleteQueue("LIFE", false));
        assertEquals(2, destinations.purgeQueue("LIFE"));
        destinations.deleteQueue("LIFE", false);
        RefusedException gone =
                refused(RefusedException.class, 2085, () -> destinations.queue("LIFE"));
        assertEquals("LIFE", gone.object());
        assertTrue(gone.remedy().contains("create LIFE"), gone::remedy);
        assertEquals(2085, Baton.reasonCode(gone));
        assertFalse(refused(RefusedException.class, 2085, () -> destinations.queue("a\nb"))
                .getMessage().contains("\n"));
    }

    @Test
    void durablesAndBridgesTakeWhatIsPublished() throws Exception {
        assertTrue(destinations.createTopic("news", Map.of()).isStatic());
        assertEquals("9", destinations.alterTopic("news", Map.of("max_depth", "9")).attributes()
                .get("max_depth"));
        assertEquals(List.of(destinations.topic("news")), destinations.topics());
        destinations.createQueue("COPIES", Map.of());
        Durable durable = new Durable("late", "reader", "news", "n > 1", true, false);
        Bridge bridge = new Bridge(Resource.topic("news"), Resource.queue("COPIES"), "n = 1");
        destinations.createDurable(durable);
        destinations.createBridge(bridge);
        try (JMSContext context = owner().createContext()) {
            for (int n = 1; n <= 3; n++) {
                context.createProducer().setProperty("n", n).send(context.createTopic("news"), "");
            }
        }
        DurableInfo found = destinations.durables().get(0);
        assertEquals(List.of(durable, 2L), List.of(found.definition(), found.depth()));
        assertEquals(List.of(bridge), destinations.bridges());
        assertEquals(1, destinations.queue("COPIES").depth());
        assertEquals(2, destinations.purgeQueue(found.queue()));

        destinations.deleteBridge(bridge.source(), bridge.target());
        refused(RefusedException.class, 2042, () -> destinations.deleteTopic("news"));
        destinations.deleteDurable("late", "reader");
        destinations.deleteTopic("news");
        assertEquals(List.of(), destinations.topics());
    }

    @Test
    void usersGroupsAndGrantsDecideWhoMayDoWhat() throws Exception {
        Access access = admin.access();
        createUser("clerk");
        access.createGroup("clerks", Map.of());
        assertEquals(List.of("clerk"),
                access.alterGroup("clerks", Map.of("add", "clerk")).members());
        assertEquals(List.of("clerks"), access.user("clerk").groups());
        assertTrue(access.groups().contains(access.group("clerks")));
        Grantee clerks = Grantee.group("clerks");
        Resource desks = Resource.queue("DESK.>");
        Grant grant = new Grant(clerks, desks, Set.of(Right.CREATE, Right.VIEW));
        assertEquals(grant, access.grant(grant));
        assertTrue(access.grants().containsAll(List.of(grant,
                new Grant(Grantee.user("clerk"), Resource.MANAGER, Set.of(Right.CONNECT)))));
        try (BatonAdmin clerk = BatonAdmin.connect(factoryOf("clerk", PASSWORD))) {
            clerk.destinations().createQueue("DESK.1", Map.of());
            refused(RefusedException.class, 2035, clerk::status);
            assertEquals(Set.of(Right.VIEW),
                    access.revoke(new Grant(clerks, desks, Set.of(Right.CREATE))).rights());
            refused(RefusedException.class, 2035,
                    () -> clerk.destinations().createQueue("DESK.2", Map.of()));
            assertTrue(clerk.access().isAllowed("clerk", Right.VIEW, Resource.queue("DESK.1")));
            access.deleteGroup("clerks");
            assertFalse(access.isAllowed("clerk", Right.VIEW, Resource.queue("DESK.1")));
        }
        assertFalse(access.alterUser("clerk", Map.of("enabled", "false")).isEnabled());
        refused(JMSSecurityException.class, 2035,
                () -> BatonAdmin.connect(factoryOf("clerk", PASSWORD)));
        access.deleteUser("clerk");
        assertTrue(access.users().stream().noneMatch(user -> user.name().equals("clerk")));
    }

    @Test
    void factoriesAndNamesAreKeptWithoutSecrets() throws Exception {
        Names names = admin.names();
        FactoryInfo factory = new FactoryInfo("cf", FactoryInfo.Type.XAQUEUE, "amqp://7222,b.test",
                "id", Map.of("reconnect_attempt_count", "3"));
        JndiName name = new JndiName("jms/cf", JndiName.Kind.JNDINAME, "cf");
        names.putFactory(factory);
        names.putJndiName(name);
        refused(RefusedException.class, 2100,
                () -> names.putJndiName(new JndiName("cf", JndiName.Kind.QUEUE, "Q")));
        for (String url : List.of("tcp://u:p@b.test", "b.test", "ssl://b.test?ca=/x")) {
            refused(RefusedException.class, 2046, () -> names.putFactory(
                    new FactoryInfo("cf", factory.type(), url, null, Map.of())));
        }
        refused(RefusedException.class, 2046, () -> names.putFactory(
                new FactoryInfo("cf", factory.type(), null, null, Map.of("ssl_Password", "p"))));
        assertEquals(List.of(factory), names.factories());
        assertEquals(List.of(name), names.jndiNames());
        names.deleteFactory("cf");
        names.deleteJndiName("jms/cf");
        assertEquals(Optional.empty(), names.factory("cf"));
        assertEquals(Optional.empty(), names.jndiName("jms/cf"));
    }

    @Test
    void seesAndStopsAConnectionWhoseFactoryItShares() throws Exception {
        BatonConnectionFactory shared = owner();
        shared.setClientID("stopped");
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        BatonAdmin second = BatonAdmin.connect(shared);
        try (second; Connection connection = shared.createConnection()) {
            connection.setExceptionListener(failures::add);
            assertEquals("QM1", second.status().name());
            ConnectionInfo seen = second.connections().stream()
                    .filter(it -> it.clientId().equals("stopped")).findAny().orElseThrow();
            assertEquals("admin", seen.user());
            second.stopConnection(seen.id());
            assertEquals(2202, Baton.reasonCode(Fixture.next(failures)));
        }
        assertThrows(IllegalStateException.class, second::status);
    }

    @Test
    void onlyAQueryIsRepeatedWhenItsAnswerIsLost() throws Exception {
        BatonConnectionFactory through = owner();
        try (Proxy proxy = new Proxy(broker.port())) {
            through.setUrl(proxy.url());
            try (BatonAdmin distant = BatonAdmin.connect(through)) {
                proxy.cutAnswerTo("queue_create");
                JMSException lost = assertThrows(JMSException.class,
                        () -> distant.destinations().createQueue("ONCE", Map.of()));
                assertTrue(Set.of(2009, 2549).contains(Baton.reasonCode(lost)), lost::toString);
                assertEquals("ONCE", distant.destinations().queue("ONCE").name());
                proxy.cutAnswerTo("queue_show");
                assertEquals("ONCE", distant.destinations().queue("ONCE").name());
                assertFalse(proxy.isArmed());
            }
        }
    }
}
