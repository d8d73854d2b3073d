package baton.jms.bridge;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Everything that the settings file says, checked as far as it can be without connecting. */
record Plan(Side baton, Side provider, ObjectGate objects, List<Route> routes) {
    private static final String NAME = "[\\w-]{1,64}";
    private static final String NAME_RULE = "1 to 64 letters, digits, _ and -";

    static Plan read(Path path) throws BadSetting {
        SettingsFile file = new SettingsFile(path);
        String name = file.required("name", "a name that no other bridge has");
        if (!name.matches(NAME)) {
            throw new BadSetting("name", "must be " + NAME_RULE);
        }
        Plan plan = new Plan(new BatonSide(file), new ProviderSide(file), new ObjectGate(file),
                readRoutes(file, name));
        file.checkAllTaken();
        if (plan.routes.isEmpty()) {
            throw new BadSetting(path.toString(),
                    "has no lane. Set import.NAME.from or export.NAME.from.");
        }
        return plan;
    }

    private static List<Route> readRoutes(SettingsFile file, String bridge) throws BadSetting {
        Set<String> lanes = new LinkedHashSet<>();
        for (String key : file.keysLeft()) {
            if (key.matches("(import|export)\\." + NAME + "\\.[^.]+")) {
                lanes.add(key.substring(0, key.lastIndexOf('.')));
            } else if (key.matches("(import|export)\\..*")) {
                throw new BadSetting(key, "a lane's setting is import.NAME.SETTING or"
                        + " export.NAME.SETTING, with a NAME of " + NAME_RULE);
            }
        }
        List<Route> routes = new ArrayList<>();
        for (String lane : lanes) {
            Route route = Route.read(file, bridge, lane);
            for (Route other : routes) {
                if (other.isImport() == route.isImport()
                        && other.clientId().equals(route.clientId())) {
                    throw new BadSetting(lane + ".client_id", "is also that of " + other.key()
                            + ", but each lane has a connection of its own");
                }
            }
            routes.add(route);
        }
        return routes;
    }

    Side sourceOf(Route route) {
        return route.isImport() ? provider : baton;
    }

    Side targetOf(Route route) {
        return route.isImport() ? baton : provider;
    }

    /** Whether other lanes lead from this one's target back to its source. */
    boolean isOnCycle(Route route) {
        List<Route> reached = new ArrayList<>(List.of(route));
        for (int next = 0; next < reached.size(); next++) {
            Route lane = reached.get(next);
            if (lane.feeds(route)) {
                return true;
            }
            routes.stream().filter(lane::feeds).filter(fed -> !reached.contains(fed))
                    .forEach(reached::add);
        }
        return false;
    }

    /** Where to reply on the far side of a lane, so that the reply reaches {@code wanted}. */
    Place replyPlace(Route route, Place wanted) {
        return routes.stream()
                .filter(back -> back.isImport() != route.isImport() && back.to().equals(wanted))
                .map(Route::from).filter(from -> !from.isPattern()).findFirst().orElse(wanted);
    }
}
