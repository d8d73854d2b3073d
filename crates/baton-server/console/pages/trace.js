import { command } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, moment, words } from "../lib/format.js";
import {
  address,
  card,
  connectionLink,
  heading,
  nothing,
  queueLink,
  withCode,
} from "../lib/widgets.js";

const HOW =
  "A message is traced if its queue has `trace=basic`, or if it has the property `JMS_TIBCO_MSG_TRACE`.";
/** @type {Record<string, Tone>} */
const TONES = {
  consumed: "good",
  backed_out: "warning",
  expired: "warning",
  refused: "critical",
  dead_lettered: "critical",
  discarded: "critical",
};

/** @param {TraceStep} step @param {number} start */
function stepItem({ at, step, queue, connection, user, detail }, start) {
  const place = step === "published" ? h("span", "name", queue) : queueLink(queue);
  return h(
    "li",
    TONES[step] ?? "info",
    h("div", "row", h("strong", "", words(step)), place, detail),
    h(
      "small",
      "row muted",
      `${moment(at)}, +${duration(at - start)}${user && `, by ${user}`}`,
      connection !== null && connectionLink(connection),
    ),
  );
}

/** @param {URLSearchParams} query @returns {Page} */
export function tracePage(query) {
  const id = query.get("id") ?? "";
  const typed = h("input", {
    type: "search",
    value: id,
    placeholder: "Message id",
    "aria-label": "Message id",
    required: true,
    autofocus: !id,
  });
  const finder = h("form", "finder", typed, h("button", "button primary", "Trace"));
  finder.onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("trace", { id: typed.value.trim() });
  };
  const path = h("div");

  async function refresh() {
    /** @type {TraceStep[]} */
    const steps = id ? await command("trace", { message_id: id }) : [];
    const lack = nothing(
      id ? "Nothing is remembered of this message" : "Give a message's id",
      withCode(HOW),
    );
    fill(
      path,
      card(
        "Its path",
        steps.length
          ? h(
              "ol",
              "steps",
              steps.map((it) => stepItem(it, steps[0].at)),
            )
          : lack,
      ),
    );
  }

  const top = heading("Trace", "A message's way through puts, bridges, deliveries and backouts.");
  return { title: "Trace", node: h("div", "stack", top, h("div", "row", finder), path), refresh };
}
