package baton.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import baton.jms.admin.BatonAdmin;
import baton.jms.admin.FactoryInfo;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.naming.spi.NamingManager;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.meta.JmsConnectionId;
import org.apache.qpid.jms.meta.JmsConnectionInfo;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TlsTest extends Fixture {
    private static final Queue ORDERS = new JmsQueue("ORDERS");

    @TempDir
    Path directory;
    private Path tls;

    @BeforeEach
    void makeCertificates() throws Exception {
        tls = directory.resolve("tls");
        cert(tls, "init", "--client", "app,other");
    }

    private static void cert(Path home, String... words) throws Exception {
        ProcessBuilder command = Broker.command("cert", "--json");
        command.command().addAll(List.of(words));
        command.command().addAll(List.of("--dir", home.toString()));
        Broker.run(command);
    }

    /** A broker outside development mode, where both users may use ORDERS. */
    private Broker secured() throws Exception {
        Broker secured = closing(new Broker(directory, false, "--tls", tls.toString()));
        secured.run("queue", "create", "ORDERS");
        for (String user : List.of("app", "other")) {
            secured.run("user", "create", user, "subject=CN=" + user, "password=" + user + "-word");
            secured.run("grant", "connect", "--user", user);
            secured.run("grant", "send,receive", "--queue", "ORDERS", "--user", user);
        }
        return secured;
    }

    private BatonXAConnectionFactory as(String client, Broker target) {
        BatonXAConnectionFactory made = new BatonXAConnectionFactory(
                target.url() + "?ca=" + tls.resolve("ca.pem") + "&cert=" + file(client + ".p12"));
        made.setIdleTimeoutMillis((int) PATIENCE_MILLIS);
        return made;
    }

    private String file(String name) {
        return tls.resolve(name).toString();
    }

    private static String senderOn(Connection connection) throws JMSException {
        connection.start();
        try (Session session = connection.createSession()) {
            session.createProducer(ORDERS).send(session.createTextMessage("x".repeat(1 << 20)));
            Message message = next(session.createConsumer(ORDERS));
            assertEquals(1 << 20, text(message).length());
            return message.getStringProperty("JMSXUserID");
        }
    }

    private static void assertRefused(BatonConnectionFactory maker, int code, String words) {
        String message = refused(JMSException.class, code, maker::createConnection).getMessage();
        assertTrue(message.contains(words), message);
        assertFalse(message.contains("secret"), message);
    }

    @Test
    void aCertificateIsTheLoginUnlessThereIsAPassword() throws Exception {
        Broker secured = secured();
        BatonConnectionFactory made = as("app", secured);
        made.setTrustStore(file("truststore.p12"));
        made.setRevocationList(file("crl.pem"));
        BatonConnectionFactory copy = (BatonConnectionFactory)
                NamingManager.getObjectInstance(made.getReference(), null, null, null);
        senderOn(closing(copy.createConnection()));
        assertEquals("other", senderOn(closing(copy.createConnection("other", "other-word"))));
        List<String> users = secured.run("connection", "list").findValuesAsText("user");
        assertTrue(users.containsAll(List.of("app", "other")), users::toString);
        refused(JMSSecurityException.class, 2035, () -> copy.createConnection("other", "wrong"));
    }

    @Test
    void aLookupAndATableWithACipherUseTls() throws Exception {
        Broker secured = secured();
        BatonConnectionFactory owner = as("app", secured);
        owner.setUser("admin");
        owner.setPassword(secured.secret());
        closing(BatonAdmin.connect(owner)).names().putFactory(new FactoryInfo(
                "cf", FactoryInfo.Type.GENERIC, "ssl://" + secured.port(), null, Map.of()));
        Path table = Files.writeString(directory.resolve("ccdt.json"), """
                {"channel": [{"name": "APP", "transmissionSecurity": {"cipherSpecification": "ANY"},
                  "clientConnection": {"connection": [{"host": "127.0.0.1", "port": %d}]}}]}"""
                .formatted(secured.port()));
        Object found = new BatonInitialContextFactory().getInitialContext(new Hashtable<>(Map.of(
                "property.provider.ccdtUrl", table.toString(),
                "property.provider.trustStore", file("ca.pem"),
                "property.provider.keyStore", file("other.p12")))).lookup("cf");
        senderOn(closing(((BatonConnectionFactory) found).createConnection()));
        assertTrue(secured.run("connection", "list").findValuesAsText("user").contains("other"));
    }

    @Test
    void theChannelIsKeptOverAReconnection() throws Exception {
        Broker secured = secured();
        secured.run("channel", "create", "APP.SVRCONN");
        BatonConnectionFactory made = as("app", secured);
        made.setChannel("APP.SVRCONN");
        Connection connection = closing(made.createConnection());
        senderOn(connection);
        secured.crashAndRestart();
        senderOn(connection);
        List<String> channels = secured.run("connection", "list").findValuesAsText("channel");
        assertTrue(channels.contains("APP.SVRCONN"), channels::toString);
    }

    @Test
    void eachRefusalNamesItsCause() throws Exception {
        Broker secured = secured();
        Path foreign = directory.resolve("foreign");
        cert(foreign, "init");
        BatonConnectionFactory made = as("app", secured);
        made.setTrustStore(foreign.resolve("ca.pem").toString());
        assertRefused(made, 2393, "the server's certificate is not trusted");

        made = as("../foreign/app", secured);
        assertRefused(made, 2393, "our certificate: its issuer is not trusted");
        made.setKeyStorePassword("secret");
        assertRefused(made, 2381, "password");
        made.setKeyStore(file("app.pem"));
        assertRefused(made, 2381, "not PKCS#12");
        assertRefused(as("absent", secured), 2381, "absent.p12 is missing");

        made = as("app", secured);
        made.setUrl(broker.url());
        assertRefused(made, 2046, "Use amqps://");
        made.setUrl(broker.url().replace("amqp", "amqps"));
        assertRefused(made, 2538, "if this port has no TLS");

        cert(tls, "revoke", "server");
        made = as("app", secured);
        made.setRevocationList(file("crl.pem"));
        assertRefused(made, 2393, "the server's certificate is revoked");
    }

    @Test
    void anExpiredCertificateIsNamed() throws Exception {
        for (String words : List.of("req -new -key server.key -subj /CN=server -out request",
                "x509 -req -in request -CA ca.pem -CAkey ca.key -days 0 -out server.pem")) {
            ProcessBuilder openssl = new ProcessBuilder(("openssl " + words).split(" "));
            assertEquals(0, openssl.directory(tls.toFile()).start().waitFor());
        }
        Broker expired = closing(new Broker(directory, true, "--tls", tls.toString()));
        assertRefused(as("app", expired), 2393, "the server's certificate has expired");
    }

    @Test
    void theHostNameIsVerified() throws Exception {
        Process serve = Broker.command("serve", "--dev", "--tls", tls.toString(), "--data",
                directory.resolve("data").toString(), "--listen", "127.0.0.2:0", "--http",
                "127.0.0.1:0").redirectError(directory.resolve("log").toFile()).start();
        closing(() -> serve.destroyForcibly().waitFor());
        factory.setUrl(serve.inputReader().readLine().replaceFirst(".* ", ""));
        factory.setTrustStore(file("ca.pem"));
        assertRefused(factory, 2393, "is not for this host");
    }

    @Test
    void aRevocationEndsTheConnectionForGood() throws Exception {
        Broker secured = secured();
        Connection connection = closing(as("app", secured).createConnection());
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        connection.setExceptionListener(failures::add);
        senderOn(connection);
        cert(tls, "revoke", "app");
        String message = next(failures).getMessage();
        assertTrue(message.contains("revoked"), message);
        assertRefused(as("app", secured), 2393, "our certificate: it is revoked");
    }

    @Test
    void aRenewedCertificateIsTakenAtTheNextReconnection() throws Exception {
        Broker secured = secured();
        Connection connection = closing(as("app", secured).createConnection());
        senderOn(connection);
        secured.kill();
        cert(tls, "issue", "app", "--out", directory.toString());
        cert(tls, "revoke", tls.resolve("app.pem").toString());
        Files.write(tls.resolve("app.p12"), Files.readAllBytes(directory.resolve("app.p12")));
        secured.start();
        senderOn(connection);
    }

    @Test
    void onlyConnectionsOfOneUserShareTheirBranches() throws Exception {
        Broker secured = secured();
        XASession session = closing(as("app", secured).createXAConnection()).createXASession();
        XAResource resource = session.getXAResource();
        Xid xid = new BranchId("1:01:02");
        resource.start(xid, XAResource.TMNOFLAGS);
        session.createProducer(ORDERS).send(session.createMessage());
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);

        for (XAConnection stranger : List.of(as("other", secured).createXAConnection(),
                as("app", secured).createXAConnection("other", "other-word"))) {
            XAResource theirs = closing(stranger).createXASession().getXAResource();
            assertFalse(theirs.isSameRM(resource));
            assertEquals(0, theirs.recover(XAResource.TMSTARTRSCAN).length);
        }
        XAResource same =
                closing(as("app", secured).createXAConnection()).createXASession().getXAResource();
        assertTrue(same.isSameRM(resource));
        same.commit(xid, false);
        assertEquals(1, secured.depth("ORDERS"));
    }

    @Test
    void aRedirectAndAFailoverKeepTls() throws Exception {
        Group group = closing(new Group(directory, "--tls", tls.toString()));
        Broker active = group.awaitWhole();
        Connection connection = closing(as("app", group.without(active).get(0)).createConnection());
        senderOn(connection);
        active.kill();
        senderOn(connection);
    }

    @Test
    void aPasswordGoesToAnotherHostOnlyOverTlsOrWhenAllowed() {
        JmsConnectionInfo info = new JmsConnectionInfo(new JmsConnectionId("id"));
        info.setUsername("app");
        info.setPassword("secret");
        Security careful = new Security(null, null, null, null, null, null, false);
        Security careless = new Security(null, null, null, null, null, null, true);
        URI remote = URI.create("amqp://192.0.2.1:5672");
        assertArrayEquals(new String[][] {{"SCRAM-SHA-256"}},
                careful.mechanisms(remote, info).toArray());
        assertEquals("PLAIN", careless.mechanisms(remote, info).get(0)[0]);
        assertEquals("PLAIN", careful.mechanisms(URI.create("amqps://192.0.2.1"), info).get(0)[0]);
    }
}
