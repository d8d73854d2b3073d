import { svg } from "./dom.js";

/** Strokes on a grid of 24. */
const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  alerts: "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4zM10 21h4",
  queues: "M4 5h16v4H4zM4 13h16M4 17h16M4 21h10",
  topics: "M4 12h6M10 12l9-7M10 12h10M10 12l9 7",
  subscriptions: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 3h4l1-3h5",
  "dead-letters": "M12 18H3V5h18v7M3 6l9 6 9-6M16 16l5 5M21 16l-5 5",
  trace: "M4 18h5a3 3 0 0 0 3-3V9a3 3 0 0 1 3-3h5M17 3l3 3-3 3",
  connections: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  network: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  replicas: "M9 9h12v12H9zM15 5V3H3v12h2",
  stores: "M4 6c0-4 16-4 16 0v12c0 4-16 4-16 0zM4 6c0 4 16 4 16 0M4 12c0 4 16 4 16 0",
  access: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  prompt: "M4 6l6 6-6 6M13 18h7",
  good: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M8 12l3 3 5-6",
  warning: "M12 4l10 17H2zM12 10v5M12 18v.1",
  critical: "M8 3h8l5 5v8l-5 5H8l-5-5V8zM12 7.5v5.5M12 16.5v.1",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v6M12 7.5v.1",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  keys: "M2 6h20v12H2zM6 10h.1M10 10h.1M14 10h.1M18 10h.1M8 14h8",
  leave: "M10 4H4v16h6M10 12h11M17 8l4 4-4 4",
  close: "M6 6l12 12M18 6L6 18",
};

/** @param {string} name */
export function icon(name) {
  const d = PATHS[/** @type {keyof typeof PATHS} */ (name)] ?? PATHS.info;
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d }),
  );
}
