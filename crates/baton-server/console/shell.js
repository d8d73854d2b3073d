// What surrounds every page: the menu, and who is logged in.

import { showKeys } from "./keys.js";
import { request } from "./lib/api.js";
import { attempt } from "./lib/dialogs.js";
import { fill, h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { stopPolling } from "./lib/poller.js";
import { address, iconButton } from "./lib/widgets.js";
import { PAGES } from "./routes.js";

const THEME = "baton-theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  // Switching back follows the system again.
  if ((localStorage.getItem(THEME) ?? system) !== system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
  applyTheme();
}

/** @param {Whoami} me @param {() => void} showLogin */
export function shell(me, showLogin) {
  const main = h("main", { tabindex: -1 });
  const menu = h("nav", { "aria-label": "Pages" });
  const live = h("small", "live");
  const logOut = () =>
    attempt(async () => {
      await request("DELETE", "login");
      // One more look would show a login form, which the reload would then wipe.
      stopPolling();
      // Nothing that this user saw or typed stays in memory.
      location.reload();
    });
  const role = me.dev ? "development mode" : me.administrator ? "administrator" : "by grants";
  const tools = [
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("keys", "Keyboard shortcuts", showKeys),
    me.by_cookie
      ? iconButton("leave", "Log out", logOut)
      : !me.dev && iconButton("access", "Log in", showLogin),
  ];
  const side = h(
    "aside",
    "",
    h("div", "brand", h("img", { src: "console/logo.svg", alt: "" }), h("strong", "", "Baton")),
    h("div", "manager", h("strong", { title: me.manager }, me.manager), live),
    menu,
    h(
      "div",
      "me",
      h("strong", { title: me.user }, me.user),
      h("small", "", role),
      h("div", "row", tools),
    ),
  );
  const skip = h(
    "button",
    { class: "skip button", onclick: () => main.focus() },
    "Skip to the page",
  );

  /** @param {string | undefined} current */
  function mark(current) {
    fill(
      menu,
      PAGES.filter((it) => it.label).map(({ name, label, section }) => [
        section && h("small", "", section),
        h(
          "a",
          { href: address(name), "aria-current": name === current ? "page" : null },
          icon(name),
          label,
        ),
      ]),
    );
  }

  /** @param {boolean} isLive */
  function setLive(isLive) {
    live.className = `live ${isLive ? "good" : "critical"}`;
    fill(live, isLive ? "connected" : "no answer");
  }

  return { node: h("div", "shell", skip, side, main), main, me, mark, setLive };
}
