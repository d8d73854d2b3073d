import { get, queuePath } from "../lib/api.js";
import { report } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { refreshNow } from "../lib/poller.js";
import { actions, grid, numeric } from "../lib/table.js";
import { address, button, card, heading, nothing, queueLink, withCode } from "../lib/widgets.js";
import { messageBrowser } from "../parts/browser.js";
import { eraOf, handle } from "../parts/handling.js";

/** As many as one command takes. */
const MOST_AT_ONCE = 10_000;
const MOST_GROUPS = 50;

/** @param {DeadLetterGroup} group */
function selectorOf({ reason, source }) {
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", "''")}'`;
  if (reason === null || source === null) return "BATON_DLQ_REASON IS NULL";
  return `BATON_DLQ_REASON = ${quoted(reason)} AND BATON_DLQ_SOURCE = ${quoted(source)}`;
}

/** @param {string} queue @param {DeadLetterGroup} group */
async function positionsOf(queue, group) {
  const era = await eraOf(queue);
  /** @type {string[]} */
  const positions = [];
  while (positions.length < MOST_AT_ONCE) {
    const limit = Math.min(1000, MOST_AT_ONCE - positions.length);
    /** @type {Message[]} */
    const page = await get(queuePath(queue, "messages"), {
      selector: selectorOf(group),
      after: positions.at(-1),
      limit,
      body_bytes: 0,
    });
    if (page.length === 0) break;
    positions.push(...page.map((it) => it.position));
  }
  return { positions, era };
}

/** @param {string} queue @param {() => void} recount */
function letters(queue, recount) {
  const browser = messageBrowser(queue, recount);
  /** @param {"retry" | "delete"} way @param {DeadLetterGroup} group */
  const handleAll = (way, group) =>
    positionsOf(queue, group).then(async ({ positions, era }) => {
      if (positions.length > 0 && !(await handle(way, queue, positions, era))) return;
      browser.select();
      recount();
    }, report);
  /** @type {import("../lib/table.js").Column<DeadLetterGroup>[]} */
  const columns = [
    numeric("Messages", (it) => it.count),
    { title: "Reason", cell: (it) => h("strong", "", it.reason ?? "Put here directly") },
    { title: "From", cell: (it) => it.source && queueLink(it.source) },
    {
      title: "Cause and remedy",
      kind: "wide",
      cell: (it) => [it.detail || it.meaning, h("small", "muted", withCode(it.remedy))],
    },
    actions((it) => [
      button("Show", () => browser.select(selectorOf(it)), "small"),
      it.source && button("Retry all", () => handleAll("retry", it), "small"),
      button("Delete all", () => handleAll("delete", it), "small danger"),
    ]),
  ];
  browser.select();
  return { queue, columns, node: browser.node };
}

/** @param {URLSearchParams} query @returns {Page} */
export function deadLettersPage(query) {
  const [top, reasons, messages] = [h("div", "stack"), h("div"), h("div")];
  /** @type {ReturnType<typeof letters> | undefined} */
  let shown;
  let isFresh = false;

  function recount() {
    isFresh = false;
    refreshNow();
  }

  /** Counting reads the whole queue, so it is done only on request. */
  async function refresh() {
    if (isFresh) return;
    /** @type {Figures} */
    const { queues } = await get("figures");
    const all = queues.filter(
      (it) => it.purpose === "dead_letter" || it.name === query.get("queue"),
    );
    const wanted = all.find((it) => it.name === (shown?.queue ?? query.get("queue")));
    const queue = wanted ?? all.toSorted((one, other) => other.depth - one.depth).at(0);
    const links = all.map((it) =>
      h(
        "a",
        {
          href: address("dead-letters", { queue: it.name }),
          "aria-current": it === queue ? "page" : null,
        },
        `${it.name} (${count(it.depth)})`,
      ),
    );
    const note = "Messages that could not be delivered, by reason.";
    fill(
      top,
      heading("Dead letters", note, button("Count again", recount)),
      h("nav", { class: "tabs", "aria-label": "Queues" }, links),
    );
    /** @type {{complete: boolean, groups: DeadLetterGroup[]}} */
    const { complete, groups } = queue
      ? await get(queuePath(queue.name, "dead-letters"))
      : { groups: [] };
    if (queue && shown?.queue !== queue.name) {
      shown = letters(queue.name, recount);
      messages.replaceChildren(shown.node);
    }
    const total = counted(
      groups.reduce((sum, it) => sum + it.count, 0),
      "message",
    );
    const list =
      shown && groups.length
        ? grid(shown.columns, groups.slice(0, MOST_GROUPS), selectorOf)
        : nothing("No dead letters");
    const more = groups.length > MOST_GROUPS && `, in ${count(groups.length)} groups`;
    fill(
      reasons,
      card(
        "By reason",
        list,
        groups.length > 0 && h("span", "muted", complete ? total : `The first ${total}`, more),
      ),
    );
    isFresh = true;
  }

  return { title: "Dead letters", node: h("div", "stack", top, reasons, messages), refresh };
}
