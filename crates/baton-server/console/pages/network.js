import { briefFigures, command, get } from "../lib/api.js";
import { ask, attempt } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, duration } from "../lib/format.js";
import { actions, numeric, table } from "../lib/table.js";
import { badge, button, card, heading, sentence, withCode } from "../lib/widgets.js";
import { bridgeMap, hubMap } from "../parts/map.js";

/** @typedef {Gateway & {family: string}} Link */
/** @typedef {Figures["channels"][0]} Channel */

/** @type {Record<string, Tone>} */
const TONES = { running: "good", connecting: "info", retrying: "warning", stopped: "critical" };
const toneOf = (/** @type {Link} */ it) => TONES[it.state] ?? "plain";

/** @param {string} kind `gateway` or `channel`. @param {{name: string, family?: string}} fields @param {string} text */
function stopButton(kind, fields, text) {
  const stop = () => command(`${kind}_stop`, fields).then(() => `Stopped ${fields.name}`);
  return button(
    "Stop",
    () => ask({ title: `Stop ${fields.name}?`, verb: "Stop", text, destroys: true }, stop),
    "small danger",
  );
}

/** @param {string} kind @param {{name: string, family?: string}} fields */
function startButton(kind, fields) {
  return button(
    "Start",
    () => attempt(() => command(`${kind}_start`, fields).then(() => `Started ${fields.name}`)),
    "small",
  );
}

/** @param {Link} link */
function linkButtons({ family, name, state, type, attributes }) {
  const ping = async () => {
    const { manager, round_trip_us } = await command("gateway_ping", { family, name });
    return `${manager} answered in ${duration(round_trip_us / 1000)}`;
  };
  return [
    attributes.url &&
      ["sender", "route"].includes(type) &&
      button("Ping", () => attempt(ping), "small"),
    ["stopped", "retrying"].includes(state) && startButton("gateway", { family, name }),
    state !== "stopped" &&
      stopButton(
        "gateway",
        { family, name },
        "Its messages wait until it is started, also through a restart.",
      ),
  ];
}

/** @type {import("../lib/table.js").Column<Link>[]} */
const LINKS = [
  {
    title: "Name",
    value: (it) => `${it.name} ${it.type}`,
    cell: (it) => [h("span", "name", it.name), h("small", "muted", it.type)],
  },
  { title: "State", value: (it) => it.state, cell: (it) => badge(it.state, toneOf(it)) },
  {
    title: "Far end",
    kind: "wide",
    value: (it) => it.partner ?? it.attributes.url ?? "",
    cell: ({ partner, attributes, problem }) => [
      partner ?? attributes.url,
      problem && h("small", "muted", sentence(problem.cause), " ", withCode(problem.remedy)),
    ],
  },
  numeric("Backlog", (it) => it.backlog),
  numeric("Sent", (it) => it.counts.sent ?? null),
  numeric("Received", (it) => it.counts.received ?? null),
  actions(linkButtons),
];

/** @type {import("../lib/table.js").Column<Channel>[]} */
const CHANNELS = [
  { title: "Name", value: (it) => it.name, cell: (it) => h("span", "name", it.name) },
  {
    title: "State",
    value: (it) => (it.stopped ? "stopped" : "open"),
    cell: (it) => (it.stopped ? badge("stopped", "critical") : badge("open", "good")),
  },
  numeric("Connections", (it) => it.connections),
  actions(({ name, stopped }) =>
    stopped
      ? startButton("channel", { name })
      : stopButton(
          "channel",
          { name },
          "Its connections are ended, and new ones are refused until it is started. This console may be using it.",
        ),
  ),
];

/** @type {import("../lib/table.js").Column<Bridge>[]} */
const BRIDGES = [
  { title: "Source", value: (it) => it.source },
  { title: "Target", value: (it) => it.target },
  {
    title: "Selector",
    value: (it) => it.selector,
    cell: (it) => it.selector && h("code", "", it.selector),
  },
  actions(({ source, target }) => {
    const question = {
      title: "Delete this bridge?",
      verb: "Delete",
      text: `${target} gets no more copies from ${source}.`,
      destroys: true,
    };
    return button(
      "Delete",
      () =>
        ask(question, () =>
          command("bridge_delete", { source, target }).then(() => "Deleted the bridge"),
        ),
      "small danger",
    );
  }),
];

function newBridge() {
  const hint = "queue:NAME or topic:NAME";
  const fields = [
    { name: "source", label: "Source", hint },
    { name: "target", label: "Target", hint },
    { name: "selector", label: "Selector", optional: true },
  ];
  return ask({ title: "New bridge", verb: "Create", fields }, (it) =>
    command("bridge_create", { ...it, selector: it.selector || null }).then(
      () => "Created the bridge",
    ),
  );
}

/** @param {Link} link @returns {import("../parts/map.js").Spoke} */
function spoke(link) {
  const { name, type, state, partner, backlog } = link;
  const beyond = link.reaches.map((it) => it.server).filter((server) => server !== name);
  const note = [
    type,
    partner && partner !== name && `${type === "receiver" ? "from" : "to"} ${partner}`,
    beyond.length > 0 && `and on to ${beyond.join(", ")}`,
  ];
  const label = backlog ? `${state}, ${count(backlog)} waiting` : state;
  return {
    title: name,
    note: note.filter(Boolean).join(" "),
    tone: toneOf(link),
    label,
    twoWay: link.family !== "channel",
  };
}

/** @param {Channel} channel @returns {import("../parts/map.js").Spoke} */
function clients({ name, connections, stopped }) {
  const tone = stopped ? "critical" : connections ? "good" : "plain";
  return {
    title: name,
    note: "client channel",
    tone,
    label: stopped ? "stopped" : counted(connections, "connection"),
  };
}

/** @returns {Page} */
export function networkPage() {
  const maps = h("div", "stack");
  const links = table({
    title: "Message channels, routes and transports",
    noun: "links",
    columns: LINKS,
    key: (it) => `${it.family} ${it.name}`,
  });
  const channels = table({
    title: "Client channels",
    noun: "channels",
    columns: CHANNELS,
    key: (it) => it.name,
  });
  const tools = button("New bridge", newBridge);
  const bridges = table({
    title: "Bridges",
    noun: "bridges",
    columns: BRIDGES,
    key: (it) => `${it.source} ${it.target}`,
    tools,
  });

  async function refresh() {
    /** @type {Bridge[]} */
    const allBridges = await get("bridges");
    const figures = await briefFigures();
    const all = figures.gateways.map(({ family, status }) => ({ ...status, family }));
    const inbound = [
      ...figures.channels.map(clients),
      ...all.filter((it) => it.type === "receiver").map(spoke),
    ];
    const outbound = all.filter((it) => it.type !== "receiver").map(spoke);
    const centre = {
      title: figures.status.name,
      note: "this queue manager",
      tone: /** @type {Tone} */ ("info"),
    };
    fill(
      maps,
      card("Channels and routes", hubMap(centre, inbound, outbound)),
      allBridges.length > 0 && card("Bridged destinations", bridgeMap(allBridges)),
    );
    links.show(all);
    channels.show(figures.channels);
    bridges.show(allBridges);
  }

  const top = heading("Network", "How messages come in, go out and are copied.");
  return {
    title: "Network",
    node: h("div", "stack", top, maps, links.node, channels.node, bridges.node),
    refresh,
  };
}
