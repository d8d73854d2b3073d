// Alerts, as the overview and the alerts page both show them.

import { command } from "../lib/api.js";
import { ask, attempt } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { duration, moment } from "../lib/format.js";
import { address, badge, button, notice, withCode } from "../lib/widgets.js";

/** @type {Record<string, number>} */
const SILENCES = {
  "15 minutes": 9e5,
  "1 hour": 36e5,
  "8 hours": 288e5,
  "1 day": 864e5,
  "1 week": 6048e5,
};

/** An alert does not say what kind of object it has, so its rule's name must. @type {[RegExp, string][]} */
const PLACES = [
  [/dead_letter/, "dead-letters"],
  [/queue|depth|token|latency/, "queue"],
  [/channel|gateway|route|transport/, "network"],
  [/store|disk|sync/, "stores"],
  [/replica|group/, "replicas"],
  [/unit|connection/, "connections"],
];

/** @param {Alert} alert */
function place({ rule, object }) {
  const page = PLACES.find(([pattern]) => pattern.test(rule))?.[1];
  if (page === "queue") return object && address(page, { name: object });
  return page && address(page, page === "dead-letters" ? { queue: object } : {});
}

/** @param {string} [rule] @param {string} [object] */
export function silence(rule = "*", object = "") {
  const fields = [
    { name: "rule", label: "Rule", value: rule, hint: "* stands for any text." },
    { name: "object", label: "Object", value: object, optional: true },
    { name: "time", label: "For", value: "1 hour", options: Object.keys(SILENCES) },
  ];
  const text = "No notices are sent meanwhile. The alerts still show here.";
  return ask({ title: "Silence alerts", verb: "Silence", text, fields }, async (it) => {
    await command("alert_silence", {
      rule: it.rule,
      object: it.object || null,
      duration_ms: SILENCES[it.time],
    });
    return `Silenced for ${it.time}`;
  });
}

/** @param {Alert} alert */
function acknowledge({ rule, object }) {
  return attempt(() =>
    command("alert_acknowledge", { rule, object: object || null }).then(() => "Acknowledged"),
  );
}

/** @param {Alert[]} alerts @param {number} now */
export function problemList(alerts, now) {
  return h(
    "div",
    "problems",
    alerts.map((alert) => {
      const { rule, object, pending, acknowledged_by: by, silenced_until: until } = alert;
      const title = h(
        "span",
        "row",
        alert.summary,
        badge(
          `${pending ? "pending" : alert.severity}, ${duration(Math.max(1000, Math.round((now - alert.since) / 1000) * 1000))}`,
          pending ? "plain" : alert.severity,
        ),
        alert.escalated && badge("escalated", "critical"),
        by && badge(`acknowledged by ${by}`),
        until && badge(`silent until ${moment(until)}`),
      );
      const href = place(alert);
      const shown = notice(
        alert.severity,
        title,
        h("span", "muted", withCode(alert.remedy)),
        href && h("a", { class: "button small", href }, "Open"),
        !by && !pending && button("Acknowledge", () => acknowledge(alert), "small"),
        button("Silence", () => silence(rule, object), "small"),
      );
      shown.dataset.key = `${rule} ${object}`;
      return shown;
    }),
  );
}

export function allIsWell() {
  return notice(
    "good",
    "No current problems",
    h("span", "muted", "No alert rule holds for this instance."),
  );
}
