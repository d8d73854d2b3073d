// How a queue appears in a table.

import { h } from "../lib/dom.js";
import { duration, rate, words } from "../lib/format.js";
import { numeric } from "../lib/table.js";
import { badge, connectionLink, fullness, queueLink } from "../lib/widgets.js";

/** @typedef {import("../lib/history.js").RatedQueue} RatedQueue */
/** @typedef {import("../lib/table.js").Column<RatedQueue>} Column */

/** @param {QueueFigures} queue */
function label({ name, topic, subscription }) {
  return topic === null ? name : `${subscription ?? "subscriber"} on ${topic}`;
}

/** @param {QueueFigures} queue @returns {[string, Tone][]} */
function marks({ halts, depth, max_depth, purpose }) {
  /** @type {[boolean, string, Tone][]} */
  const all = [
    [halts > 0, "halted", "critical"],
    [max_depth > 0 && depth >= max_depth && purpose !== "token", "full", "critical"],
    [purpose !== "plain", words(purpose), "plain"],
  ];
  return all.filter(([holds]) => holds).map(([, text, tone]) => [text, tone]);
}

/** @type {Column[]} */
export const QUEUE_COLUMNS = [
  {
    title: "Queue",
    // So the filter finds `halted` too.
    value: (it) => [label(it), ...marks(it).map(([text]) => text)].join(" "),
    cell: (it) =>
      h(
        "span",
        "row",
        queueLink(it.name, label(it)),
        marks(it).map((mark) => badge(...mark)),
      ),
  },
  numeric("Depth", (it) => it.depth),
  {
    title: "Maximum",
    value: (it) => (it.max_depth ? it.depth / it.max_depth : null),
    cell: (it) => (it.purpose === "token" ? null : fullness(it)),
  },
  numeric("In/s", (it) => it.putRate, rate),
  numeric("Out/s", (it) => it.getRate, rate),
  numeric("Oldest", (it) => it.oldest_ms, duration),
  numeric("Consumers", (it) => it.consumers),
];

/** @type {Column} */
export const TURN_COLUMN = {
  title: "Turn or token",
  value: (it) => (it.holder === null ? null : it.waiters),
  cell: ({ holder, waiters }) =>
    h(
      "span",
      "row",
      holder !== null && connectionLink(holder),
      waiters > 0 && h("span", "muted", `${waiters} waiting`),
    ),
};
