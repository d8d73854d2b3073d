// Forms, confirmations and the word on what came of them.

import { hasStatus, mistake } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { refreshNow } from "./poller.js";
import { button, iconButton, refusal } from "./widgets.js";

const TOAST_MS = 5000;

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} [value]
 * @property {string} [hint]
 * @property {boolean} [optional]
 * @property {"password" | "lines"} [kind]
 * @property {string[]} [options]
 */

/** @param {string} text */
export function toast(text) {
  const shown = h("div", "toast", icon("good"), h("span", "", text));
  document.getElementById("toasts")?.append(shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** @param {string} title @param {Child} body @param {string} [kind] */
export function openDialog(title, body, kind = "") {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = h(
    "dialog",
    { class: kind, "aria-label": title },
    h("header", "", h("h2", "", title), close),
    body,
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

/** @param {Field} field */
export function input({ name, label, value = "", hint, optional, kind, options }) {
  const common = { name, required: !optional, spellcheck: "false" };
  const typed =
    kind === "password"
      ? { type: "password", autocomplete: "new-password" }
      : { autocomplete: "off" };
  const control = options
    ? h(
        "select",
        common,
        options.map((option) => h("option", { value: option, selected: option === value }, option)),
      )
    : kind === "lines"
      ? h("textarea", { ...common, rows: 4 }, value)
      : h("input", { ...common, ...typed, value });
  const title = h("span", "", label, optional && h("span", "faint", " optional"));
  return h("label", "field", title, control, hint && h("small", "muted", hint));
}

/** @param {HTMLFormElement} form */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/**
 * Asks, then acts. A refusal is shown in the form, which keeps what was typed.
 * @param {{title: string, verb: string, text?: Child, fields?: Field[], destroys?: boolean}} question
 * @param {(values: Record<string, string>) => Promise<string | void>} act Gives the words for a toast.
 * @returns {Promise<boolean>} Whether it was done.
 */
export function ask({ title, verb, text, fields = [], destroys }, act) {
  const trouble = h("div");
  const submit = h("button", `button ${destroys ? "danger solid" : "primary"}`, verb);
  const cancel = button("Cancel", () => dialog.close());
  const body = h("div", "stack", text && h("p", "", text), fields.map(input), trouble);
  const form = h("form", "", body, h("footer", "row", cancel, submit));
  let [isBusy, isDone] = [false, false];
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    submit.ariaBusy = "true";
    try {
      const outcome = await act(valuesOf(form));
      isDone = true;
      dialog.close();
      if (outcome) toast(outcome);
      refreshNow();
    } catch (error) {
      if (dialog.open && !hasStatus(error, 401)) fill(trouble, refusal(error));
      else report(error);
    }
    isBusy = false;
    submit.ariaBusy = null;
  };
  const dialog = openDialog(title, form);
  // A stray Enter must not destroy anything.
  const first = /** @type {HTMLElement | null} */ (body.querySelector("input, select, textarea"));
  (destroys ? cancel : (first ?? submit)).focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(isDone)));
}

/** @param {unknown} error */
export function report(error) {
  if (hasStatus(error, 401)) dispatchEvent(new Event("logged-out"));
  else openDialog("That was not done", h("div", "stack", refusal(error)));
}

/** For what needs no question. @param {() => Promise<string | void>} act Gives the words for a toast. */
export async function attempt(act) {
  try {
    const outcome = await act();
    if (outcome) toast(outcome);
    refreshNow();
  } catch (error) {
    report(error);
  }
}

/** @param {string} text Lines of `name=value`. */
export function pairsOf(text) {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const at = line.indexOf("=");
      if (at < 1)
        throw mistake(`The line “${line}” is not name=value`, "Write one such pair on each line.");
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }),
  );
}

/** @param {string} example @returns {Field} */
export function attributesField(example) {
  const hint = `One name=value on each line, such as ${example}`;
  return { name: "attributes", label: "Attributes", kind: "lines", optional: true, hint };
}
