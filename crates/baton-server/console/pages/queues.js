import { command, get } from "../lib/api.js";
import { ask, attributesField, pairsOf } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { Looks, withRates } from "../lib/history.js";
import { numeric, table } from "../lib/table.js";
import { badge, button, heading, queueLink, tabs } from "../lib/widgets.js";
import { QUEUE_COLUMNS, TURN_COLUMN } from "../parts/queue-cells.js";

function create() {
  const fields = [{ name: "name", label: "Name" }, attributesField("max_depth=5000")];
  return ask({ title: "New queue", verb: "Create", fields }, async ({ name, attributes }) => {
    await command("queue_create", { name, attributes: pairsOf(attributes) });
    return `Created ${name}`;
  });
}

function localQueues() {
  const columns = [
    ...QUEUE_COLUMNS,
    numeric("Producers", (/** @type {QueueFigures} */ it) => it.producers),
    TURN_COLUMN,
  ];
  const list = table({ noun: "queues", columns, key: (it) => it.name, sortBy: "Depth" });
  /** @type {Looks<Figures>} */
  const looks = new Looks();
  async function refresh() {
    const figures = await get("figures");
    list.show(
      withRates(figures, looks.next(figures)).filter((it) => it.purpose !== "subscription"),
    );
  }
  return { node: list.node, refresh, invalidate() {} };
}

/** These have no figures, and the whole list is long, so it is fetched only once. */
function otherQueues() {
  /** @type {import("../lib/table.js").Column<Queue>[]} */
  const columns = [
    { title: "Queue", value: (it) => it.name, cell: (it) => queueLink(it.name) },
    { title: "Type", value: (it) => it.type, cell: (it) => badge(it.type) },
    {
      title: "Leads to",
      value: (it) =>
        it.target ?? [it.remote_name, it.remote_manager.join(", ")].filter(Boolean).join(" at "),
    },
    { title: "Description", value: (it) => it.description, kind: "wide" },
  ];
  const list = table({ noun: "definitions", columns, key: (it) => it.name, sortBy: "Queue" });
  let isFresh = false;
  async function refresh() {
    if (isFresh) return;
    /** @type {Queue[]} */
    const all = await get("queues");
    list.show(all.filter((it) => it.type !== "local" || /[*>]/.test(it.name)));
    isFresh = true;
  }
  return { node: list.node, refresh, invalidate: () => (isFresh = false) };
}

/** @param {URLSearchParams} query @returns {Page} */
export function queuesPage(query) {
  const view = query.get("view") === "other" ? "other" : "local";
  const { node, refresh, invalidate } = view === "other" ? otherQueues() : localQueues();
  const top = heading(
    "Queues",
    "Depth, rates and who is attached.",
    button("New queue", () => create().then(invalidate), "primary"),
  );
  const views = tabs(
    "queues",
    [
      ["local", "Local"],
      ["other", "Aliases, remote queues, models and wildcards"],
    ],
    view,
  );
  return { title: "Queues", node: h("div", "stack", top, views, node), refresh };
}
