// Numbers and times, for people.

export const NONE = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {number | null | undefined} Maybe */

/** @param {(value: number) => string} format @returns {(value: Maybe) => string} */
const orNone = (format) => (value) => (typeof value === "number" ? format(value) : NONE);

export const count = orNone((value) => WHOLE.format(value));
export const short = orNone((value) => SHORT.format(value));
export const rate = orNone((value) =>
  value > 0 && value < 9.95 ? value.toFixed(1) : WHOLE.format(value),
);
export const percent = orNone((value) => `${SHORT.format(Math.round(value * 10) / 10)}%`);

export const bytes = orNone((value) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

export const duration = orNone((ms) => {
  if (ms < 1000) return `${SHORT.format(Math.max(ms, 0))} ms`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10} s`;
  const [seconds, minutes, hours, days] = [1e3, 6e4, 36e5, 864e5].map((unit) =>
    Math.floor(ms / unit),
  );
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return `${minutes} min${minutes < 10 && seconds % 60 ? ` ${seconds % 60} s` : ""}`;
  return days < 1 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
});

/** With the date, unless that is today. */
export const moment = orNone((at) => {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return String(at);
  const time = date.toLocaleTimeString("en-GB");
  return date.toDateString() === new Date().toDateString()
    ? time
    : `${date.toLocaleDateString("sv")} ${time}`;
});

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} name Such as `dead_letter`. */
export function words(name) {
  return name.replaceAll("_", " ");
}
