import { command, get } from "../lib/api.js";
import { ask, openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { actions, numeric, table } from "../lib/table.js";
import { badge, button, heading, notice, tabs } from "../lib/widgets.js";

/** @typedef {import("../lib/dialogs.js").Field} Field */

/** @type {Field} */
const PASSWORD = { name: "password", label: "Password", kind: "password" };
/** @type {Field[]} */
const OBJECT = [
  { name: "kind", label: "On", options: ["queue", "topic", "manager"] },
  { name: "object", label: "Its name", optional: true, hint: "The queue manager needs none." },
];
const RIGHTS =
  "Queue: send, receive, browse. Topic: publish, subscribe, durable, use_durable. Either: create. Manager: connect. Any: view, administer.";

/** @param {Record<string, string>} values */
const objectOf = ({ kind, object }) => (kind === "manager" ? kind : { [kind]: object });
/** @param {Grant["to"] | Grant["on"]} part */
const inWords = (part) =>
  part === "manager" ? "the queue manager" : Object.entries(part).flat().join(" ");
/** @param {string[]} names */
const badges = (names) =>
  h(
    "span",
    "row",
    names.map((name) => badge(name)),
  );

/** @param {"user" | "group"} kind @param {Field[]} fields */
function create(kind, fields) {
  const all = [
    { name: "name", label: "Name" },
    ...fields,
    { name: "description", label: "Description", optional: true },
  ];
  return ask({ title: `New ${kind}`, verb: "Create", fields: all }, async ({ name, ...given }) => {
    await command(`${kind}_create`, {
      name,
      attributes: Object.fromEntries(Object.entries(given).filter(([, it]) => it)),
    });
    return `Created ${name}`;
  });
}

/** @param {"user" | "group"} kind @param {string} name @param {string} text */
function deleteButton(kind, name, text) {
  const remove = () => command(`${kind}_delete`, { name }).then(() => `Deleted ${name}`);
  return button(
    "Delete",
    () =>
      ask({ title: `Delete the ${kind} ${name}?`, verb: "Delete", text, destroys: true }, remove),
    "small danger",
  );
}

/** @param {User} user */
function userButtons({ name, enabled }) {
  const alter = (/** @type {object} */ attributes) =>
    command("user_alter", { name, attributes }).then(() => `Altered ${name}`);
  const [verb, text] = enabled
    ? ["Disable", "Its connections are ended."]
    : ["Enable", "It may log in again."];
  return [
    button(
      "Set password",
      () => ask({ title: `New password for ${name}`, verb: "Set", fields: [PASSWORD] }, alter),
      "small",
    ),
    button(
      verb,
      () =>
        ask({ title: `${verb} ${name}?`, verb, text, destroys: enabled }, () =>
          alter({ enabled: !enabled }),
        ),
      "small",
    ),
    deleteButton("user", name, "Its grants and memberships go too, and its connections are ended."),
  ];
}

function users() {
  /** @type {import("../lib/table.js").Column<User>[]} */
  const columns = [
    {
      title: "User",
      value: (it) => it.name,
      cell: (it) =>
        h("span", "row", h("span", "name", it.name), !it.enabled && badge("disabled", "warning")),
    },
    { title: "Description", value: (it) => it.description },
    {
      title: "Logs in by",
      value: (it) =>
        [it.has_password && "password", it.subject && "certificate"].filter(Boolean).join(", "),
    },
    { title: "Groups", value: (it) => it.groups.join(" "), cell: (it) => badges(it.groups) },
    numeric("Connections", (it) => it.connections),
    actions(userButtons),
  ];
  const tools = button(
    "New user",
    () => create("user", [{ ...PASSWORD, optional: true }]),
    "primary",
  );
  return table({ noun: "users", columns, key: (it) => it.name, sortBy: "User", tools });
}

function groups() {
  const field = {
    name: "members",
    label: "Members",
    optional: true,
    hint: "Users, with commas between them.",
  };
  const edit = (/** @type {Group} */ { name, members }) =>
    ask(
      {
        title: `Members of ${name}`,
        verb: "Save",
        fields: [{ ...field, value: members.join(",") }],
      },
      (attributes) => command("group_alter", { name, attributes }).then(() => `Altered ${name}`),
    );
  /** @type {import("../lib/table.js").Column<Group>[]} */
  const columns = [
    { title: "Group", value: (it) => it.name, cell: (it) => h("span", "name", it.name) },
    { title: "Description", value: (it) => it.description },
    { title: "Members", value: (it) => it.members.join(", "), kind: "wide" },
    actions((it) => [
      button("Edit", () => edit(it), "small"),
      deleteButton("group", it.name, "Its grants go too."),
    ]),
  ];
  const tools = button("New group", () => create("group", [field]), "primary");
  return table({ noun: "groups", columns, key: (it) => it.name, sortBy: "Group", tools });
}

function newGrant() {
  const fields = [
    { name: "holder", label: "To", options: ["user", "group"] },
    { name: "name", label: "Named" },
    ...OBJECT,
    { name: "rights", label: "Rights", hint: RIGHTS },
  ];
  return ask({ title: "New grant", verb: "Grant", fields }, async (it) => {
    await command("grant", {
      grant: {
        to: { [it.holder]: it.name },
        on: objectOf(it),
        rights: it.rights.split(/[\s,]+/).filter(Boolean),
      },
    });
    return `Granted to ${it.name}`;
  });
}

function check() {
  const fields = [
    { name: "user", label: "User" },
    { name: "right", label: "Right", hint: RIGHTS },
    ...OBJECT,
  ];
  return ask({ title: "Check a right", verb: "Check", fields }, async (it) => {
    const decision = await command("auth_check", {
      user: it.user,
      right: it.right.trim(),
      on: objectOf(it),
    });
    const why = [h("p", "", decision.rule), decision.command && h("code", "", decision.command)];
    const verdict = decision.allowed
      ? notice("good", "Allowed", why)
      : notice("warning", "Not allowed", why);
    openDialog(`${it.user}: ${it.right} on ${inWords(objectOf(it))}`, h("div", "stack", verdict));
  });
}

function grants() {
  const revoke = (/** @type {Grant} */ grant) => {
    const text = `The ${inWords(grant.to)} loses ${grant.rights.join(", ")} on ${inWords(grant.on)}, at once.`;
    return ask({ title: "Revoke this grant?", verb: "Revoke", text, destroys: true }, () =>
      command("revoke", { grant }).then(() => "Revoked"),
    );
  };
  /** @type {import("../lib/table.js").Column<Grant>[]} */
  const columns = [
    { title: "To", value: (it) => inWords(it.to) },
    { title: "On", value: (it) => inWords(it.on) },
    { title: "Rights", value: (it) => it.rights.join(" "), cell: (it) => badges(it.rights) },
    actions((it) => button("Revoke", () => revoke(it), "small danger")),
  ];
  const tools = [button("Check a right", check), button("New grant", newGrant, "primary")];
  return table({
    noun: "grants",
    columns,
    key: (it) => JSON.stringify([it.to, it.on]),
    sortBy: "To",
    tools,
  });
}

/** @param {URLSearchParams} query @param {Whoami} me @returns {Page} */
export function accessPage(query, me) {
  const view = ["groups", "grants"].find((it) => it === query.get("view")) ?? "users";
  const list = view === "groups" ? groups() : view === "grants" ? grants() : users();
  const note = me.dev
    ? "In development mode, every client has every right."
    : "Everything is denied unless it is granted.";
  const views = tabs(
    "access",
    [
      ["users", "Users"],
      ["groups", "Groups"],
      ["grants", "Grants"],
    ],
    view,
  );
  return {
    title: "Users and grants",
    node: h("div", "stack", heading("Users and grants", note), views, list.node),
    refresh: () => get(view).then((all) => list.show(all)),
  };
}
