// Shortcuts. Everything can also be reached by Tab.

import { openDialog } from "./lib/dialogs.js";
import { h } from "./lib/dom.js";
import { address, facts } from "./lib/widgets.js";
import { PAGES } from "./routes.js";

export function showKeys() {
  const keys = (/** @type {string[]} */ ...each) =>
    h(
      "span",
      "row",
      each.map((key) => h("kbd", "", key)),
    );
  /** @type {[string, Child][]} */
  const general = [
    ["Filter", keys("/")],
    ["Between rows", keys("↑", "↓")],
    ["Close a dialog", keys("Esc")],
    ["This list", keys("?")],
  ];
  const pages = PAGES.flatMap(({ label, key }) =>
    label && key ? [/** @type {[string, Child]} */ ([label, keys("g", key)])] : [],
  );
  openDialog("Keyboard shortcuts", h("div", "stack shortcuts", facts([...general, ...pages])));
}

/** To the same column of the next row, or from a filter into its table. @param {Element} from @param {number} step */
function neighbour(from, step) {
  const controls = "a, button, input";
  const cell = from.closest("td");
  if (!cell)
    return step > 0 && from.matches("[type=search]")
      ? from.closest(".card")?.querySelector(`tbody :is(${controls})`)
      : null;
  const row =
    step > 0 ? cell.parentElement?.nextElementSibling : cell.parentElement?.previousElementSibling;
  return row?.children[cell.cellIndex].querySelector(controls) ?? row?.querySelector(controls);
}

export function listenToKeys() {
  let last = "";
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const before = last;
    last = "";
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    const isTyping = target.closest("input:not([type=checkbox]), textarea, select, dialog");
    const next = step
      ? neighbour(target, step)
      : key === "/" && !isTyping && document.querySelector("main [type=search]");
    if (next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
    } else if (!isTyping) {
      const page = before === "g" && PAGES.find((it) => it.key === key);
      if (page) {
        // The letter must not land in the new page's field.
        event.preventDefault();
        location.hash = address(page.name);
      } else if (key === "?") showKeys();
      last = key;
    }
  });
}
