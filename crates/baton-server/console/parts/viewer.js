// One whole message.

import { get, queuePath } from "../lib/api.js";
import { openDialog, report } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { bytes, duration, moment } from "../lib/format.js";
import { address, button, choice, facts, notice, withCode } from "../lib/widgets.js";
import { bytesOf, hexDump, indented, isJson, textOf } from "./body.js";

/** A browser takes seconds to lay out megabytes, so the rest is shown on request. */
const AT_FIRST = 64 << 10;

/** @param {Message} message */
function download(message) {
  const href = URL.createObjectURL(
    new Blob([bytesOf(message)], { type: "application/octet-stream" }),
  );
  h("a", { href, download: `message-${message.position}.bin` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Message} message */
function bodyOf(message) {
  if (message.body_encoding === "omitted") {
    const text =
      "It is malformed, or longer than HTTP gives: 8 MiB, or 256 KiB for a map or a list. Use `baton browse`.";
    return notice("info", "The body cannot be shown here", withCode(text));
  }
  const [text, shown] = [textOf(message), h("div", "stack")];
  const hasJson = isJson(text);

  /** @param {string} view @param {number} most */
  function show(view, most) {
    const whole = view === "Hex" ? bytesOf(message) : view === "JSON" ? indented(text) : text;
    const part =
      typeof whole === "string" ? whole.slice(0, most) : hexDump(whole.subarray(0, most));
    const more =
      whole.length > most &&
      h(
        "div",
        "row",
        button("Show the rest", () => show(view, Infinity)),
      );
    fill(shown, h("pre", { class: view === "Hex" ? "body hex" : "body", tabindex: 0 }, part), more);
  }

  const first =
    message.body_encoding === "base64" ? "Hex" : hasJson && /^\s*[[{]/.test(text) ? "JSON" : "Text";
  const views = choice(hasJson ? ["Text", "JSON", "Hex"] : ["Text", "Hex"], first, (view) =>
    show(view, AT_FIRST),
  );
  return [
    h(
      "div",
      "row",
      h("h3", "grow", "Body"),
      views,
      button("Download", () => download(message)),
    ),
    shown,
  ];
}

/** @param {string} queue @param {string} position */
export async function view(queue, position) {
  /** @type {Message | void} */
  const message = await get(queuePath(queue, `messages/${position}`)).catch(report);
  if (!message) return;
  const id = message.message_id;
  const header = facts([
    [
      "Message id",
      id && [h("span", "mono", id), " ", h("a", { href: address("trace", { id }) }, "Trace")],
    ],
    ["Correlation id", message.correlation_id],
    ["Created", message.created_at ? moment(message.created_at) : null],
    [
      "Delivery",
      `${message.persistent ? "Persistent" : "Not persistent"}, priority ${message.priority}`,
    ],
    ["Earlier deliveries", message.delivery_count],
    ["Expires in", message.ttl_ms && duration(message.ttl_ms)],
    ["Reply to", message.reply_to],
    ["Group", message.group],
    ["Content type", message.content_type],
    ["Size", bytes(message.size)],
  ]);
  const own = Object.entries(message.properties);
  const properties = facts(
    own.map(([name, it]) => [
      name,
      h("span", "mono", typeof it === "string" ? it : JSON.stringify(it)),
    ]),
  );
  const all = h(
    "div",
    "stack",
    header,
    own.length > 0 && h("div", "", h("h3", "", "Properties"), properties),
    bodyOf(message),
  );
  openDialog(`Message ${position} on ${queue}`, all, "drawer");
}
