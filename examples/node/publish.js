// Publishes one price, and waits for the broker to confirm it.

import { connect, fail } from "./connect.js";

const [url, topic, text] = process.argv.slice(2);
const price = Number.parseFloat(text);
if (Number.isNaN(price)) fail("usage: node publish.js URL TOPIC PRICE");

const connection = connect(url);
const sender = connection.open_sender(`topic://${topic}`);

sender.once("sendable", () => {
  // A selector sees the properties, and not the body.
  sender.send({ durable: true, application_properties: { price }, body: `${topic} ${text}` });
});
sender.on("accepted", () => connection.close());
sender.on("rejected", ({ delivery }) => fail(delivery.remote_state.error.description));
