// A line chart of the last minutes.

import { fill, h, svg } from "./dom.js";
import { duration, moment } from "./format.js";
import { SPAN_MS } from "./history.js";

const SHORTEST_SPAN_MS = 10_000;
/** Nothing was seen for this long, so no line is drawn across it. */
const GAP_MS = 20_000;

/** @typedef {import("./history.js").Sample} Sample */

/** A round number that halves well. @param {number} most */
function ceiling(most) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= most) ?? 10);
}

/** @param {Sample[]} samples @param {string} name @returns {[number, number][][]} */
function runs(samples, name) {
  /** @type {[number, number][][]} */
  const found = [];
  samples.forEach(({ at, values }, index) => {
    const [value, before] = [values[name], samples[index - 1]];
    if (typeof value !== "number") return;
    if (typeof before?.values[name] !== "number" || at - before.at > GAP_MS) found.push([]);
    found[found.length - 1].push([at, value]);
  });
  return found;
}

/**
 * @param {string} title
 * @param {Record<string, string>} series The label for each name in the samples.
 * @param {(value: number | null | undefined) => string} format
 * @param {(value: number) => string} [axis]
 */
export function chart(title, series, format, axis = format) {
  /** @type {Sample[]} */
  let samples = [];
  /** Where the pointer is, from 0 to 1. @type {number | null} */
  let pointer = null;
  const [legend, plot, ticks, times] = ["legend", "plot", "ticks", "times"].map((kind) =>
    h("div", kind),
  );
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    pointer = (event.clientX - box.left) / box.width;
    draw();
  };
  plot.onpointerleave = () => {
    pointer = null;
    draw();
  };

  function draw() {
    const [names, latest] = [Object.keys(series), samples[samples.length - 1]];
    if (!latest) return;
    const span = Math.min(SPAN_MS, Math.max(SHORTEST_SPAN_MS, latest.at - samples[0].at));
    const top = ceiling(
      Math.max(2, ...samples.flatMap(({ values }) => names.map((name) => values[name] ?? 0))),
    );
    const x = (/** @type {number} */ at) => (100 * (1 - (latest.at - at) / span)).toFixed(2);
    const y = (/** @type {number} */ value) => (100 * (1 - value / top)).toFixed(2);
    const lines = names.map((name, index) => {
      const paths = runs(samples, name).flatMap((run) => {
        const line = `M${run.map(([at, value]) => `${x(at)} ${y(value)}`).join("L")}h0`;
        return [
          svg("path", { class: "area", d: `${line}V100H${x(run[0][0])}z` }),
          svg("path", { class: "line", d: line }),
        ];
      });
      const last = latest.values[name];
      const dot = typeof last === "number" && svg("path", { class: "dot", d: `M100 ${y(last)}h0` });
      return svg("g", `series-${index % 5}`, paths, dot);
    });
    const wanted = latest.at - span * (1 - (pointer ?? 1));
    const read = samples.reduce((best, it) =>
      Math.abs(it.at - wanted) < Math.abs(best.at - wanted) ? it : best,
    );
    const rules = svg("path", { class: "rule", d: "M0 0H100M0 50H100M0 100H100" });
    const cursor = pointer !== null && svg("path", { class: "cursor", d: `M${x(read.at)} 0V100` });
    const frame = {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": title,
    };
    fill(plot, svg("svg", frame, rules, lines, cursor));
    fill(
      ticks,
      [top, top / 2, 0].map((value) => h("span", "", value ? axis(value) : "0")),
    );
    const past = duration(Math.round(span / 1000) * 1000);
    fill(
      times,
      h("span", "", `${past} ago`),
      h("span", "", pointer === null ? "now" : moment(read.at)),
    );
    fill(
      legend,
      names.map((name, index) =>
        h(
          "span",
          `series-${index % 5}`,
          h("i"),
          h("span", "muted", series[name]),
          h("b", "", format(read.values[name])),
        ),
      ),
    );
  }

  return {
    node: h(
      "section",
      "card chart",
      h("h2", "", title),
      legend,
      h("div", "canvas", ticks, plot, times),
    ),
    /** @param {Sample[]} all */
    show(all) {
      samples = all;
      draw();
    },
  };
}
