// The API's answers, as far as the console reads them. /api/v1/openapi.json has them in full.

type Child = Node | string | number | false | null | undefined | Child[];
type Tone = "good" | "warning" | "critical" | "info" | "plain";

interface Page {
  title: string;
  node: HTMLElement;
  /** Called at once, and then again and again while the page is visible. */
  refresh?: () => Promise<void>;
}

interface Whoami {
  user: string;
  manager: string;
  administrator: boolean;
  dev: boolean;
  by_cookie: boolean;
}
interface Problem {
  code: number;
  name?: string;
  object: string;
  cause: string;
  remedy: string;
}
interface Handled {
  done: number;
  left: [string, Problem][];
}
interface Histogram {
  counts: number[];
  sum_us: number;
}

interface Figures {
  at: number;
  status: {
    name: string;
    version: string;
    role: string;
    state: string;
    epoch: number;
    uptime_ms: number;
    queues: number;
    messages: number;
    connections: number;
    units_of_work: number;
  };
  enqueued: number;
  dequeued: number;
  latency: Histogram;
  max_connections: number;
  failed_logins: number;
  oldest_unit: { age_ms: number } | null;
  refusals: { recent: RecentRefusal[] }[];
  queues: QueueFigures[];
  topics: { name: string; published: number }[];
  channels: { name: string; connections: number; stopped: boolean }[];
  gateways: { family: string; status: Gateway }[];
  stores: { name: string; syncs: Histogram }[];
  host: Host | null;
  group: Replicas | null;
}
interface RecentRefusal {
  at: number;
  count: number;
  refusal: Problem;
  user: string;
  address: string;
}
interface Host {
  cores: number;
  cpu_ms: number | null;
  resident_bytes: number | null;
  memory_bytes: number | null;
  open_files: number | null;
  max_open_files: number | null;
  disk_bytes: number | null;
  disk_free_bytes: number | null;
}
interface QueueFigures {
  name: string;
  purpose: string;
  topic: string | null;
  subscription: string | null;
  depth: number;
  max_depth: number;
  held: number;
  enqueued: number;
  dequeued: number;
  consumers: number;
  producers: number;
  oldest_ms: number | null;
  halts: number;
  holder: number | null;
  waiters: number;
}
interface Queue {
  name: string;
  created_at: number | null;
  type: string;
  description: string;
  depth: number;
  max_depth: number;
  bytes: number;
  held: number;
  uncommitted_puts: number;
  input_handles: number;
  output_handles: number;
  enqueued: number;
  dequeued: number;
  order: string;
  token: boolean;
  put: boolean;
  get: boolean;
  holder: number | null;
  halts: Halt[];
  inherited: string[];
  target: string | null;
  remote_name: string | null;
  remote_manager: string[];
}
interface Halt {
  group: string | null;
  message_id: string | null;
  deliveries: number;
  last_consumer: string;
  age_ms: number;
}
interface Worker_ {
  connection: number;
  client_id: string;
  user: string;
  address: string;
  state: string;
  since_ms: number;
}
interface Message {
  position: string;
  size: number;
  cut: boolean;
  body: any;
  body_encoding: string;
  properties: Record<string, unknown>;
  priority: number;
  persistent: boolean;
  delivery_count: number;
  message_id: string | null;
  correlation_id: string | null;
  reply_to: string | null;
  group: string | null;
  ttl_ms: number | null;
  created_at: number | null;
  content_type: string | null;
}
interface DeadLetterGroup {
  reason: string | null;
  source: string | null;
  count: number;
  detail: string;
  meaning: string;
  remedy: string;
}
interface TraceStep {
  at: number;
  step: string;
  queue: string;
  connection: number | null;
  user: string;
  detail: string;
}

interface Alert {
  rule: string;
  object: string;
  severity: Tone;
  summary: string;
  remedy: string;
  since: number;
  pending: boolean;
  acknowledged_by: string | null;
  escalated: boolean;
  silenced_until: number | null;
}
interface Silence {
  rule: string;
  object: string;
  until: number;
  by: string;
}
interface Receiver {
  name: string;
  sent: number;
  dropped: number;
  problem: string | null;
}
interface Alerts {
  alerts: Alert[];
  silences: Silence[];
  receivers: Receiver[];
}

interface Topic {
  name: string;
  defined: boolean;
  subscriptions: number;
  attributes: Record<string, string>;
}
interface Subscription {
  name: string | null;
  client_id: string | null;
  topic: string;
  selector: string | null;
  durable: boolean;
  shared: boolean;
  consumers: number;
  depth: number;
  queue: string;
}
interface Unit {
  age_ms: number;
  gets: number;
  puts: number;
  queues: string[];
  idle: boolean;
}
interface Connection {
  id: number;
  user: string;
  client_id: string;
  address: string;
  product: string;
  channel: string;
  login: { tls: boolean };
  age_ms: number;
  consuming: string[];
  unacknowledged: number;
  units_of_work: Unit[];
}
interface Branch {
  xid: string;
  state: string;
  user: string;
  age_ms: number;
  gets: number;
  puts: number;
  queues: string[];
}
interface Store {
  name: string;
  state: string;
  trouble: string | null;
  messages: number;
  bytes: number;
  disk_bytes: number;
  type?: string;
  mode?: string;
}

interface User {
  name: string;
  description: string;
  has_password: boolean;
  subject: string | null;
  enabled: boolean;
  groups: string[];
  connections: number;
}
interface Group {
  name: string;
  description: string;
  members: string[];
}
interface Grant {
  to: { user?: string; group?: string };
  on: "manager" | { queue?: string; topic?: string };
  rights: string[];
}

interface Gateway {
  name: string;
  type: string;
  state: string;
  since: number;
  problem: Problem | null;
  partner: string | null;
  backlog: number;
  counts: Record<string, number>;
  reaches: { server: string }[];
  attributes: Record<string, string>;
}
interface Bridge {
  source: string;
  target: string;
  selector: string | null;
}
interface Replica {
  node: number;
  address: string;
  client_address: string | null;
  duty: string;
  state: string;
  lag: { messages: number; ms: number } | null;
  silent_ms: number | null;
  release: string | null;
}
interface Replicas {
  node: number;
  active: number | null;
  term: number;
  trouble: string | null;
  members: Replica[];
}
