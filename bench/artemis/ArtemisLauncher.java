import java.io.File;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.utils.VersionLoader;

/**
 * Runs Artemis on loopback, with the journal and acceptor settings of {@code artemis create}.
 *
 * <p>Arguments: the data directory, the port, ASYNCIO or NIO, and the disk's sync time in ns.
 */
public final class ArtemisLauncher {
  private static final String ACCEPTOR_OPTIONS =
      "protocols=AMQP;useEpoll=true;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;"
          + "amqpCredits=1000;amqpLowCredits=300;amqpMinLargeMessageSize=102400";

  private ArtemisLauncher() {
  }

  public static void main(String[] arguments) throws Exception {
    File directory = new File(arguments[0]).getAbsoluteFile();
    JournalType journal =
        AIOSequentialFileFactory.isSupported()
            ? JournalType.valueOf(arguments[2])
            : JournalType.NIO;
    int syncNanos = Integer.parseInt(arguments[3]);

    Configuration configuration = new ConfigurationImpl();
    configuration.setBrokerInstance(directory);
    configuration
        .addAcceptorConfiguration(
            "amqp", "tcp://127.0.0.1:" + arguments[1] + "?" + ACCEPTOR_OPTIONS)
        .addAddressSetting("#", queuesOnFirstUse())
        .setSecurityEnabled(false)
        .setJMXManagementEnabled(false)
        // It would take being frozen between runs for a hang.
        .setCriticalAnalyzer(false)
        // How full the disk is has no bearing on the benchmark.
        .setMaxDiskUsage(-1)
        .setPersistenceEnabled(true)
        .setJournalType(journal)
        .setJournalDatasync(true)
        .setJournalSyncTransactional(true)
        .setJournalSyncNonTransactional(true)
        .setJournalMinFiles(2)
        .setJournalPoolFiles(10)
        .setJournalDeviceBlockSize(4096)
        .setJournalMaxIO_AIO(4096)
        .setJournalBufferTimeout_AIO(syncNanos)
        .setJournalBufferTimeout_NIO(syncNanos)
        .setPageSyncTimeout(syncNanos);

    System.out.printf(
        "Version: %s on Java %s; %s journal, buffer timeout %d ns%n",
        VersionLoader.getVersion().getFullVersion(),
        System.getProperty("java.version"),
        journal,
        syncNanos);
    ActiveMQServers.newActiveMQServer(configuration).start();
    Thread.currentThread().join();
  }

  private static AddressSettings queuesOnFirstUse() {
    return new AddressSettings()
        .setDefaultAddressRoutingType(RoutingType.ANYCAST)
        .setDefaultQueueRoutingType(RoutingType.ANYCAST)
        .setAutoCreateAddresses(true)
        .setAutoCreateQueues(true)
        .setAutoDeleteAddresses(false)
        .setAutoDeleteQueues(false);
  }
}
