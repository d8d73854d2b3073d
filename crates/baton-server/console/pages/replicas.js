import { briefFigures, command } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { ask } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, duration, short } from "../lib/format.js";
import { record } from "../lib/history.js";
import { badge, button, card, facts, heading, nothing, notice, withCode } from "../lib/widgets.js";

/** @type {Record<string, Tone>} */
const TONES = { active: "good", standby: "info", joining: "warning" };

/** @param {number} node */
function transfer(node) {
  const text =
    "The active node quiesces and hands over. Clients reconnect, and this console is then a standby's.";
  return ask({ title: `Make node ${node} active?`, verb: "Hand over", text, destroys: true }, () =>
    command("replica_transfer", { to: [node] }).then(() => `Handing over to node ${node}`),
  );
}

/** @param {Replica} member @param {Replicas} group */
function nodeCard({ node, state, duty, lag, silent_ms, address, client_address, release }, group) {
  const details = facts([
    ["Duty", duty],
    [
      "Lag",
      lag &&
        (lag.messages || lag.ms
          ? `${counted(lag.messages, "message")}, ${duration(lag.ms)}`
          : "none"),
    ],
    ["Last heard", node !== group.node && silent_ms !== null && `${duration(silent_ms)} ago`],
    ["Clients", client_address],
    ["Replication", address],
    ["Release", release],
  ]);
  const mayTakeOver = state === "standby" && duty === "voter" && group.active === group.node;
  return card(
    [`Node ${node}`, badge(state, TONES[state] ?? "critical")],
    h("div", "padded", details),
    node === group.node && h("span", "muted", "this one"),
    mayTakeOver && button("Make active", () => transfer(node), "small"),
  );
}

/** @returns {Page} */
export function replicasPage() {
  const [top, below] = [h("div", "stack"), h("div", "columns")];
  /** It grows with the group. @type {Record<string, string>} */
  const series = {};
  /** @type {{unit: "messages" | "ms", samples: import("../lib/history.js").Sample[], drawn: ReturnType<typeof chart>}[]} */
  const lags = [
    { unit: "messages", samples: [], drawn: chart("Lag in messages", series, count, short) },
    { unit: "ms", samples: [], drawn: chart("Lag in time", series, duration) },
  ];
  below.append(...lags.map((it) => it.drawn.node));

  async function refresh() {
    const { at, group, host } = await briefFigures();
    below.hidden = !group;
    if (!group) {
      const lack = host
        ? nothing(
            "This queue manager is not replicated",
            withCode(
              "Start three nodes with `baton serve --node N --replicas …` to survive the loss of one.",
            ),
          )
        : nothing("Nothing to show", "It needs the right to view the queue manager.");
      return fill(
        top,
        heading("Replicas", "The nodes that keep this queue manager."),
        h("div", "card", lack),
      );
    }
    const leader =
      group.active === null
        ? badge("no active node", "critical")
        : badge(`node ${group.active} is active`, "good");
    fill(
      top,
      heading("Replicas", [leader, `Term ${group.term}, as node ${group.node} sees it`]),
      group.trouble && notice("critical", "The group is in trouble", group.trouble),
      h(
        "div",
        "columns",
        group.members.map((member) => nodeCard(member, group)),
      ),
    );
    group.members.forEach(({ node }) => (series[node] = `node ${node}`));
    for (const { unit, samples, drawn } of lags) {
      record(
        samples,
        at,
        Object.fromEntries(group.members.map(({ node, lag }) => [node, lag?.[unit] ?? null])),
      );
      drawn.show(samples);
    }
  }

  below.hidden = true;
  return { title: "Replicas", node: h("div", "stack", top, below), refresh };
}
