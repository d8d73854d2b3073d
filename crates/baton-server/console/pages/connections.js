import { command, get } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { duration, words } from "../lib/format.js";
import { actions, numeric, table } from "../lib/table.js";
import {
  address,
  badge,
  button,
  connectionLink,
  heading,
  notice,
  queueLinks,
  tabs,
} from "../lib/widgets.js";
import { stopButton } from "../parts/stopping.js";

/** @typedef {Unit & {key: string, owner: Connection}} OwnedUnit */

/** @type {import("../lib/table.js").Column<Connection>[]} */
const CONNECTIONS = [
  numeric("#", (it) => it.id, String),
  {
    title: "Client",
    value: (it) => `${it.client_id} ${it.product}`,
    cell: (it) => [h("span", "name", it.client_id), h("small", "muted", it.product)],
  },
  {
    title: "User",
    value: (it) => `${it.user} ${it.channel}`,
    cell: (it) => [it.user, h("small", "muted", `on ${it.channel}`)],
  },
  {
    title: "Address",
    value: (it) => it.address,
    cell: (it) => h("span", "row", it.address, it.login.tls && badge("TLS", "good")),
  },
  {
    title: "Consumes",
    value: (it) => it.consuming.join(" "),
    cell: (it) => queueLinks(it.consuming),
    kind: "fills",
  },
  numeric("Unacked", (it) => it.unacknowledged),
  numeric("Oldest unit", (it) => it.units_of_work.at(0)?.age_ms ?? null, duration),
  numeric("Age", (it) => it.age_ms, duration),
  actions((it) => stopButton(it.id, it)),
];

/** @type {import("../lib/table.js").Column<OwnedUnit>[]} */
const UNITS = [
  {
    title: "Connection",
    value: ({ owner }) => owner.client_id,
    cell: ({ owner }) => connectionLink(owner.id, `#${owner.id} ${owner.client_id}`),
  },
  { title: "User", value: (it) => it.owner.user },
  {
    title: "Queues",
    value: (it) => it.queues.join(" "),
    cell: (it) => h("span", "row", queueLinks(it.queues), it.idle && badge("waits with a token")),
  },
  numeric("Gets", (it) => it.gets),
  numeric("Puts", (it) => it.puts),
  numeric("Age", (it) => it.age_ms, duration),
  actions(({ owner }) => stopButton(owner.id, owner)),
];

/** @param {Branch} branch @param {string} name @param {string} verb @param {string} text */
function settleButton({ xid }, name, verb, text) {
  const question = { title: `${verb} the branch ${xid}?`, verb, text, destroys: true };
  return button(
    verb,
    () => ask(question, () => command(name, { xid }).then(() => "Done")),
    "small",
  );
}

const BY_HAND =
  "Its transaction manager is not asked, and may have decided otherwise for the other branches.";

/** @type {import("../lib/table.js").Column<Branch>[]} */
const BRANCHES = [
  {
    title: "XID",
    value: (it) => it.xid,
    cell: (it) => h("span", { class: "mono", title: it.xid }, it.xid),
  },
  {
    title: "State",
    value: (it) => it.state,
    cell: (it) => badge(words(it.state), it.state === "prepared" ? "warning" : "plain"),
  },
  { title: "User", value: (it) => it.user },
  { title: "Queues", value: (it) => it.queues.join(" "), cell: (it) => queueLinks(it.queues) },
  numeric("Gets", (it) => it.gets),
  numeric("Puts", (it) => it.puts),
  numeric("Age", (it) => it.age_ms, duration),
  actions((it) =>
    ["active", "prepared"].includes(it.state)
      ? [
          it.state === "prepared" && settleButton(it, "transaction_commit", "Commit", BY_HAND),
          settleButton(it, "transaction_rollback", "Roll back", BY_HAND),
        ]
      : settleButton(
          it,
          "transaction_forget",
          "Forget",
          "Its transaction manager can then no longer learn how it ended.",
        ),
  ),
];

/** @param {string | null} id The only one to show. */
function connections(id) {
  const empty = id && `Connection #${id} has ended.`;
  const list = table({
    noun: "connections",
    columns: CONNECTIONS,
    key: (it) => it.id,
    sortBy: "Age",
    empty,
  });
  const only =
    id &&
    notice(
      "info",
      `Only connection #${id} is shown`,
      null,
      h("a", { href: address("connections") }, "Show all"),
    );
  const show = (/** @type {Connection[]} */ all) =>
    list.show(all.filter((it) => !id || String(it.id) === id));
  return { node: [only, list.node], refresh: () => get("connections").then(show) };
}

function units() {
  const list = table({ noun: "units of work", columns: UNITS, key: (it) => it.key, sortBy: "Age" });
  const show = (/** @type {Connection[]} */ all) =>
    list.show(
      all.flatMap((owner) =>
        owner.units_of_work.map((unit, at) => ({ ...unit, owner, key: `${owner.id} ${at}` })),
      ),
    );
  return { node: list.node, refresh: () => get("connections").then(show) };
}

function branches() {
  const empty = "Branches of global transactions show here until they are settled.";
  const list = table({
    noun: "XA branches",
    columns: BRANCHES,
    key: (it) => it.xid,
    sortBy: "Age",
    empty,
  });
  return { node: list.node, refresh: () => get("transactions").then(list.show) };
}

/** @param {URLSearchParams} query @returns {Page} */
export function connectionsPage(query) {
  const view = query.get("view") ?? "all";
  const { node, refresh } =
    view === "units" ? units() : view === "xa" ? branches() : connections(query.get("id"));
  const views = tabs(
    "connections",
    [
      ["all", "Connections"],
      ["units", "Units of work"],
      ["xa", "XA branches"],
    ],
    view,
  );
  return {
    title: "Connections",
    node: h(
      "div",
      "stack",
      heading("Connections", "Who is connected, and what they hold."),
      views,
      node,
    ),
    refresh,
  };
}
