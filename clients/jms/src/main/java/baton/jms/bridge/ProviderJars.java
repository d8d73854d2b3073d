package baton.jms.bridge;

import jakarta.jms.Message;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarFile;
import java.util.stream.Stream;

/**
 * Loads the user's jars. They share only the JMS interfaces and the log with the bridge, so they
 * may bring their own Netty, or even their own Qpid JMS.
 */
final class ProviderJars extends URLClassLoader {
    static final String KEY = "provider.jars";
    private static final List<String> SHARED =
            List.of(Message.class.getPackageName() + ".", "org.slf4j.");

    static {
        registerAsParallelCapable();
    }

    ProviderJars(SettingsFile file) throws BadSetting {
        super("provider", locate(file), getPlatformClassLoader());
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (SHARED.stream().noneMatch(name::startsWith)) {
            return super.findClass(name);
        }
        try {
            return ProviderJars.class.getClassLoader().loadClass(name);
        } catch (ClassNotFoundException notOurs) {
            return super.findClass(name);
        }
    }

    private static URL[] locate(SettingsFile file) throws BadSetting {
        List<URL> urls = new ArrayList<>();
        String names = file.required(KEY, "the provider's jars or their directory, with commas");
        for (String name : names.split("\\s*,\\s*")) {
            Path path = file.path(KEY, name);
            try {
                for (Path jar : Files.isDirectory(path) ? jarsIn(path) : List.of(path)) {
                    path = jar;
                    // A class loader passes over a damaged jar in silence.
                    new JarFile(jar.toFile()).close();
                    urls.add(jar.toUri().toURL());
                }
            } catch (IOException failure) {
                throw new BadSetting(KEY, path + ": " + SettingsFile.whyUnreadable(failure));
            }
        }
        return urls.toArray(URL[]::new);
    }

    private static List<Path> jarsIn(Path directory) throws IOException, BadSetting {
        try (Stream<Path> files = Files.list(directory)) {
            List<Path> jars =
                    files.filter(file -> file.toString().endsWith(".jar")).sorted().toList();
            if (jars.isEmpty()) {
                throw new BadSetting(KEY, directory + ": has no jar in it");
            }
            return jars;
        }
    }
}
