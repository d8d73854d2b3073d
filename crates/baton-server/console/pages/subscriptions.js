import { command, get } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { actions, numeric, table } from "../lib/table.js";
import { badge, button, heading, queueLink } from "../lib/widgets.js";

function create() {
  const fields = [
    { name: "name", label: "Name" },
    { name: "topic", label: "Topic" },
    { name: "client_id", label: "Client id", optional: true, hint: "Without one, it is shared." },
    { name: "selector", label: "Selector", optional: true },
  ];
  return ask(
    { title: "New durable subscription", verb: "Create", fields },
    async ({ name, topic, client_id, selector }) => {
      await command("subscription_create", {
        name,
        topic,
        client_id: client_id || null,
        selector: selector || null,
        shared: !client_id,
      });
      return `Created ${name}`;
    },
  );
}

/** @param {Subscription} subscription */
function remove({ name, client_id, depth }) {
  const text = `The subscription is removed for good, with its ${counted(depth, "message")}.`;
  return ask({ title: `Delete ${name}?`, verb: "Delete", text, destroys: true }, () =>
    command("subscription_delete", { name, client_id }).then(() => `Deleted ${name}`),
  );
}

/** @param {Subscription} it */
const kindOf = (it) => [it.durable ? "durable" : "temporary", ...(it.shared ? ["shared"] : [])];

/** @type {import("../lib/table.js").Column<Subscription>[]} */
const COLUMNS = [
  {
    title: "Subscription",
    value: (it) => it.name ?? "",
    cell: (it) => queueLink(it.queue, it.name ?? "(no name)"),
  },
  { title: "Topic", value: (it) => it.topic },
  {
    title: "Kind",
    value: (it) => kindOf(it).join(" "),
    cell: (it) =>
      h(
        "span",
        "row",
        kindOf(it).map((kind) => badge(kind)),
      ),
  },
  { title: "Client id", value: (it) => it.client_id },
  {
    title: "Selector",
    value: (it) => it.selector,
    cell: (it) => it.selector && h("code", "", it.selector),
  },
  numeric("Consumers", (it) => it.consumers),
  numeric("Backlog", (it) => it.depth),
  actions((it) => it.durable && button("Delete", () => remove(it), "small danger")),
];

/** @returns {Page} */
export function subscriptionsPage() {
  const list = table({
    noun: "subscriptions",
    columns: COLUMNS,
    key: (it) => it.queue,
    sortBy: "Backlog",
  });
  const top = heading(
    "Subscriptions",
    "What waits for each subscriber.",
    button("New subscription", create, "primary"),
  );
  return {
    title: "Subscriptions",
    node: h("div", "stack", top, list.node),
    refresh: () => get("subscriptions").then(list.show),
  };
}
