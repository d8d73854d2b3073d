import { briefFigures, command, get, ifPermitted } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { ask, attributesField, pairsOf } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { bytes, count, counted, duration, rate, short } from "../lib/format.js";
import { Looks, perSecond, record } from "../lib/history.js";
import {
  address,
  badge,
  button,
  card,
  facts,
  heading,
  meter,
  notice,
  tile,
} from "../lib/widgets.js";
import { messageBrowser } from "../parts/browser.js";
import { consumersCard } from "../parts/consumers.js";
import { putMessage } from "../parts/put.js";

const MOST_HALTS = 10;
/** What a queue's status has beside its attributes, and is shown elsewhere. */
const NOT_ATTRIBUTES =
  "name depth bytes held input_handles output_handles holder halts inherited created_at altered_at".split(
    " ",
  );

/** @param {string} name */
function alter(name) {
  const fields = [{ ...attributesField("max_depth=5000"), optional: false }];
  return ask({ title: `Alter ${name}`, verb: "Alter", fields }, async ({ attributes }) => {
    await command("queue_alter", { name, attributes: pairsOf(attributes) });
    return `Altered ${name}`;
  });
}

/** @param {Queue} queue */
function purge({ name, depth }) {
  const text = `Every message that no consumer holds is removed for good. It has ${counted(depth, "message")} now.`;
  return ask({ title: `Purge ${name}?`, verb: "Purge", text, destroys: true }, async () => {
    const { purged } = await command("queue_purge", { name });
    return `Purged ${counted(purged, "message")}`;
  });
}

/** @param {Queue} queue */
function remove({ name, depth }) {
  const text = `The queue is removed for good${depth ? `, with its ${counted(depth, "message")}` : ""}.`;
  return ask({ title: `Delete ${name}?`, verb: "Delete", text, destroys: true }, async () => {
    await command("queue_delete", { name, purge: depth > 0 });
    location.hash = address("queues");
    return `Deleted ${name}`;
  });
}

/** @param {string} name @param {Halt} halt @param {(changed: boolean) => unknown} then */
function haltNotice(name, { group, message_id, deliveries, last_consumer, age_ms }, then) {
  const what = group === null ? name : `the group ${group} of ${name}`;
  /** @param {string} action @param {string} verb @param {string} text */
  const resume = (action, verb, text) => () =>
    ask({ title: `Resume ${what}?`, verb, text }, async () => {
      await command("queue_resume", { name, action, group });
      return `Resumed ${what}`;
    }).then(then);
  const title = `${group === null ? "This queue" : `The group ${group}`} has been halted for ${duration(age_ms)}`;
  const text = `${message_id ?? "A message"} failed ${counted(deliveries, "time")}, last with ${last_consumer}. Those behind it wait.`;
  const shown = notice(
    "critical",
    title,
    text,
    button("Resume: retry it", resume("retry", "Retry", "The message is delivered once more.")),
    button(
      "Resume: dead-letter it",
      resume(
        "dead_letter",
        "Dead-letter",
        "The message is set aside, and those behind it go on without it.",
      ),
    ),
  );
  // A focused button must not pass to another group when this one is resumed.
  shown.dataset.key = what;
  return shown;
}

/** @param {Queue} queue */
function description(queue) {
  return [
    badge(queue.name.startsWith("$sub.") ? "subscription" : queue.type),
    queue.order !== "priority" && badge(`${queue.order} order`, "info"),
    queue.token && badge("token queue", "info"),
    !queue.put && badge("puts disabled", "warning"),
    !queue.get && badge("gets disabled", "warning"),
    queue.description,
  ];
}

/** @param {Queue} queue */
function attributes(queue) {
  const all = Object.entries(queue).filter(([name]) => !NOT_ATTRIBUTES.includes(name));
  const set = all
    .filter(([, value]) => String(value ?? "") !== "")
    .sort(([one], [other]) => one.localeCompare(other));
  const shown = facts(
    set.map(([name, value]) => [
      name,
      [String(value), queue.inherited.includes(name) && h("span", "faint", " inherited")],
    ]),
  );
  return card(
    "Attributes and counts",
    h("div", "padded attributes", shown),
    button("Alter", () => alter(queue.name), "small"),
  );
}

/** @param {URLSearchParams} query @returns {Page} */
export function queuePage(query) {
  const name = query.get("name") ?? "";
  const [top, tiles, consumers, settings] = [
    h("div", "stack"),
    h("div", "card tiles"),
    h("div"),
    h("div"),
  ];
  const charts = [
    chart("Messages per second", { put: "in", got: "out" }, rate, short),
    chart("Depth", { depth: "messages" }, count, short),
  ];
  const browser = messageBrowser(name);
  // Only its subscribers can read a subscription.
  const isSubscription = name.startsWith("$sub.");
  browser.node.hidden = isSubscription;
  const live = h(
    "div",
    "stack",
    tiles,
    consumers,
    h(
      "div",
      "columns",
      charts.map((it) => it.node),
    ),
    browser.node,
  );
  /** @type {import("../lib/history.js").Sample[]} */
  const samples = [];
  /** @type {Looks<Queue & {at: number}>} */
  const looks = new Looks();
  const askConnections = ifPermitted(() => get("connections"));
  const askToken = ifPermitted(() => command("token_status", { queue: name }));
  const browseIf = (/** @type {boolean} */ hasChanged) =>
    hasChanged && !browser.node.hidden ? browser.select() : undefined;

  async function refresh() {
    /** @type {Queue} */
    const queue = await command("queue_show", { name });
    const isLocal = queue.type === "local" && !/[*>]/.test(name);
    const figures = await briefFigures({ queue: name });
    const workers = queue.token ? ((await askToken())?.workers ?? null) : null;
    const connections = !workers && queue.input_handles > 0 ? await askConnections() : null;
    const { before, seconds } = looks.next({ ...queue, at: figures.at });
    const [own, { depth, max_depth, enqueued, dequeued }] = [figures.queues.at(0), queue];
    // Only now that it is known to exist: under --dev, to browse a queue would create it.
    browseIf(isLocal && samples.length === 0);
    const rates = {
      put: perSecond(enqueued, before?.enqueued, seconds),
      got: perSecond(dequeued, before?.dequeued, seconds),
    };
    record(samples, figures.at, { ...rates, depth });
    live.hidden = !isLocal;
    fill(
      top,
      heading(
        own?.topic ? `${own.subscription ?? "Subscriber"} on ${own.topic}` : name,
        description(queue),
        !isSubscription &&
          queue.type !== "model" &&
          button(
            "Put a message",
            () => putMessage("queues", name).then((isPut) => browseIf(isPut && isLocal)),
            "primary",
          ),
        isLocal && button("Purge", () => purge(queue).then(browseIf), "danger"),
        !isSubscription && button("Delete queue", () => remove(queue), "danger"),
      ),
      queue.halts.slice(0, MOST_HALTS).map((halt) => haltNotice(name, halt, browseIf)),
      queue.halts.length > MOST_HALTS &&
        h("p", "muted", `${count(queue.halts.length - MOST_HALTS)} more groups are halted.`),
    );
    fill(
      tiles,
      tile(
        "Depth",
        count(depth),
        max_depth
          ? h("span", "fullness", meter(depth, max_depth), `of ${count(max_depth)}`)
          : "no limit",
      ),
      tile("Oldest message", duration(own?.oldest_ms), `${bytes(queue.bytes)} in all`),
      tile("Held", count(queue.held), counted(queue.uncommitted_puts, "uncommitted put")),
      tile(
        "Consumers",
        count(queue.input_handles),
        own?.waiters ? `${count(own.waiters)} waiting` : "open for input",
      ),
      tile("Producers", count(queue.output_handles), "open for output"),
    );
    fill(consumers, consumersCard(queue, connections, workers));
    fill(settings, attributes(queue));
    charts.forEach((it) => it.show(samples));
  }

  live.hidden = true;
  return { title: name, node: h("div", "stack", top, live, settings), refresh };
}
