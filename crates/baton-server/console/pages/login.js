import { hasStatus, mistake, request } from "../lib/api.js";
import { valuesOf } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { refusal, withCode } from "../lib/widgets.js";

/** @param {() => Promise<void>} enter @param {unknown} [error] What went wrong before. */
export function loginPage(enter, error) {
  const trouble = h("div", "", error ? refusal(error) : null);
  const field = (
    /** @type {string} */ label,
    /** @type {import("../lib/dom.js").Attributes} */ attributes,
  ) => h("label", "field", h("span", "", label), h("input", { required: true, ...attributes }));
  const form = h(
    "form",
    "card stack",
    h("h1", "brand", h("img", { src: "console/logo.svg", alt: "" }), "Log in to Baton"),
    field("User", {
      name: "user",
      autocomplete: "username",
      autocapitalize: "off",
      spellcheck: "false",
    }),
    field("Password", { name: "password", type: "password", autocomplete: "current-password" }),
    trouble,
    h("button", "button primary", "Log in"),
    h(
      "small",
      "muted",
      withCode("The password of `admin` is in `admin.secret`, in the data directory."),
    ),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await request("POST", "login", valuesOf(form));
      await enter();
    } catch (error) {
      const isExposed = location.protocol === "http:" && !isSecureContext;
      const remedy = isExposed
        ? "Passwords need TLS, unless they come from the same machine."
        : "Check the user and the password.";
      fill(trouble, refusal(hasStatus(error, 401) ? mistake("The login failed", remedy) : error));
    }
  };
  return h("div", "login", form);
}
