// A queue's messages, a page at a time. It reads only when asked, so that rows stay where they are.

import { get, hasStatus, queuePath } from "../lib/api.js";
import { report } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { bytes, counted, moment } from "../lib/format.js";
import { grid, numeric, pager } from "../lib/table.js";
import { badge, button, nothing, refusal } from "../lib/widgets.js";
import { bytesOf, hexOf, textOf } from "./body.js";
import { eraOf, handle } from "./handling.js";
import { view } from "./viewer.js";

const PAGE_ROWS = 25;
const PREVIEW_BYTES = 200;

/** @param {Message} message */
function preview(message) {
  if (message.body_encoding === "omitted") return h("span", "faint", "Open it to see its body");
  return h(
    "span",
    "mono",
    message.body_encoding === "base64" ? hexOf(bytesOf(message)) : textOf(message),
  );
}

/** @param {string} queue @param {() => void} [onChange] Messages have been moved or deleted. */
export function messageBrowser(queue, onChange = () => {}) {
  const label = "Selector, such as region = 'EU' AND total > 100";
  const typed = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": "Selector",
    spellcheck: "false",
  });
  const finder = h("form", "finder", typed, h("button", "button", "Browse"));
  const [tools, body] = [h("div", "row"), h("div")];
  /** @type {Set<string>} */
  const chosen = new Set();
  /** For each page after the first, the position before it. @type {string[]} */
  let marks = [];
  /** @type {Message[]} */
  let messages = [];
  let [selector, era, hasMore, loads] = ["", "", false, 0];

  /** @param {string[]} positions @param {string} name */
  function checkbox(positions, name) {
    const checked = positions.every((it) => chosen.has(it));
    const onchange = () => {
      positions.forEach((it) => (checked ? chosen.delete(it) : chosen.add(it)));
      draw();
    };
    const indeterminate = !checked && positions.some((it) => chosen.has(it));
    return h("input", { type: "checkbox", "aria-label": name, checked, indeterminate, onchange });
  }

  /** @type {import("../lib/table.js").Column<Message>[]} */
  const columns = [
    { title: "", cell: (it) => checkbox([it.position], `Choose ${it.position}`) },
    {
      title: "Position",
      cell: (it) =>
        h("button", { class: "link name", onclick: () => view(queue, it.position) }, it.position),
    },
    { title: "Body", cell: preview, kind: "fills" },
    {
      title: "",
      cell: ({ properties: { BATON_DLQ_REASON: reason } }) =>
        typeof reason === "string" && badge(reason, "warning"),
    },
    { title: "Created", value: (it) => (it.created_at ? moment(it.created_at) : null) },
    numeric("Deliveries", (it) => it.delivery_count),
    numeric("Size", (it) => it.size, bytes),
  ];

  /** @param {"move" | "retry" | "delete"} way */
  async function act(way) {
    const positions = messages.map((it) => it.position).filter((it) => chosen.has(it));
    if (!(await handle(way, queue, positions, era))) return;
    await load(marks);
    onChange();
  }

  function draw() {
    const positions = messages.map((it) => it.position);
    const hasLetters = messages.some(
      (it) => chosen.has(it.position) && it.properties.BATON_DLQ_SOURCE,
    );
    fill(
      tools,
      chosen.size > 0 && [
        h("span", "muted", `${chosen.size} chosen`),
        hasLetters && button("Retry", () => act("retry")),
        button("Move", () => act("move")),
        button("Delete", () => act("delete"), "danger"),
      ],
    );
    const head = (/** @type {typeof columns[0]} */ it) =>
      h(
        "th",
        { class: it.kind, scope: "col" },
        it === columns[0] ? checkbox(positions, "Choose all") : it.title,
      );
    const lack = nothing(
      selector ? "No messages match" : "No messages",
      "Those that a consumer holds, or that are delayed, are not shown.",
    );
    const back = marks.length > 0 && (() => load(marks.slice(0, -1)));
    const forth = hasMore && (() => load([...marks, positions[positions.length - 1]]));
    const footer =
      (back || forth) &&
      pager(`Page ${marks.length + 1}, ${counted(messages.length, "message")}`, back, forth);
    fill(body, messages.length ? grid(columns, messages, (it) => it.position, head) : lack, footer);
  }

  /** @param {string[]} wanted */
  async function load(wanted) {
    const mine = ++loads;
    /** @type {(after: string | undefined, limit: number) => Promise<Message[]>} */
    const browse = (after, limit) =>
      get(queuePath(queue, "messages"), { selector, after, limit, body_bytes: PREVIEW_BYTES });
    try {
      const present = await eraOf(queue);
      if (present !== era) wanted = [];
      const page = await browse(wanted.at(-1), PAGE_ROWS);
      // A page of long messages may be short without being the last.
      const next = page.length ? await browse(page[page.length - 1].position, 1) : [];
      if (mine !== loads) return;
      [messages, marks, era, hasMore] = [page, wanted, present, next.length > 0];
      chosen.clear();
      draw();
    } catch (error) {
      if (hasStatus(error, 401)) report(error);
      if (mine !== loads) return;
      fill(tools);
      fill(body, h("div", "padded", refusal(error)));
    }
  }

  /** @param {string} [text] */
  function select(text = selector) {
    selector = typed.value = text;
    return load([]);
  }

  finder.onsubmit = (event) => {
    event.preventDefault();
    select(typed.value);
  };
  return {
    node: h(
      "section",
      "card messages",
      h("header", "", h("h2", "", "Messages"), finder, tools),
      body,
    ),
    select,
  };
}
