package baton.jms;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.Grant;
import baton.jms.admin.Grantee;
import baton.jms.admin.Resource;
import baton.jms.admin.Right;
import jakarta.jms.JMSException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** For each test class, a broker outside development mode, and its administrator. */
abstract class Administered {
    static final String PASSWORD = "a secret of 订单";
    static Broker broker;
    static BatonAdmin admin;

    @BeforeAll
    static void startBroker(@TempDir Path directory) throws Exception {
        broker = new Broker(directory, false);
        admin = BatonAdmin.connect(factoryOf("admin", broker.secret()));
    }

    @AfterAll
    static void stopBroker() {
        admin.close();
        broker.close();
    }

    static BatonConnectionFactory factoryOf(String user, String password) {
        BatonConnectionFactory factory = new BatonConnectionFactory(broker.url());
        factory.setUser(user);
        factory.setPassword(password);
        factory.setIdleTimeoutMillis((int) Fixture.PATIENCE_MILLIS);
        return factory;
    }

    /** One who may connect. */
    static void createUser(String name) throws JMSException {
        admin.access().createUser(name, Map.of("password", PASSWORD));
        grant(name, Resource.MANAGER, Right.CONNECT);
    }

    static void grant(String user, Resource on, Right... rights) throws JMSException {
        admin.access().grant(new Grant(Grantee.user(user), on, Set.of(rights)));
    }
}
