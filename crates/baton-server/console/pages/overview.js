import { briefFigures, get, ifPermitted } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { fill, h } from "../lib/dom.js";
import {
  NONE,
  bytes,
  count,
  counted,
  duration,
  moment,
  percent,
  rate,
  short,
} from "../lib/format.js";
import { Looks, perSecond, percentile, record, withRates } from "../lib/history.js";
import { grid, numeric } from "../lib/table.js";
import {
  address,
  badge,
  card,
  heading,
  meter,
  nothing,
  notice,
  tile,
  withCode,
} from "../lib/widgets.js";
import { allIsWell, problemList } from "../parts/problems.js";
import { QUEUE_COLUMNS } from "../parts/queue-cells.js";

const MOST_PROBLEMS = 5;
const DEEPEST = 8;
const MOST_REFUSALS = 5;

/** They outlast the page, so that the charts do. @type {import("../lib/history.js").Sample[]} */
const samples = [];

/** @param {Figures} now @param {{before?: Figures, seconds: number}} since */
function measure(now, { before, seconds }) {
  // Latency is measured in whole milliseconds.
  const latency = (/** @type {number} */ share) => {
    const bound = before ? percentile(now.latency, before.latency, share) : null;
    return bound && Math.max(1, bound);
  };
  const syncs = now.stores.flatMap(({ name, syncs }) => {
    const earlier = before?.stores.find((store) => store.name === name);
    return (earlier && percentile(syncs, earlier.syncs, 0.99)) ?? [];
  });
  const cpu =
    typeof now.host?.cpu_ms === "number"
      ? perSecond(now.host.cpu_ms, before?.host?.cpu_ms, seconds)
      : null;
  return {
    put: perSecond(now.enqueued, before?.enqueued, seconds),
    got: perSecond(now.dequeued, before?.dequeued, seconds),
    messages: now.status.messages,
    median: latency(0.5),
    tail: latency(0.99),
    sync: syncs.length ? Math.max(...syncs) : null,
    cpu: cpu && cpu / 10 / (now.host?.cores || 1),
  };
}

/** @param {Alert[]} alerts @param {number} now */
function problems(alerts, now) {
  if (alerts.length === 0) return allIsWell();
  const worst = alerts.some((it) => it.severity === "critical") ? "critical" : "warning";
  const all = h(
    "a",
    { href: address("alerts") },
    alerts.length > MOST_PROBLEMS ? `All ${count(alerts.length)}` : "All alerts",
  );
  return card(
    ["Current problems", badge(count(alerts.length), worst)],
    problemList(alerts.slice(0, MOST_PROBLEMS), now),
    all,
  );
}

/** @param {string} name @param {number | null} used @param {number | null} most @param {(value: number) => string} format */
function gauge(name, used, most, format) {
  if (used === null || !most) return null;
  const text = format === percent ? format(used) : `${format(used)} of ${format(most)}`;
  return h("div", "gauge", h("div", "row", name, h("small", "muted", text)), meter(used, most));
}

/** @param {Figures} figures @param {Host} host @param {number | null} cpu */
function resources({ status, max_connections }, host, cpu) {
  const diskUsed =
    host.disk_bytes === null || host.disk_free_bytes === null
      ? null
      : host.disk_bytes - host.disk_free_bytes;
  return card(
    "Resources",
    h(
      "div",
      "stack padded",
      gauge(`CPU, ${counted(host.cores, "core")}`, cpu ?? 0, 100, percent),
      gauge("Memory", host.resident_bytes, host.memory_bytes, bytes),
      gauge("Disk", diskUsed, host.disk_bytes, bytes),
      gauge("Open files", host.open_files, host.max_open_files, count),
      gauge("Connections", status.connections, max_connections, count),
    ),
  );
}

/** @param {Figures} figures */
function refusals(figures) {
  const recent = figures.refusals
    .flatMap((it) => it.recent)
    .sort((one, other) => other.at - one.at);
  /** @type {import("../lib/table.js").Column<RecentRefusal>[]} */
  const columns = [
    { title: "Last", value: (it) => moment(it.at) },
    { title: "Code", cell: (it) => badge(it.refusal.code) },
    { title: "Object", value: (it) => it.refusal.object },
    { title: "Cause", cell: (it) => withCode(it.refusal.cause), kind: "wide" },
    { title: "User", value: (it) => it.user },
    numeric("Times", (it) => it.count),
  ];
  return (
    recent.length > 0 &&
    card(
      "Recent refusals",
      grid(columns, recent.slice(0, MOST_REFUSALS), (it) => recent.indexOf(it)),
    )
  );
}

/** @returns {Page} */
export function overviewPage() {
  const [top, tiles, below] = [h("div", "stack"), h("div", "card tiles"), h("div", "stack")];
  const atMost = (/** @type {number | null | undefined} */ ms) => (ms ? `≤ ${duration(ms)}` : NONE);
  const charts = [
    chart("Messages per second", { put: "in", got: "out" }, rate, short),
    chart("Backlog", { messages: "messages" }, count, short),
    chart("Put to delivery", { median: "p50", tail: "p99" }, atMost, duration),
    chart("Disk sync", { sync: "p99 of the slowest store" }, atMost, duration),
  ];
  const live = h(
    "div",
    "stack",
    tiles,
    h(
      "div",
      "columns",
      charts.map((it) => it.node),
    ),
  );
  /** @type {Looks<Figures>} */
  const looks = new Looks();
  /** @type {() => Promise<Alerts | null>} */
  const askAlerts = ifPermitted(() => get("alerts"));

  async function refresh() {
    const figures = await briefFigures({ limit: DEEPEST });
    const alerts = await askAlerts();
    const [{ status, host, oldest_unit }, since] = [figures, looks.next(figures)];
    const now = record(samples, figures.at, measure(figures, since));
    const isServing = status.role === "active" && status.state === "running";
    const state = badge(
      status.state === "running" ? status.role : status.state,
      isServing ? "good" : "warning",
    );
    live.hidden = status.role !== "active" || !alerts;
    fill(
      top,
      heading("Overview", [
        state,
        `${status.name} · Baton ${status.version} · up ${duration(status.uptime_ms)}`,
      ]),
      status.role === "standby" &&
        notice(
          "info",
          "This instance is a standby",
          "Queues, clients and their problems are on the active instance.",
        ),
      alerts
        ? problems(alerts.alerts, figures.at)
        : notice(
            "info",
            "You see only your own queues",
            "The rest needs the right to view the queue manager.",
          ),
    );
    fill(
      tiles,
      tile("Messages", count(status.messages), `on ${counted(status.queues, "queue")}`),
      tile("In", `${rate(now.put)}/s`, `${short(figures.enqueued)} since the start`),
      tile("Out", `${rate(now.got)}/s`, `${short(figures.dequeued)} since the start`),
      tile(
        "Connections",
        count(status.connections),
        counted(figures.failed_logins, "failed login"),
      ),
      tile(
        "Units of work",
        count(status.units_of_work),
        oldest_unit ? `oldest ${duration(oldest_unit.age_ms)}` : "open now",
      ),
    );
    charts.forEach((it) => it.show(samples));
    const rows = withRates(figures, since);
    const deepest = rows.length ? grid(QUEUE_COLUMNS, rows, (it) => it.name) : nothing("No queues");
    const queues = card(
      "Deepest queues",
      deepest,
      h("a", { href: address("queues") }, "All queues"),
    );
    const isActive = status.role === "active";
    fill(
      below,
      h(
        "div",
        host && isActive ? "lopsided" : "",
        isActive && queues,
        host && resources(figures, host, now.cpu),
      ),
      refusals(figures),
    );
  }

  return { title: "Overview", node: h("div", "stack", top, live, below), refresh };
}
