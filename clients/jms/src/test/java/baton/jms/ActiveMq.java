package baton.jms;

import jakarta.jms.ConnectionFactory;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.ProducerBrokerExchange;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.Message;
import org.apache.activemq.command.TransactionId;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** ActiveMQ Classic on loopback, with a store on disk, and hooks on what the bridge's user does. */
final class ActiveMq {
    static final String USER = "bridge";
    static final String PASSWORD = "open sesame";
    /** The bridge's user may not send a message with this property. */
    static final String FORBIDDEN = "forbidden";

    /** Runs once, in place of the bridge's next commit. */
    final AtomicReference<Runnable> insteadOfCommit = new AtomicReference<>();
    /** Runs once, after the bridge's next commit and before its answer. */
    final AtomicReference<Runnable> afterCommit = new AtomicReference<>();
    private final Path directory;
    private BrokerService service;
    private int port;

    ActiveMq(Path directory) throws Exception {
        this.directory = directory;
        start();
    }

    /** Starts on a free port the first time, and on that same port afterwards. */
    void start() throws Exception {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(directory.resolve("kahadb").toFile());
        store.setJournalMaxFileLength(1 << 20);
        store.setJournalDiskSyncStrategy("never");
        service = new BrokerService();
        service.setDataDirectoryFile(directory.toFile());
        service.setPersistenceAdapter(store);
        service.setUseJmx(false);
        service.setUseShutdownHook(false);
        service.setAdvisorySupport(false);
        service.setPlugins(new BrokerPlugin[] {new Hooks()});
        TransportConnector connector = service.addConnector(url() + "?reuseAddress=true");
        service.start();
        port = connector.getServer().getSocketAddress().getPort();
    }

    void stop() throws Exception {
        service.stop();
        service.waitUntilStopped();
    }

    String url() {
        return "tcp://127.0.0.1:" + port;
    }

    ConnectionFactory factory() {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(url());
        factory.setTrustAllPackages(true);
        factory.setWatchTopicAdvisories(false);
        return factory;
    }

    long depth(String queue) throws Exception {
        return service.getDestination(new ActiveMQQueue(queue))
                .getDestinationStatistics().getMessages().getCount();
    }

    private final class Hooks extends BrokerPluginSupport {
        @Override
        public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
            if (info.getUserName() != null && !PASSWORD.equals(info.getPassword())) {
                throw new SecurityException("wrong password");
            }
            super.addConnection(context, info);
        }

        @Override
        public void send(ProducerBrokerExchange exchange, Message message) throws Exception {
            if (USER.equals(exchange.getConnectionContext().getUserName())
                    && message.getProperty(FORBIDDEN) != null) {
                throw new SecurityException("that message is forbidden");
            }
            super.send(exchange, message);
        }

        @Override
        public void commitTransaction(ConnectionContext context, TransactionId id, boolean onePhase)
                throws Exception {
            boolean isBridge = USER.equals(context.getUserName());
            if (isBridge && runOnce(insteadOfCommit)) {
                rollbackTransaction(context, id);
                throw new IllegalStateException("the commit never came");
            }
            super.commitTransaction(context, id, onePhase);
            if (isBridge) {
                runOnce(afterCommit);
            }
        }

        private boolean runOnce(AtomicReference<Runnable> hook) {
            Runnable action = hook.getAndSet(null);
            if (action != null) {
                action.run();
            }
            return action != null;
        }
    }
}
