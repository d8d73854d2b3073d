// Boxes and the wires between them.

import { h, svg } from "../lib/dom.js";

const [WIDTH, BOX_WIDTH, BOX_HEIGHT, ROW, MARGIN] = [1100, 230, 50, 66, 20];
const MOST_ROWS = 12;

/** @typedef {{title: string, note: string, tone: Tone}} Box */
/** @typedef {Box & {label: string, twoWay?: boolean}} Spoke */

/** @param {string} text @param {number} most */
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Box} box @param {number} x Its left. @param {number} y Its middle. */
function box({ title, note, tone }, x, y, kind = "") {
  return svg(
    "g",
    { class: `${tone} ${kind}`, transform: `translate(${x} ${y - BOX_HEIGHT / 2})` },
    svg("title", "", `${title}\n${note}`),
    svg("rect", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 9 }),
    !kind && svg("circle", { cx: 16, cy: BOX_HEIGHT / 2, r: 4.5 }),
    svg("text", { class: "title", x: 30, y: 22 }, clipped(title, 22)),
    svg("text", { class: "note", x: 30, y: 38 }, clipped(note, 31)),
  );
}

/** From left to right. @param {number[]} from @param {number[]} to @param {Tone} tone */
function wire([x1, y1], [x2, y2], tone, twoWay = false) {
  const middle = (x1 + x2) / 2;
  return svg(
    "g",
    tone,
    svg("path", {
      class: "wire",
      d: `M${x1 + 4} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2 - 8} ${y2}`,
    }),
    svg("path", {
      class: "tip",
      d: `M${x2 - 2} ${y2}l-9 -4.5v9z${twoWay ? `M${x1 + 2} ${y1}l9 -4.5v9z` : ""}`,
    }),
  );
}

/** @param {string} name @param {number} rows @param {(place: (at: number, of: number) => number) => Child} content */
function picture(name, rows, content) {
  const height = Math.max(rows, 1) * ROW + 2 * MARGIN;
  const place = (/** @type {number} */ at, /** @type {number} */ of) =>
    height / 2 + (at - (of - 1) / 2) * ROW;
  return h(
    "div",
    "scroller",
    svg(
      "svg",
      { class: "map", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": name },
      content(place),
    ),
  );
}

/** Those in trouble come first, and are never left out for a sound one. @param {Spoke[]} spokes @returns {Spoke[]} */
function fitted(spokes) {
  if (spokes.length <= MOST_ROWS) return spokes;
  const rank = (/** @type {Spoke} */ it) =>
    ["critical", "warning", "plain", "info", "good"].indexOf(it.tone);
  const kept = spokes.toSorted((one, other) => rank(one) - rank(other)).slice(0, MOST_ROWS - 1);
  return [
    ...kept,
    {
      title: `${spokes.length - kept.length} more`,
      note: "in the tables below",
      tone: "plain",
      label: "",
    },
  ];
}

/** @param {Box} centre @param {Spoke[]} inbound @param {Spoke[]} outbound */
export function hubMap(centre, inbound, outbound) {
  const [left, right] = [fitted(inbound), fitted(outbound)];
  const [hub, far] = [(WIDTH - BOX_WIDTH) / 2, WIDTH - BOX_WIDTH - MARGIN];
  return picture("Channels and routes", Math.max(left.length, right.length), (place) => {
    const port = (/** @type {number} */ at, /** @type {number} */ of) =>
      place(0, 1) + (at - (of - 1) / 2) * Math.min(11, 36 / of);
    const label = (
      /** @type {Spoke} */ it,
      /** @type {number} */ x,
      /** @type {number} */ y,
      /** @type {string} */ anchor,
    ) =>
      svg(
        "text",
        { class: "note", x, y: y + (y > place(0, 1) ? 18 : -10), "text-anchor": anchor },
        clipped(it.label, 26),
      );
    return [
      left.map((it, at) => {
        const [x, y] = [MARGIN + BOX_WIDTH, place(at, left.length)];
        return [
          wire([x, y], [hub, port(at, left.length)], it.tone, it.twoWay),
          label(it, x + 12, y, "start"),
          box(it, MARGIN, y),
        ];
      }),
      right.map((it, at) => {
        const y = place(at, right.length);
        return [
          wire([hub + BOX_WIDTH, port(at, right.length)], [far, y], it.tone, it.twoWay),
          label(it, far - 12, y, "end"),
          box(it, far, y),
        ];
      }),
      box(centre, hub, place(0, 1), "centre"),
    ];
  });
}

/** @param {Bridge[]} all */
export function bridgeMap(all) {
  const bridges = all.slice(0, MOST_ROWS);
  const [sources, targets] = [bridges.map((it) => it.source), bridges.map((it) => it.target)].map(
    (names) => [...new Set(names)],
  );
  const [near, far] = [MARGIN, WIDTH - BOX_WIDTH - MARGIN];
  return picture("Bridges", Math.max(sources.length, targets.length), (place) => {
    const y = (/** @type {string[]} */ names, /** @type {string} */ name) =>
      place(names.indexOf(name), names.length);
    const column = (/** @type {string[]} */ names, /** @type {number} */ x) =>
      names.map((name) =>
        box(
          { title: name.slice(name.indexOf(":") + 1), note: name.split(":")[0], tone: "info" },
          x,
          y(names, name),
        ),
      );
    const wires = bridges.map((it) =>
      wire([near + BOX_WIDTH, y(sources, it.source)], [far, y(targets, it.target)], "info"),
    );
    return [wires, column(sources, near), column(targets, far)];
  });
}
