// Logs in, and shows the page that the address names. No address does more than show.

import { get, hasStatus } from "./lib/api.js";
import { closeDialogs } from "./lib/dialogs.js";
import { fill, h } from "./lib/dom.js";
import { poll, refreshNow, stopPolling } from "./lib/poller.js";
import { button, heading, refusal } from "./lib/widgets.js";
import { listenToKeys } from "./keys.js";
import { loginPage } from "./pages/login.js";
import { PAGES } from "./routes.js";
import { applyTheme, shell } from "./shell.js";

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
/** @type {ReturnType<typeof shell> | null} */
let frame = null;

/** @param {unknown} [error] Why the last try failed. */
function showLogin(error) {
  // The next user must not find what the last one saw or typed.
  const then = frame ? async () => location.reload() : enter;
  if (!frame && root.querySelector(".login")) return;
  frame = null;
  stopPolling();
  closeDialogs();
  document.title = "Log in · Baton";
  root.replaceChildren(loginPage(then, hasStatus(error, 401) ? undefined : error));
  root.querySelector("input")?.focus();
}

async function enter() {
  frame = shell(await get("login"), () => showLogin());
  root.replaceChildren(frame.node);
  route();
}

function route() {
  if (!frame) return;
  const { main, me, mark, setLive } = frame;
  const [, name = "", query] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const found = PAGES.find((it) => it.name === (name || "overview"));
  /** @type {Page} */
  const page = found?.open(new URLSearchParams(query), me) ?? {
    title: "Not found",
    node: heading("No such page", "Choose one from the menu."),
  };
  const trouble = h("div", "trouble");
  closeDialogs();
  mark(found?.under ?? found?.name);
  document.title = `${page.title} · ${me.manager} · Baton`;
  main.replaceChildren(trouble, page.node);
  scrollTo(0, 0);
  const wanted = main.querySelector("[autofocus]");
  (wanted instanceof HTMLElement ? wanted : main).focus({ preventScroll: true });
  let hasShown = false;
  poll(page.refresh ?? (async () => {}), (error) => {
    if (hasStatus(error, 401)) return showLogin();
    hasShown ||= !error;
    // Old figures must not pass for new.
    page.node.classList.toggle("stale", Boolean(error));
    page.node.hidden = !hasShown;
    fill(trouble, error ? refusal(error, button("Try again", refreshNow, "small")) : null);
    setLive(!hasStatus(error, 0));
  });
}

applyTheme();
listenToKeys();
addEventListener("hashchange", route);
addEventListener("logged-out", () => showLogin());
enter().catch(showLogin);
