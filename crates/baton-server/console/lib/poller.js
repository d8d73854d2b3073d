// Keeps the one visible page fresh, and asks nothing while the tab is hidden.

import { Refused } from "./api.js";

const INTERVAL_MS = 2000;
/** The second look comes sooner, since a rate needs two. */
const FIRST_INTERVAL_MS = 1000;
/** A page whose refresh is slow waits this many times as long before the next. */
const IDLE_FACTOR = 8;
const LONGEST_INTERVAL_MS = 15_000;

/** @typedef {{refresh: () => Promise<void>, report: (error: unknown) => void, rounds: number, isBusy: boolean, isStale: boolean}} Task */

/** @type {Task | null} */
let current = null;
let timer = 0;

/** @param {Task["refresh"]} refresh @param {Task["report"]} report It gets `null` after a success. */
export function poll(refresh, report) {
  current = { refresh, report, rounds: 0, isBusy: false, isStale: false };
  refreshNow();
}

export function stopPolling() {
  current = null;
  clearTimeout(timer);
}

export async function refreshNow() {
  const task = current;
  clearTimeout(timer);
  if (!task || document.hidden) return;
  task.isStale = task.isBusy;
  if (task.isBusy) return;
  task.isBusy = true;
  const began = performance.now();
  const error = await task.refresh().then(
    () => null,
    (error) => error,
  );
  task.isBusy = false;
  if (task !== current) return;
  task.report(error);
  // Asking again would only fill the audit log.
  const isFinal = error instanceof Refused && error.status >= 400 && error.status < 500;
  if (task !== current || isFinal) return;
  const least = task.rounds++ === 0 ? FIRST_INTERVAL_MS : INTERVAL_MS;
  const pause = Math.min(
    LONGEST_INTERVAL_MS,
    Math.max(least, (performance.now() - began) * IDLE_FACTOR),
  );
  timer = setTimeout(refreshNow, task.isStale ? 0 : pause);
}

document.addEventListener("visibilitychange", refreshNow);
