// The REST API. The login is a cookie that no script can read.

const PATIENCE_MS = 70_000;

export class Refused extends Error {
  /** @param {number} status 0 if there was no answer. @param {Problem} problem */
  constructor(status, problem) {
    super(problem.cause);
    this.status = status;
    this.problem = problem;
  }
}

/** @param {unknown} error @param {number} status */
export function hasStatus(error, status) {
  return error instanceof Refused && error.status === status;
}

/** @param {string} cause @param {string} remedy */
export function mistake(cause, remedy) {
  return new Refused(400, { code: 0, object: "", cause, remedy });
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function request(method, path, body) {
  const headers = { "Baton-Console": "1", ...(body && { "Content-Type": "application/json" }) };
  const options = { method, headers, body: body && JSON.stringify(body) };
  let status = 0;
  let answer = null;
  try {
    const response = await fetch(`api/v1/${path}`, {
      ...options,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const text = await response.text();
    answer = text ? JSON.parse(text, keepingDigits(path)) : null;
    if (response.ok) return answer;
    status = response.status;
  } catch {
    // A broken connection and a proxy's own error page mean the same here.
  }
  const remedy = "Check that it is running, and that this machine can reach it.";
  throw new Refused(
    status,
    answer?.error ?? { code: 0, object: "", cause: "The queue manager does not answer", remedy },
  );
}

/**
 * A message's 64-bit numbers are kept as text, since JavaScript would round them.
 * @param {string} path
 * @returns {((name: string, value: any, context?: {source?: string}) => unknown) | undefined}
 */
function keepingDigits(path) {
  if (!path.includes("/messages")) return undefined;
  return (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/** @param {string} path @param {Record<string, string | number | boolean | undefined>} [query] */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return request("GET", text ? `${path}?${text}` : path);
}

/** @param {string} name @param {object} [fields] */
export function command(name, fields = {}) {
  return request("POST", "commands", { command: name, ...fields });
}

/** @param {string} queue @param {string} rest */
export function queuePath(queue, rest) {
  return `queues/${encodeURIComponent(queue)}/${rest}`;
}

/** @param {{limit?: number, queue?: string, topics?: boolean}} [choice] @returns {Promise<Figures>} */
export function briefFigures(choice = { limit: 0 }) {
  return get("figures/brief", choice);
}

/**
 * For a part of a page that the user may lack the right to. It gives `null` then, and does not ask
 * again, since each refusal is audited.
 * @template T
 * @param {() => Promise<T>} ask
 * @returns {() => Promise<T | null>}
 */
export function ifPermitted(ask) {
  let isRefused = false;
  return async () => {
    try {
      return isRefused ? null : await ask();
    } catch (error) {
      isRefused = hasStatus(error, 403);
      if (isRefused) return null;
      throw error;
    }
  };
}
