import { accessPage } from "./pages/access.js";
import { alertsPage } from "./pages/alerts.js";
import { connectionsPage } from "./pages/connections.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { networkPage } from "./pages/network.js";
import { overviewPage } from "./pages/overview.js";
import { promptPage } from "./pages/prompt.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { replicasPage } from "./pages/replicas.js";
import { storesPage } from "./pages/stores.js";
import { subscriptionsPage } from "./pages/subscriptions.js";
import { topicsPage } from "./pages/topics.js";
import { tracePage } from "./pages/trace.js";

/**
 * @typedef {object} Route
 * @property {string} name
 * @property {(query: URLSearchParams, me: Whoami) => Page} open
 * @property {string} [label] In the menu.
 * @property {string} [key] After `g`, it leads here.
 * @property {string} [section] It begins this part of the menu.
 * @property {string} [under] The menu's entry for a page that has none.
 */

/** @type {Route[]} */
export const PAGES = [
  { name: "overview", open: overviewPage, label: "Overview", key: "o" },
  { name: "alerts", open: alertsPage, label: "Alerts", key: "a" },
  { name: "queues", open: queuesPage, label: "Queues", key: "q", section: "Messaging" },
  { name: "queue", open: queuePage, under: "queues" },
  { name: "topics", open: topicsPage, label: "Topics", key: "t" },
  { name: "subscriptions", open: subscriptionsPage, label: "Subscriptions", key: "b" },
  { name: "dead-letters", open: deadLettersPage, label: "Dead letters", key: "d" },
  { name: "trace", open: tracePage, label: "Trace", key: "m" },
  {
    name: "connections",
    open: connectionsPage,
    label: "Connections",
    key: "c",
    section: "Infrastructure",
  },
  { name: "network", open: networkPage, label: "Network", key: "n" },
  { name: "replicas", open: replicasPage, label: "Replicas", key: "r" },
  { name: "stores", open: storesPage, label: "Stores", key: "s" },
  {
    name: "access",
    open: accessPage,
    label: "Users and grants",
    key: "u",
    section: "Administration",
  },
  { name: "prompt", open: promptPage, label: "Prompt", key: "p" },
];
