import { briefFigures, get } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { fill, h } from "../lib/dom.js";
import { NONE, bytes, duration, rate, short } from "../lib/format.js";
import { Looks, perSecond, percentile, record } from "../lib/history.js";
import { numeric, table } from "../lib/table.js";
import { badge, heading, notice } from "../lib/widgets.js";

/** @typedef {Store & {syncs: number | null, tail: number | null}} Row */

const atMost = (/** @type {number | null | undefined} */ ms) => (ms ? `≤ ${duration(ms)}` : NONE);
const total = (/** @type {Histogram | undefined} */ it) =>
  it?.counts.reduce((sum, count) => sum + count);

/** @type {import("../lib/table.js").Column<Row>[]} */
const COLUMNS = [
  { title: "Store", value: (it) => it.name, cell: (it) => h("span", "name", it.name) },
  {
    title: "State",
    value: (it) => it.state,
    cell: (it) => badge(it.state, it.state === "ready" ? "good" : "critical"),
  },
  { title: "Kind", value: (it) => [it.type, it.mode].filter(Boolean).join(", ") },
  numeric("Messages", (it) => it.messages),
  numeric("Their size", (it) => it.bytes, bytes),
  numeric("On disk", (it) => it.disk_bytes, bytes),
  numeric("Syncs/s", (it) => it.syncs, rate),
  numeric("Sync p99", (it) => it.tail, atMost),
];

/** @returns {Page} */
export function storesPage() {
  const list = table({ noun: "stores", columns: COLUMNS, key: (it) => it.name, sortBy: "Store" });
  const troubles = h("div", "stack");
  const charts = [
    chart("Syncs per second", { syncs: "all stores" }, rate, short),
    chart("Disk sync", { tail: "p99 of the slowest store" }, atMost, duration),
  ];
  /** @type {import("../lib/history.js").Sample[]} */
  const samples = [];
  /** @type {Looks<Figures>} */
  const looks = new Looks();

  async function refresh() {
    /** @type {Store[]} */
    const stores = await get("stores");
    const figures = await briefFigures();
    const { before, seconds } = looks.next(figures);
    const rows = stores.map((store) => {
      const [now, earlier] = [figures, before].map(
        (it) => it?.stores.find(({ name }) => name === store.name)?.syncs,
      );
      const tail = now && earlier ? percentile(now, earlier, 0.99) : null;
      return { ...store, syncs: perSecond(total(now) ?? 0, total(earlier), seconds), tail };
    });
    list.show(rows);
    const syncs = before ? rows.reduce((sum, it) => sum + (it.syncs ?? 0), 0) : null;
    record(samples, figures.at, {
      syncs,
      tail: Math.max(...rows.map((it) => it.tail ?? 0), 0) || null,
    });
    charts.forEach((it) => it.show(samples));
    fill(
      troubles,
      stores.map((it) => it.trouble && notice("critical", `${it.name} is ${it.state}`, it.trouble)),
    );
  }

  const top = heading("Stores", "Where persistent messages are kept.");
  return {
    title: "Stores",
    node: h(
      "div",
      "stack",
      top,
      troubles,
      h(
        "div",
        "columns",
        charts.map((it) => it.node),
      ),
      list.node,
    ),
    refresh,
  };
}
