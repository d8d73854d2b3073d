// Prints what is published on the topics that match a pattern, if it passes a selector.
// The subscription is durable: the broker keeps its messages while this program is not running.

import rhea from "rhea";
import { connect, fail } from "./connect.js";

const [url, name, pattern, selector] = process.argv.slice(2);
if (!pattern) fail("usage: node subscribe.js URL NAME TOPIC_PATTERN [SELECTOR]");

// The client id and the link's name together identify the subscription.
const connection = connect(url, "price-watcher");
const receiver = connection.open_receiver({
  name,
  source: {
    address: `topic://${pattern}`,
    filter: selector ? rhea.filter.selector(selector) : undefined,
    durable: 2, // unsettled-state
    expiry_policy: "never",
  },
  autoaccept: false,
});

receiver.on("message", ({ message, delivery }) => {
  console.log(message.body);
  delivery.accept();
});

// Closing the link would delete the subscription. Closing the connection keeps it.
process.once("SIGINT", () => connection.close());
