package baton.jms;

import com.arjuna.ats.arjuna.common.CoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.arjuna.recovery.RecoveryModule;
import com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule;
import com.arjuna.ats.internal.arjuna.utils.UuidProcessId;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTANodeNameXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTATransactionLogXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.JTAEnvironmentBean;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.Message;
import jakarta.jms.XAJMSContext;
import jakarta.transaction.TransactionManager;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.PreparedStatement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import javax.sql.XAConnection;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.postgresql.xa.PGXADataSource;

/**
 * The application that {@link NarayanaTest} runs and kills. Each transaction gets a message from IN
 * and inserts its text. It takes a command on each line of its input, and says where it pauses.
 */
final class NarayanaApplication {
    /** Before and after each end, prepare and commit of two resources, enlisted in either order. */
    static final int PAUSES = 2 * 2 * 3 * 2;
    private static final BufferedReader COMMANDS =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    private final BatonXAConnectionFactory broker;
    private final PGXADataSource database = new PGXADataSource();
    private final RecoveryManager recovery;
    private final TransactionManager manager;

    private NarayanaApplication(String brokerUrl, String databaseUrl) {
        broker = new BatonXAConnectionFactory(brokerUrl);
        broker.setIdleTimeoutMillis((int) Fixture.PATIENCE_MILLIS);
        database.setUrl(databaseUrl);
        recovery = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
        manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
    }

    public static void main(String[] arguments) throws Exception {
        configure(arguments[0]);
        NarayanaApplication application = new NarayanaApplication(arguments[1], arguments[2]);
        while (true) {
            switch (nextCommand()) {
                case "pause everywhere" -> application.pauseEverywhere();
                case "recover" -> application.recover();
                case "finish" -> application.finish();
                default -> throw new IllegalArgumentException();
            }
            System.out.println("done");
        }
    }

    /** Narayana as it comes, except that it opens no port and waits for nothing. */
    private static void configure(String log) throws Exception {
        for (String name : List.of("default", "communicationStore", "stateStore")) {
            BeanPopulator.getNamedInstance(ObjectStoreEnvironmentBean.class, name)
                    .setObjectStoreDir(log);
        }
        BeanPopulator.getDefaultInstance(ObjectStoreEnvironmentBean.class).setObjectStoreDir(log);
        CoreEnvironmentBean core = arjPropertyManager.getCoreEnvironmentBean();
        core.setNodeIdentifier("test");
        core.setProcessImplementationClassName(UuidProcessId.class.getName());
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryModuleClassNames(List.of(
                AtomicActionRecoveryModule.class.getName(), XARecoveryModule.class.getName()));
        JTAEnvironmentBean jta = jtaPropertyManager.getJTAEnvironmentBean();
        jta.setXaRecoveryNodes(List.of("test"));
        jta.setXaResourceOrphanFilterClassNames(List.of(
                JTATransactionLogXAResourceOrphanFilter.class.getName(),
                JTANodeNameXAResourceOrphanFilter.class.getName()));
        jta.setOrphanSafetyInterval(0);
    }

    private static String nextCommand() {
        try {
            String command = COMMANDS.readLine();
            if (command != null) {
                return command;
            }
        } catch (IOException failure) {
            failure.printStackTrace();
        }
        // The test has gone.
        Runtime.getRuntime().halt(1);
        throw new AssertionError();
    }

    /** Brings one transaction to each step, and lets them all go on when told to. */
    private void pauseEverywhere() throws Exception {
        CountDownLatch resume = new CountDownLatch(1);
        List<Thread> threads = new ArrayList<>();
        for (int pause = 0; pause < PAUSES; pause++) {
            boolean isBrokerFirst = pause % 2 == 0;
            int toPass = pause / 2;
            threads.add(new Thread(() -> transactPausing(isBrokerFirst, toPass, resume)));
        }
        threads.forEach(Thread::start);
        nextCommand();
        resume.countDown();
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private void transactPausing(boolean isBrokerFirst, int toPass, CountDownLatch resume) {
        AtomicInteger passed = new AtomicInteger();
        try {
            transact(isBrokerFirst, step -> {
                if (passed.getAndIncrement() == toPass) {
                    System.out.println(step + (isBrokerFirst ? ", broker first" : ", broker last"));
                    await(resume);
                }
            });
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        if (passed.get() <= toPass) {
            System.out.println("ended after " + passed + " steps");
        }
    }

    private static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private void finish() throws Exception {
        boolean foundOne = true;
        while (foundOne) {
            foundOne = transact(true, step -> { });
        }
    }

    /** Says whether there was a message. */
    private boolean transact(boolean isBrokerFirst, Consumer<String> onStep) throws Exception {
        XAConnection sql = database.getXAConnection();
        try (XAJMSContext jms = broker.createXAContext();
                PreparedStatement insert =
                        sql.getConnection().prepareStatement("insert into received values (?)")) {
            XAResource queues = new Watched("broker", jms.getXAResource(), onStep);
            XAResource tables = new Watched("database", sql.getXAResource(), onStep);
            manager.begin();
            manager.getTransaction().enlistResource(isBrokerFirst ? queues : tables);
            manager.getTransaction().enlistResource(isBrokerFirst ? tables : queues);
            Message message = jms.createConsumer(jms.createQueue("IN")).receiveNoWait();
            if (message != null) {
                insert.setString(1, message.getBody(String.class));
                insert.executeUpdate();
                jms.createProducer().send(jms.createQueue("OUT"), message);
            }
            manager.commit();
            return message != null;
        } finally {
            sql.close();
        }
    }

    /** One round of recovery, which waits to be told to go on at each step. */
    private void recover() throws Exception {
        Consumer<String> pause = step -> {
            System.out.println(step);
            nextCommand();
        };
        XARecoveryModule module = XARecoveryModule.getRegisteredXARecoveryModule();
        XAConnection sql = database.getXAConnection();
        try (XAJMSContext jms = broker.createXAContext()) {
            XAResourceRecoveryHelper helper = new Resources(
                    new Watched("broker", jms.getXAResource(), pause),
                    new Watched("database", sql.getXAResource(), pause));
            module.addXAResourceRecoveryHelper(helper);
            recovery.getModules().forEach(RecoveryModule::periodicWorkFirstPass);
            recovery.getModules().forEach(RecoveryModule::periodicWorkSecondPass);
            module.removeXAResourceRecoveryHelper(helper);
        } finally {
            sql.close();
        }
    }

    private record Resources(XAResource queues, XAResource tables)
            implements XAResourceRecoveryHelper {
        @Override
        public boolean initialise(String parameter) {
            return true;
        }

        @Override
        public XAResource[] getXAResources() {
            return new XAResource[] {queues, tables};
        }
    }

    /** The same resource, which tells of each step before and after it. */
    private record Watched(String name, XAResource real, Consumer<String> onStep)
            implements XAResource {
        @Override
        public void end(Xid xid, int flags) throws XAException {
            onStep.accept("before " + name + " end");
            real.end(xid, flags);
            onStep.accept("after " + name + " end");
        }

        @Override
        public int prepare(Xid xid) throws XAException {
            onStep.accept("before " + name + " prepare");
            int vote = real.prepare(xid);
            onStep.accept("after " + name + " prepare");
            return vote;
        }

        @Override
        public void commit(Xid xid, boolean onePhase) throws XAException {
            onStep.accept("before " + name + " commit");
            real.commit(xid, onePhase);
            onStep.accept("after " + name + " commit");
        }

        @Override
        public void rollback(Xid xid) throws XAException {
            onStep.accept("before " + name + " rollback");
            real.rollback(xid);
            onStep.accept("after " + name + " rollback");
        }

        @Override
        public void start(Xid xid, int flags) throws XAException {
            real.start(xid, flags);
        }

        @Override
        public void forget(Xid xid) throws XAException {
            real.forget(xid);
        }

        @Override
        public Xid[] recover(int flags) throws XAException {
            return real.recover(flags);
        }

        @Override
        public int getTransactionTimeout() throws XAException {
            return real.getTransactionTimeout();
        }

        @Override
        public boolean setTransactionTimeout(int seconds) throws XAException {
            return real.setTransactionTimeout(seconds);
        }

        @Override
        public boolean isSameRM(XAResource other) throws XAException {
            return other instanceof Watched watched && real.isSameRM(watched.real);
        }
    }
}
