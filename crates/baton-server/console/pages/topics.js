import { briefFigures, command, get, ifPermitted } from "../lib/api.js";
import { ask, attributesField, pairsOf } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { rate } from "../lib/format.js";
import { Looks, perSecond } from "../lib/history.js";
import { actions, numeric, table } from "../lib/table.js";
import { badge, button, heading } from "../lib/widgets.js";
import { putMessage } from "../parts/put.js";

/** @typedef {Topic & {published: number | null, rate: number | null, backlog: number | null, consumers: number | null}} Row */

function create() {
  const fields = [
    { name: "name", label: "Name", hint: "With * or >, it allows every topic that it matches." },
    attributesField("max_depth=10000"),
  ];
  return ask({ title: "New topic", verb: "Create", fields }, async ({ name, attributes }) => {
    await command("topic_create", { name, attributes: pairsOf(attributes) });
    return `Created ${name}`;
  });
}

/** @param {string} name */
function remove(name) {
  const question = {
    title: `Delete ${name}?`,
    verb: "Delete",
    text: "Its definition is removed for good.",
    destroys: true,
  };
  return ask(question, () => command("topic_delete", { name }).then(() => `Deleted ${name}`));
}

/** @type {import("../lib/table.js").Column<Row>[]} */
const COLUMNS = [
  {
    title: "Topic",
    value: (it) => it.name,
    cell: (it) =>
      h(
        "span",
        "row",
        h("span", "name", it.name),
        !it.defined && badge("only subscribed to"),
        it.attributes.global === "true" && badge("global", "info"),
      ),
  },
  { title: "Description", value: (it) => it.attributes.description },
  numeric("In/s", (it) => it.rate, rate),
  numeric("Published", (it) => it.published),
  numeric("Subscriptions", (it) => it.subscriptions),
  numeric("Consumers", (it) => it.consumers),
  numeric("Backlog", (it) => it.backlog),
  actions(({ name, defined }) => [
    button("Publish", () => putMessage("topics", name), "small"),
    defined && button("Delete", () => remove(name), "small danger"),
  ]),
];

/** @returns {Page} */
export function topicsPage() {
  const list = table({ noun: "topics", columns: COLUMNS, key: (it) => it.name, sortBy: "Topic" });
  /** @type {Looks<Figures>} */
  const looks = new Looks();
  /** @type {() => Promise<Subscription[] | null>} */
  const askSubscriptions = ifPermitted(() => get("subscriptions"));

  async function refresh() {
    /** @type {Topic[]} */
    const topics = await get("topics");
    const [figures, subscriptions] = [
      await briefFigures({ limit: 0, topics: true }),
      await askSubscriptions(),
    ];
    const { before, seconds } = looks.next(figures);
    const [now, earlier] = [figures, before].map(
      (it) => new Map(it?.topics.map(({ name, published }) => [name, published])),
    );
    /** @type {Map<string, {backlog: number, consumers: number}>} */
    const sums = new Map();
    for (const { topic, depth, consumers } of subscriptions ?? []) {
      const sum = sums.get(topic) ?? { backlog: 0, consumers: 0 };
      sums.set(topic, { backlog: sum.backlog + depth, consumers: sum.consumers + consumers });
    }
    list.show(
      topics.map((topic) => ({
        ...topic,
        ...(sums.get(topic.name) ?? { backlog: null, consumers: null }),
        published: now.get(topic.name) ?? null,
        rate: perSecond(now.get(topic.name) ?? 0, earlier.get(topic.name), seconds),
      })),
    );
  }

  const top = heading(
    "Topics",
    "Those that are defined, and those that are subscribed to.",
    button("New topic", create, "primary"),
  );
  return { title: "Topics", node: h("div", "stack", top, list.node), refresh };
}
