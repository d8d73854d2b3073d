import { command, get } from "../lib/api.js";
import { attempt } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { actions, grid, numeric } from "../lib/table.js";
import { badge, button, card, heading, nothing, withCode } from "../lib/widgets.js";
import { allIsWell, problemList, silence } from "../parts/problems.js";

const MOST_SHOWN = 100;

/** @type {import("../lib/table.js").Column<Silence>[]} */
const SILENCES = [
  { title: "Rule", value: (it) => it.rule },
  { title: "Object", value: (it) => it.object },
  { title: "Until", value: (it) => moment(it.until) },
  { title: "By", value: (it) => it.by },
  actions(({ rule, object }) => {
    const end = () =>
      command("alert_silence", { rule, object, duration_ms: 0 }).then(
        () => "The silence has ended",
      );
    return button("End", () => attempt(end), "small");
  }),
];

/** @type {import("../lib/table.js").Column<Receiver>[]} */
const RECEIVERS = [
  { title: "Receiver", value: (it) => it.name },
  {
    title: "State",
    cell: (it) =>
      it.problem ? [badge("failing", "critical"), " ", it.problem] : badge("no failure", "good"),
    kind: "wide",
  },
  numeric("Sent", (it) => it.sent),
  numeric("Dropped", (it) => it.dropped),
];

/** @returns {Page} */
export function alertsPage() {
  const [current, rest] = [h("div"), h("div", "stack")];
  const filter = h("input", {
    type: "search",
    placeholder: "Filter alerts",
    "aria-label": "Filter alerts",
    oninput: draw,
  });
  /** @type {Alert[]} */
  let all = [];

  function draw() {
    const term = filter.value.toLowerCase();
    const found = all.filter((it) =>
      `${it.rule} ${it.severity} ${it.summary}`.toLowerCase().includes(term),
    );
    const more =
      found.length > MOST_SHOWN &&
      h(
        "footer",
        "muted",
        `The worst ${MOST_SHOWN} of ${count(found.length)}. Filter to see others.`,
      );
    const list = found.length
      ? [problemList(found.slice(0, MOST_SHOWN), Date.now()), more]
      : nothing("No alerts match the filter");
    fill(current, all.length ? card("Current problems", list) : allIsWell());
  }

  async function refresh() {
    /** @type {Alerts} */
    const { alerts, silences, receivers } = await get("alerts");
    all = alerts;
    draw();
    const noReceivers = nothing(
      "No receivers",
      withCode("Add a webhook, a mail server or SNMP traps under `[alerts]` in `baton.toml`."),
    );
    fill(
      rest,
      card(
        "Silences",
        silences.length
          ? grid(SILENCES, silences, (it) => `${it.rule} ${it.object}`)
          : nothing("No silences"),
      ),
      card(
        "Receivers",
        receivers.length ? grid(RECEIVERS, receivers, (it) => it.name) : noReceivers,
      ),
    );
  }

  const top = heading(
    "Alerts",
    "What is wrong now, and who is told.",
    filter,
    button("New silence", () => silence()),
  );
  return { title: "Alerts", node: h("div", "stack", top, current, rest), refresh };
}
