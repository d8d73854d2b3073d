import { Refused, hasStatus, request } from "../lib/api.js";
import { ask, report } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { heading, reasonOf, tabs } from "../lib/widgets.js";

const MOST_ENTRIES = 400;
/** EMS's shell asks for itself. */
const DESTRUCTIVE_MQSC = /^\s*(delete|clear|purge|stop|reset|resolve)\b/i;
const EXAMPLES = { mqsc: "DISPLAY QLOCAL(*) CURDEPTH", ems: "show queues" };

/** They outlast the page, but not the tab: a command may hold a password. */
const SESSIONS = {
  mqsc: {
    log: h("div", { role: "log", tabindex: 0, "aria-label": "Output" }),
    history: /** @type {string[]} */ ([]),
  },
  ems: {
    log: h("div", { role: "log", tabindex: 0, "aria-label": "Output" }),
    history: /** @type {string[]} */ ([]),
  },
};

/** In MQSC, a line that ends in + or - goes on. @param {string} text @param {boolean} isMqsc */
function commandsOf(text, isMqsc) {
  const lines = text
    .split("\n")
    .filter((line) => line.trim() && !line.startsWith(isMqsc ? "*" : "#"));
  return isMqsc
    ? lines
        .join("\n")
        .split(/(?<![+-][ \t]*)\n/)
        .filter(Boolean)
    : lines;
}

/** @param {string} text */
function confirmed(text) {
  return ask(
    { title: "Run this command?", verb: "Run", text: h("code", "", text), destroys: true },
    async () => {},
  );
}

/** @param {"mqsc" | "ems"} language @param {string} text @returns {Promise<{output: string, failed: boolean}>} */
async function run(language, text) {
  const declined = { output: "Nothing was done.", failed: true };
  if (language === "mqsc" && DESTRUCTIVE_MQSC.test(text) && !(await confirmed(text)))
    return declined;
  try {
    const answer = await request("POST", language, { text });
    if (!answer.needs_confirmation) return answer;
    return (await confirmed(text))
      ? await request("POST", language, { text, confirmed: true })
      : declined;
  } catch (error) {
    if (hasStatus(error, 401)) report(error);
    const lines =
      error instanceof Refused
        ? [reasonOf(error.problem), error.problem.cause, error.problem.remedy]
        : [error];
    return { output: lines.filter(Boolean).join("\n"), failed: true };
  }
}

/** @param {URLSearchParams} query @param {Whoami} me @returns {Page} */
export function promptPage(query, me) {
  const language = query.get("view") === "ems" ? "ems" : "mqsc";
  const { log, history } = SESSIONS[language];
  const line = h("textarea", {
    rows: 1,
    "aria-label": "Command",
    placeholder: EXAMPLES[language],
    spellcheck: "false",
    autofocus: true,
  });
  const form = h(
    "form",
    "",
    h("span", "mono muted", `${me.manager}>`),
    line,
    h("button", "button primary", "Run"),
  );
  let [recalled, isBusy] = [history.length, false];

  /** @param {string} text @param {string} kind */
  function print(text, kind) {
    log.append(h("pre", kind, text));
    while (log.childElementCount > MOST_ENTRIES) log.firstChild?.remove();
    log.scrollTop = log.scrollHeight;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy || !line.value.trim()) return;
    const commands = commandsOf(line.value, language === "mqsc");
    [recalled, isBusy] = [history.push(line.value), true];
    line.value = "";
    for (const [at, text] of commands.entries()) {
      print(`> ${text}`, "typed");
      const { output, failed } = await run(language, text);
      print(output, failed ? "failed" : "");
      if (!failed) continue;
      if (at + 1 < commands.length) print("The commands after it were not run.", "failed");
      break;
    }
    isBusy = false;
    line.focus();
  };

  line.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) form.requestSubmit();
    else if (step && !line.value.includes("\n")) {
      recalled = Math.max(0, Math.min(history.length, recalled + step));
      line.value = history[recalled] ?? "";
    } else return;
    event.preventDefault();
  };

  const top = heading(
    "Prompt",
    "Enter runs a command, Shift+Enter adds a line, and ↑ recalls one.",
  );
  const views = tabs(
    "prompt",
    [
      ["mqsc", "MQSC"],
      ["ems", "EMS"],
    ],
    language,
  );
  return {
    title: "Prompt",
    node: h("div", "stack", top, views, h("div", "card terminal", log, form)),
  };
}
