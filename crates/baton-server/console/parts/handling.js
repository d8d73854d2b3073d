// Moving, retrying and deleting chosen messages.

import { briefFigures, command, mistake } from "../lib/api.js";
import { ask, openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { notice, reasonOf, sentence, withCode } from "../lib/widgets.js";

const WAYS = {
  move: { verb: "Move", past: "Moved", text: "They leave this queue, and are put on the other." },
  retry: { verb: "Retry", past: "Retried", text: "Each goes back to the queue that it came from." },
  delete: {
    verb: "Delete",
    past: "Deleted",
    text: "They are removed for good. This cannot be undone.",
  },
};
const MOST_REASONS = 5;

/**
 * A position names the same message only while this stays the same. Ask before reading positions.
 * @param {string} queue
 */
export async function eraOf(queue) {
  /** @type {Queue} */
  const { created_at } = await command("queue_show", { name: queue });
  const { status } = await briefFigures();
  return `${status.epoch} ${created_at}`;
}

/** @param {Handled} outcome @param {string} summary */
function showWhatStayed({ left }, summary) {
  /** @type {Map<string, {problem: Problem, positions: string[]}>} */
  const reasons = new Map();
  for (const [position, problem] of left) {
    const same = reasons.get(reasonOf(problem)) ?? { problem, positions: [] };
    same.positions.push(position);
    reasons.set(reasonOf(problem), same);
  }
  const notices = [...reasons]
    .slice(0, MOST_REASONS)
    .map(([reason, { problem, positions }]) =>
      notice("critical", `${counted(positions.length, "message")}: ${reason}`, [
        sentence(problem.cause),
        " ",
        withCode(problem.remedy),
      ]),
    );
  openDialog(
    `${counted(left.length, "message")} could not be handled`,
    h("div", "stack", h("p", "", `${summary}.`), notices),
  );
}

/**
 * @param {keyof typeof WAYS} way @param {string} queue @param {string[]} positions
 * @param {string} era In which the positions were read.
 * @returns {Promise<boolean>} Whether the queue may have changed.
 */
export function handle(way, queue, positions, era) {
  const { verb, past, text } = WAYS[way];
  const title = `${verb} ${counted(positions.length, "message")} from ${queue}?`;
  const fields = way === "move" ? [{ name: "to", label: "To queue" }] : [];
  return ask({ title, verb, text, fields, destroys: way === "delete" }, async (values) => {
    if (era !== (await eraOf(queue))) {
      throw mistake(
        "These messages were listed before a restart or takeover, or before the queue was made anew",
        "Their positions may now be other messages'. Browse the queue again.",
      );
    }
    /** @type {Handled} */
    const outcome = await command(`messages_${way}`, { queue, positions, ...values });
    const summary = `${past} ${counted(outcome.done, "message")}`;
    return outcome.left.length ? showWhatStayed(outcome, summary) : summary;
  });
}
