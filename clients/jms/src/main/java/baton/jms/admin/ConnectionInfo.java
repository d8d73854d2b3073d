package baton.jms.admin;

import baton.jms.internal.Json;
import java.time.Duration;
import java.util.List;

/**
 * A client's connection.
 *
 * @param id its number
 * @param user whom it acts as
 * @param clientId its JMS client id, or else its AMQP container id
 * @param address where it comes from
 * @param channel the client channel that it entered by
 * @param product its client library
 * @param hasTls whether it is encrypted
 * @param age the time since it was made
 * @param consuming the queues that it has open for input
 * @param unitsOfWork how many of its units of work have done something
 */
public record ConnectionInfo(long id, String user, String clientId, String address, String channel,
        String product, boolean hasTls, Duration age, List<String> consuming, int unitsOfWork) {
    static ConnectionInfo read(Json json) {
        return new ConnectionInfo(json.get("id").number(), json.get("user").text(),
                json.get("client_id").text(), json.get("address").text(),
                json.get("channel").text(), json.get("product").text(),
                json.get("login").get("tls").isTrue(),
                Duration.ofMillis(json.get("age_ms").number()), Values.texts(json.get("consuming")),
                json.get("units_of_work").items().size());
    }
}
