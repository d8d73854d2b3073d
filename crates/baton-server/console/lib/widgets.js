// The small parts that pages are made of.

import { Refused } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

/** @param {string} page @param {Record<string, string>} [query] */
export function address(page, query = {}) {
  const text = new URLSearchParams(query).toString();
  return `#/${page}${text && "?"}${text}`;
}

/** @param {string} name @param {string} [label] */
export function queueLink(name, label = name) {
  return h("a", { class: "name", href: address("queue", { name }), title: name }, label);
}

/** @param {string[]} names */
export function queueLinks(names) {
  const more =
    names.length > 3 &&
    h("span", { class: "muted", title: names.join("\n") }, `+${names.length - 3}`);
  return h(
    "span",
    "row",
    names.slice(0, 3).map((name) => queueLink(name)),
    more,
  );
}

/** @param {number} id @param {string} [label] */
export function connectionLink(id, label = `#${id}`) {
  return h("a", { class: "name", href: address("connections", { id: String(id) }) }, label);
}

/** @param {string} label @param {() => unknown} onclick @param {string} [kind] `primary`, `danger`, `small`. */
export function button(label, onclick, kind = "") {
  return h("button", { type: "button", class: `button ${kind}`, onclick }, label);
}

/** @param {string} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  return h(
    "button",
    { type: "button", class: "icon-button", title: label, "aria-label": label, onclick },
    icon(name),
  );
}

/** @param {Child} text @param {Tone} [tone] */
export function badge(text, tone = "plain") {
  return h("span", `badge ${tone}`, text);
}

/** @param {Child} title @param {Child} note @param {Child[]} actions */
export function heading(title, note, ...actions) {
  return h(
    "header",
    "heading",
    h("div", "", h("h1", "", title), h("p", "muted row", note)),
    h("div", "row", actions),
  );
}

/** @param {Child} title @param {Child} body @param {Child[]} actions */
export function card(title, body, ...actions) {
  return h("section", "card", h("header", "", h("h2", "", title), h("div", "row", actions)), body);
}

/** @param {string} label @param {Child} value @param {Child} [note] */
export function tile(label, value, note) {
  return h(
    "div",
    "tile",
    h("span", "muted", label),
    h("strong", "", value),
    h("small", "muted", note),
  );
}

/** @param {number} used @param {number} most */
export function meter(used, most) {
  const share = Math.min(1, used / most);
  const tone = share >= 0.95 ? "critical" : share >= 0.8 ? "warning" : "info";
  const range = {
    role: "meter",
    "aria-label": "Used",
    "aria-valuenow": used,
    "aria-valuemax": most,
  };
  return h(
    "span",
    { class: `meter ${tone}`, ...range },
    h("span", { style: `width: ${share * 100}%` }),
  );
}

/** @param {{depth: number, max_depth: number}} queue */
export function fullness({ depth, max_depth }) {
  if (max_depth === 0) return h("span", "faint", "no limit");
  return h("span", "fullness", meter(depth, max_depth), h("span", "muted", count(max_depth)));
}

/** Those without a value are left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(
    ([, value]) => value !== null && value !== undefined && value !== false,
  );
  return h(
    "dl",
    "facts",
    known.map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value))),
  );
}

/** A remedy has its commands between backticks. @param {string} text */
export function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", "", part) : part));
}

/** @param {string} text */
export function sentence(text) {
  return /[.!?]$/.test(text) || !text ? text : `${text}.`;
}

/** @param {Tone} tone @param {Child} title @param {Child} text @param {Child[]} actions */
export function notice(tone, title, text, ...actions) {
  const words = h("div", "grow", h("strong", "", title), h("div", "", text));
  return h("div", `notice ${tone}`, icon(tone), words, h("div", "row", actions));
}

/** @param {Problem} problem */
export function reasonOf({ code, name, object }) {
  return [[code || "", name ?? ""].join(" ").trim(), object].filter(Boolean).join(": ");
}

/** @param {unknown} error @param {Child[]} actions */
export function refusal(error, ...actions) {
  const problem =
    error instanceof Refused
      ? error.problem
      : { code: 0, object: "", cause: String(error), remedy: "" };
  const reason = reasonOf(problem);
  const text = [
    reason && h("p", "", sentence(problem.cause)),
    h("p", "", withCode(problem.remedy)),
  ];
  const shown = notice("critical", reason || problem.cause, text, actions);
  shown.setAttribute("role", "alert");
  return shown;
}

/** @param {string} title @param {Child} [text] */
export function nothing(title, text) {
  return h("div", "nothing", h("strong", "", title), h("p", "muted", text));
}

/** A page's views, each with an address. @param {string} page @param {[string, string][]} views @param {string} chosen */
export function tabs(page, views, chosen) {
  const links = views.map(([view, label]) =>
    h(
      "a",
      { href: address(page, { view }), "aria-current": view === chosen ? "page" : null },
      label,
    ),
  );
  return h("nav", { class: "tabs", "aria-label": "Views" }, links);
}

/** One of a few, chosen in place. @param {string[]} labels @param {string} first @param {(label: string) => void} choose */
export function choice(labels, first, choose) {
  const node = h("div", { class: "choice", role: "group" });
  const show = (/** @type {string} */ chosen) => {
    fill(
      node,
      labels.map((label) =>
        h(
          "button",
          { type: "button", "aria-pressed": String(label === chosen), onclick: () => show(label) },
          label,
        ),
      ),
    );
    choose(chosen);
  };
  show(first);
  return node;
}
