import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Connects for each line of URL, user and password, and stays connected until the next line. */
public final class Logins {
    private Logins() {
    }

    public static void main(String[] args) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(logIn(line.split("\t", -1), input));
        }
    }

    private static String logIn(String[] fields, BufferedReader input) throws IOException {
        var factory = new JmsConnectionFactory(orNull(fields[1]), orNull(fields[2]), fields[0]);
        try (Connection connection = factory.createConnection()) {
            connection.start();
            System.out.println("open");
            input.readLine();
            return "closed";
        } catch (JMSException failure) {
            return failure.toString().replace('\n', ' ');
        }
    }

    private static String orNull(String field) {
        return field.isEmpty() ? null : field;
    }
}
