// Rates and percentiles come from successive looks at counters. Only this tab remembers them.

/** As `Histogram::BOUNDS_US`, in milliseconds. */
const BOUNDS_MS = [0.25, 1, 2.5, 5, 10, 25, 100, 250, 1000, 10_000, 60_000, 600_000];
export const SPAN_MS = 300_000;

/** @typedef {{at: number, values: Record<string, number | null>}} Sample */

/** @param {number} now @param {number | null | undefined} before @param {number} seconds */
export function perSecond(now, before, seconds) {
  // A restart sets counters back.
  return typeof before === "number" && now >= before && seconds > 0
    ? (now - before) / seconds
    : null;
}

/**
 * The bound, in milliseconds, that this share of what happened between two looks did not pass.
 * @param {Histogram} now @param {Histogram | undefined} before @param {number} share
 */
export function percentile(now, before, share) {
  const counts = now.counts.map((count, at) => count - (before?.counts[at] ?? 0));
  let left = Math.ceil(counts.reduce((sum, count) => sum + count) * share);
  if (left <= 0 || counts.some((count) => count < 0)) return null;
  return BOUNDS_MS[
    Math.min(
      counts.findIndex((count) => (left -= count) <= 0),
      BOUNDS_MS.length - 1,
    )
  ];
}

/** Tells what came before each look. @template {{at: number}} Look */
export class Looks {
  /** @type {Look | undefined} */
  #last;
  /** @type {Look | undefined} */
  #before;

  /** @param {Look} look */
  next(look) {
    // After an action, a page looks again too soon for a rate to mean much.
    if (!this.#last || !this.#before || look.at - this.#last.at >= 500) this.#before = this.#last;
    this.#last = look;
    // An average over a long absence is not the present rate.
    const before = this.#before && look.at - this.#before.at < 60_000 ? this.#before : undefined;
    return { before, seconds: before ? (look.at - before.at) / 1000 : 0 };
  }
}

/** @param {Sample[]} samples @param {number} at @param {Sample["values"]} values */
export function record(samples, at, values) {
  samples.push({ at, values });
  samples.splice(
    0,
    samples.findIndex((sample) => sample.at >= at - SPAN_MS),
  );
  return values;
}

/** @typedef {QueueFigures & {putRate: number | null, getRate: number | null}} RatedQueue */

/** @param {Figures} figures @param {{before?: Figures, seconds: number}} since @returns {RatedQueue[]} */
export function withRates(figures, { before, seconds }) {
  const earlier = new Map(before?.queues.map((queue) => [queue.name, queue]));
  return figures.queues.map((queue) => ({
    ...queue,
    putRate: perSecond(queue.enqueued, earlier.get(queue.name)?.enqueued, seconds),
    getRate: perSecond(queue.dequeued, earlier.get(queue.name)?.dequeued, seconds),
  }));
}
