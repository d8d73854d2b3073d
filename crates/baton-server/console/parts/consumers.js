// Who consumes from a queue: who has its turn or token, and who waits.

import { duration } from "../lib/format.js";
import { actions, grid, numeric } from "../lib/table.js";
import { badge, card, connectionLink } from "../lib/widgets.js";
import { stopButton } from "./stopping.js";

const MOST_SHOWN = 50;

/** @typedef {Omit<Worker_, "since_ms"> & {since_ms: number | null}} Row */

/** In the order in which they are shown. @type {Record<string, [string, Tone]>} */
const STATES = {
  holding: ["holds the token", "good"],
  holding_idle: ["holds the token, idle", "good"],
  turn: ["has the turn", "good"],
  working: ["working", "good"],
  waiting: ["waits", "info"],
  open: ["open", "plain"],
  away: ["away", "plain"],
};

/** @param {Queue} queue @param {Connection} connection @returns {Row} */
function consumer({ name, holder, order }, connection) {
  const unit = connection.units_of_work.find((it) => it.queues.includes(name));
  const state =
    connection.id === holder ? "turn" : order === "strict" ? "waiting" : unit ? "working" : "open";
  return { ...connection, connection: connection.id, state, since_ms: unit?.age_ms ?? null };
}

/** @param {Queue} queue @param {Connection[] | null} connections @param {Worker_[] | null} workers */
export function consumersCard(queue, connections, workers) {
  const rank = (/** @type {Row} */ row) => Object.keys(STATES).indexOf(row.state);
  const consuming = (connections ?? []).filter(
    (it) => it.consuming.includes(queue.name) || it.id === queue.holder,
  );
  const rows =
    workers ??
    consuming.map((it) => consumer(queue, it)).sort((one, other) => rank(one) - rank(other));
  /** @type {import("../lib/table.js").Column<Row>[]} */
  const columns = [
    { title: "State", cell: (it) => badge(...(STATES[it.state] ?? [it.state, "plain"])) },
    {
      title: "Connection",
      cell: (it) => connectionLink(it.connection, `#${it.connection} ${it.client_id}`),
    },
    { title: "User", value: (it) => it.user },
    { title: "Address", value: (it) => it.address },
    numeric(workers ? "For" : "Unit of work", (it) => it.since_ms, duration),
    actions((it) => stopButton(it.connection, it)),
  ];
  const title = workers
    ? "Who holds the token"
    : queue.order === "strict"
      ? "Who has the turn"
      : "Consumers";
  const more = rows.length > MOST_SHOWN && `The first ${MOST_SHOWN} of ${rows.length}`;
  return (
    rows.length > 0 &&
    card(
      title,
      grid(columns, rows.slice(0, MOST_SHOWN), (it) => it.connection),
      more,
    )
  );
}
