// Putting or publishing a test message.

import { request } from "../lib/api.js";
import { ask, pairsOf } from "../lib/dialogs.js";

/** Selectors compare numbers and booleans only as such. @param {string} text */
function typed(text) {
  if (text === "true" || text === "false") return text === "true";
  return String(Number(text)) === text && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** @param {"queues" | "topics"} kind @param {string} name */
export function putMessage(kind, name) {
  const isTopic = kind === "topics";
  /** @type {import("../lib/dialogs.js").Field[]} */
  const fields = [
    ...(isTopic ? [{ name: "topic", label: "Topic", value: name }] : []),
    { name: "body", label: "Body", kind: "lines", optional: true },
    {
      name: "properties",
      label: "Properties",
      kind: "lines",
      optional: true,
      hint: "One name=value on each line, such as region=EU",
    },
    { name: "priority", label: "Priority", value: "4", options: [..."0123456789"] },
    { name: "delivery", label: "Delivery", options: ["persistent", "non-persistent"] },
  ];
  const [title, verb] = isTopic
    ? ["Publish a message", "Publish"]
    : [`Put a message on ${name}`, "Put"];
  return ask(
    { title, verb, fields },
    async ({ topic = name, body, properties, priority, delivery }) => {
      const receipt = await request("POST", `${kind}/${encodeURIComponent(topic)}/messages`, {
        body,
        properties: Object.fromEntries(
          Object.entries(pairsOf(properties)).map(([key, text]) => [key, typed(text)]),
        ),
        priority: Number(priority),
        persistent: delivery === "persistent",
      });
      return `${isTopic ? "Published" : "Put"} ${receipt.message_id}`;
    },
  );
}
