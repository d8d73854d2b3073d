package baton.jms;

import baton.jms.internal.Json;
import baton.jms.internal.Printable;
import java.net.URI;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;

/** A client channel definition table in JSON. */
final class ChannelTable {
    private ChannelTable() {
    }

    /** The channels for a queue manager or a group, as one. The name may be null. */
    static ClientChannel choose(ConfigurationFile file, String queueManager, Random random)
            throws Refusal {
        try {
            Json table = Json.parse(file.text()).get("channel");
            List<Json> all = table.items().stream().filter(it -> it.get("type")
                    .textOr("clientConnection").equalsIgnoreCase("clientConnection")).toList();
            if (all.isEmpty()) {
                throw table.wrong("must list at least one of type clientConnection");
            }
            return join(named(all, queueManager, file), random);
        } catch (Json.Malformed unfit) {
            throw ConfigurationFile.fault(file.at(unfit.line()), unfit.getMessage());
        }
    }

    private static List<Json> named(List<Json> all, String queueManager, ConfigurationFile file)
            throws Refusal {
        String wanted = queueManager == null ? "" : queueManager.replaceFirst("^\\*", "");
        List<String> names = all.stream().map(ChannelTable::managerOf).distinct().toList();
        if (wanted.isEmpty() && names.size() == 1) {
            return all;
        } else if (names.contains(wanted)) {
            return all.stream().filter(it -> managerOf(it).equals(wanted)).toList();
        }
        String cause = wanted.isEmpty()
                ? "it has several queue managers, so set queueManager to one of "
                : "no channel has the queueManager " + wanted + "; they have ";
        throw Reason.Q_MGR_NAME_ERROR.because(Printable.of(file.path() + ": " + cause
                + names.stream().map(name -> name.isEmpty() ? "none" : name).toList()));
    }

    private static String managerOf(Json channel) {
        return channel.get("clientConnection").get("queueManager").textOr("").strip();
    }

    /** Those without a weight come first. A heavier one is the likelier to come before others. */
    private static ClientChannel join(List<Json> entries, Random random) {
        record Drawn(ClientChannel channel, double place) {
        }

        ClientChannel first = read(entries.get(0));
        List<Drawn> drawn = new ArrayList<>();
        for (Json entry : entries) {
            ClientChannel channel = read(entry);
            if (channel.isTls() != first.isTls()) {
                throw entry.get("name").wrong(channel.name() + " and the first channel for its"
                        + " queue manager must both have a cipherSpecification, or neither");
            } else if (!channel.name().equals(first.name())) {
                throw entry.get("name").wrong(channel.name() + " differs from " + first.name()
                        + ", but the channels for one queue manager must have one name");
            }
            Json weight = entry.get("connectionManagement").get("clientWeight");
            long share = weight.isNull() ? 0 : weight.number();
            drawn.add(new Drawn(channel, share == 0 ? -1 : random.nextExponential() / share));
        }
        List<URI> addresses = drawn.stream().sorted(Comparator.comparingDouble(Drawn::place))
                .flatMap(it -> it.channel().addresses().stream()).distinct().toList();
        if (addresses.size() > ClientChannel.MOST_ADDRESSES) {
            throw entries.get(0).get("name").wrong(first.name() + " has more than "
                    + ClientChannel.MOST_ADDRESSES + " addresses");
        }
        return new ClientChannel(first.name(), addresses);
    }

    private static ClientChannel read(Json entry) {
        Json security = entry.get("transmissionSecurity");
        if (!security.get("certificatePeerName").textOr("").isBlank()) {
            throw security.get("certificatePeerName").wrong("cannot be enforced. Remove it: the"
                    + " certificate must be for the host's name instead");
        }
        boolean isTls = !security.get("cipherSpecification").textOr("").isBlank();
        Json connections = entry.get("clientConnection").get("connection");
        if (connections.items().isEmpty()) {
            throw connections.wrong("must list at least one host");
        }
        List<URI> addresses = new ArrayList<>();
        Json current = entry;
        try {
            for (Json connection : connections.items()) {
                current = connection;
                addresses.add(ClientChannel.address(isTls, connection.get("host").text(),
                        connection.get("port").textOr(ClientChannel.DEFAULT_PORT)));
            }
            current = entry.get("name");
            return new ClientChannel(ClientChannel.checkedName(current.text()), addresses);
        } catch (IllegalArgumentException bad) {
            throw current.wrong("is wrong: " + bad.getMessage());
        }
    }
}
