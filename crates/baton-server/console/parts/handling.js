// Moving, retrying and deleting chosen messages.

import { command } from "../lib/api.js";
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
 * @returns {Promise<boolean>} Whether the queue may have changed.
 */
export function handle(way, queue, positions) {
  const { verb, past, text } = WAYS[way];
  const title = `${verb} ${counted(positions.length, "message")} from ${queue}?`;
  const fields = way === "move" ? [{ name: "to", label: "To queue" }] : [];
  return ask({ title, verb, text, fields, destroys: way === "delete" }, async (values) => {
    /** @type {Handled} */
    const outcome = await command(`messages_${way}`, { queue, positions, ...values });
    const summary = `${past} ${counted(outcome.done, "message")}`;
    return outcome.left.length ? showWhatStayed(outcome, summary) : summary;
  });
}
