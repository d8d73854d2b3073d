// A table with a filter, sorting and pages. Only one page of rows is ever in the document.

import { fill, h } from "./dom.js";
import { NONE, count } from "./format.js";
import { button, nothing } from "./widgets.js";

const PAGE_ROWS = 50;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number | null} [value] It sorts, and text is also filtered by it.
 * @property {(row: Row) => Child} [cell] The value, unless this is given.
 * @property {string} [kind] `number`, `actions`, `wide` (it wraps) or `fills` (it is cut short).
 */

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number | null} value
 * @param {(value: number | null) => string} [format]
 * @returns {Column<Row>}
 */
export function numeric(title, value, format = count) {
  const cell = (/** @type {Row} */ row) => h("span", value(row) ? "" : "faint", format(value(row)));
  return { title, value, cell, kind: "number" };
}

/** @template Row @param {(row: Row) => Child} buttons @returns {Column<Row>} */
export function actions(buttons) {
  return { title: "", kind: "actions", cell: (row) => h("span", "row", buttons(row)) };
}

/** @template Row @param {Column<Row>} column @param {Row} row */
function cellOf({ cell, value, kind }, row) {
  const text = () => ((value?.(row) ?? "") === "" ? h("span", "faint", NONE) : value?.(row));
  return h("td", kind, cell ? cell(row) : text());
}

/**
 * The rows as they are given.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {(row: Row) => string | number} key
 * @param {(column: Column<Row>) => Node} [head]
 */
export function grid(
  columns,
  rows,
  key,
  head = ({ title, kind }) => h("th", { class: kind, scope: "col" }, title),
) {
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-key": key(row) },
      columns.map((column) => cellOf(column, row)),
    ),
  );
  return h(
    "div",
    "scroller",
    h("table", "", h("thead", "", h("tr", "", columns.map(head))), h("tbody", "", body)),
  );
}

/** @param {string | number | null} one @param {string | number | null} other */
function compare(one, other) {
  if (typeof one === "string" && typeof other === "string") return COLLATOR.compare(one, other);
  return Number(one ?? -1) - Number(other ?? -1);
}

/**
 * @template Row
 * @param {object} options
 * @param {string} options.noun What the rows are, in the plural.
 * @param {Column<Row>[]} options.columns
 * @param {(row: Row) => string | number} options.key
 * @param {string} [options.sortBy] A column's title. Without one, rows keep their order.
 * @param {string} [options.title]
 * @param {Child} [options.empty] What to say if there are no rows.
 * @param {Child} [options.tools]
 */
export function table({ noun, columns, key, sortBy, title, empty, tools }) {
  /** @type {Row[]} */
  let all = [];
  let sorted = columns.find((column) => column.title === sortBy);
  let [descends, page] = [sorted?.kind === "number", 0];
  const label = `Filter ${noun}`;
  const filter = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: () => turnTo(0),
  });
  const body = h("div", "", h("div", "nothing muted", "Loading…"));

  /** @param {number} number */
  function turnTo(number) {
    page = number;
    draw();
  }

  /** @param {Column<Row>} column */
  function head(column) {
    const onclick = () => {
      descends = column === sorted ? !descends : column.kind === "number";
      sorted = column;
      sort();
      turnTo(0);
    };
    const order = column === sorted ? (descends ? "descending" : "ascending") : null;
    const content = column.value
      ? h("button", { type: "button", onclick }, column.title)
      : column.title;
    return h("th", { class: column.kind, scope: "col", "aria-sort": order }, content);
  }

  function sort() {
    const value = sorted?.value;
    if (!value) return;
    const keyed = all.map((row) => ({ row, by: value(row) }));
    all = keyed
      .sort((one, other) => compare(one.by, other.by) * (descends ? -1 : 1))
      .map((it) => it.row);
  }

  function chosen() {
    const terms = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (terms.length === 0) return all;
    const texts = columns.filter((column) => column.kind !== "number");
    return all.filter((row) => {
      const text = texts
        .map((column) => column.value?.(row) ?? "")
        .join("\n")
        .toLowerCase();
      return terms.every((term) => text.includes(term));
    });
  }

  function draw() {
    const rows = chosen();
    const last = Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1);
    page = Math.max(0, Math.min(page, last));
    const [first, shown] = [page * PAGE_ROWS, rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)];
    const range = `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)} ${noun}`;
    const back = page > 0 && (() => turnTo(page - 1));
    const footer = last > 0 && pager(range, back, page < last && (() => turnTo(page + 1)));
    const lack = all.length ? nothing(`No ${noun} match the filter`) : nothing(`No ${noun}`, empty);
    fill(body, shown.length ? grid(columns, shown, key, head) : lack, footer);
  }

  const bar = h(
    "header",
    "",
    title && h("h2", "grow", title),
    filter,
    tools && h("div", "row", tools),
  );
  return {
    node: h("section", "card", bar, body),
    /** @param {Row[]} rows */
    show(rows) {
      all = rows;
      sort();
      draw();
    },
  };
}

/** @param {string} text @param {false | (() => unknown)} back @param {false | (() => unknown)} forth */
export function pager(text, back, forth) {
  const turns = Object.entries({ Previous: back, Next: forth }).map(([label, turn]) => {
    const made = button(label, turn || (() => {}), "small");
    // A disabled button would lose the focus.
    made.ariaDisabled = String(!turn);
    return made;
  });
  return h("footer", "", h("span", "muted grow", text), turns);
}
