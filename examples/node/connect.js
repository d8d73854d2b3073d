import rhea from "rhea";

/**
 * Connects to amqp://[USER:PASSWORD@]HOST[:PORT], and ends the process if anything goes wrong.
 * @param {string} address
 * @param {string} [clientId] Durable subscriptions belong to it.
 */
export function connect(address, clientId = rhea.generate_uuid()) {
  const url = new URL(address);
  const container = rhea.create_container({ id: clientId });
  container.on("error", (error) => fail(error.message));
  container.on("disconnected", ({ error }) => fail(error?.message ?? "the connection was lost"));
  return container.connect({
    host: url.hostname,
    port: Number(url.port || 5672),
    username: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    reconnect: false,
  });
}

/**
 * @param {string} reason
 * @returns {never}
 */
export function fail(reason) {
  console.error(reason);
  process.exit(1);
}
