/** The control API's types. Made by `npm run generate` from docs/openapi.json, which describes them. */

export type Message =
  | Account
  | Activity
  | AgentPrice
  | Answer
  | Aside
  | AsideRequest
  | Ask
  | AskEvent
  | Attach
  | Browse
  | Browsed
  | Caller
  | CheckedFeature
  | Checkpoint
  | Compact
  | Compacted
  | CompactionMode
  | Consent
  | ContextViews
  | Continuation
  | Conversation
  | Decision
  | Egress
  | Excerpt
  | FailedCheck
  | Fallback
  | Finding
  | ForkExit
  | ForkJob
  | Forward
  | Handover
  | HookCheck
  | HookOffer
  | HostSettings
  | Launch
  | LaunchEvent
  | Miss
  | Permission
  | Quota
  | Rates
  | Redirect
  | Refusal
  | Replay
  | Request
  | Route
  | RouteRequest
  | Search
  | SearchSettings
  | Searched
  | Section
  | SendBack
  | SentBack
  | Session
  | SessionEvent
  | SessionEventKind
  | SessionReply
  | Source
  | Status
  | Step
  | Subscribed
  | Tier
  | Usage
  | Verdict
  | Warm
  | Why
  | Window;
export type Miss = Finding & {
  diagnosis?: string | null;
  lost_tokens: number;
  lost_usd?: number | null;
};
export type Why = Miss & {
  conversation?: string | null;
  excerpt?: Excerpt | null;
  explanation: string;
  remedy: string;
  subscription?: string | null;
  time: string;
};
export type Tier = "exact" | "rebuilt" | "agent";
export type AskEvent =
  | {
      aside: string;
      fork?: string | null;
      text: string;
      type: "question";
    }
  | {
      type: "waiting";
    }
  | {
      delay_ms: number;
      type: "retrying";
    }
  | {
      text: string;
      type: "text";
    }
  | {
      text: string;
      type: "thinking";
    }
  | {
      text: string;
      type: "notice";
    }
  | (Step & {
      type: "tool";
    })
  | {
      type: "consulting";
    }
  | (Permission & {
      type: "permission";
    })
  | {
      type: "decided";
    }
  | (AsideRequest & {
      type: "request";
    })
  | {
      answer: Answer;
      type: "done";
    }
  | {
      message: string;
      type: "failed";
    }
  | {
      type: "unknown";
    };
export type Attach = Launch & {
  arguments?: string[];
  session?: string | null;
};
export type CheckedFeature =
  "socket_continuation" | "stored_continuation" | "native_compaction" | "keep_warm";
export type CompactionMode = "host" | "summary" | "native";
export type Verdict = "allow" | "always" | "deny" | "ask";
export type LaunchEvent =
  | {
      type: "attached";
    }
  | {
      type: "stopping";
    }
  | {
      session: string;
      text: string;
      type: "send_back";
    }
  | {
      session?: string | null;
      text: string;
      type: "miss";
    }
  | {
      text: string;
      type: "notice";
    }
  | {
      reason: string;
      type: "unread";
    }
  | {
      type: "unknown";
    };
export type SessionEventKind = "prompt" | "replied" | "compacted" | "moved" | "left" | "opened";

export interface Account {
  cold_usd?: number | null;
  cost_usd: number;
  expires?: string | null;
  miss?: Miss | null;
  misses: number;
  subscription?: Subscribed | null;
  unpriced: number;
  usage?: Usage | null;
  warm?: string | null;
}
export interface Finding {
  cause: string;
  guess: boolean;
  index?: number | null;
  place?: string | null;
  section: string;
}
export interface Subscribed {
  cost_usd: number;
  quota?: Quota | null;
  unpriced: number;
}
export interface Quota {
  account?: string | null;
  observed: string;
  subscription: string;
  windows: Window[];
}
export interface Window {
  minutes: number;
  name: string;
  resets?: string | null;
  used: number;
}
export interface Usage {
  cache_read: number;
  cache_write: number;
  input: number;
  output: number;
}
export interface Activity {
  conversation: Conversation;
  requests: Request[];
}
export interface Conversation {
  account: Account;
  agent?: string | null;
  api: string;
  context_tokens?: number | null;
  context_window?: number | null;
  continuation: Continuation;
  directory?: string | null;
  id: string;
  manifest: Section[];
  model?: string | null;
  purpose: string;
  replay?: Replay | null;
  requests: number;
  route: string;
  session?: string | null;
  state: string;
  updated: string;
}
export interface Continuation {
  bytes_omitted: number;
  bytes_sent: number;
  delta: number;
  full: number;
  items_omitted: number;
  items_sent: number;
  last_reason?: string | null;
  profile?: string | null;
  retries: number;
  retry_outcome?: string | null;
  state_age_ms?: number | null;
  via?: string | null;
  warnings: number;
}
export interface Section {
  bytes: number;
  count: number;
  digest: string;
  name: string;
}
export interface Replay {
  checkpoint: string;
  portable_because?: string | null;
}
export interface Request {
  cost_usd?: number | null;
  error?: string | null;
  estimated?: boolean;
  purpose: string;
  time: string;
  usage?: Usage | null;
  why?: Why | null;
}
export interface Excerpt {
  added: string;
  lead: string;
  removed: string;
  trail: string;
}
export interface AgentPrice {
  agent: string;
  model: string;
  rates: Rates[];
  url: string;
}
export interface Rates {
  above?: number;
  cache_read?: number;
  cache_write?: number;
  input?: number;
  output?: number;
}
export interface Answer {
  answer: string;
  aside: string;
  cacheable?: number | null;
  conversation?: string | null;
  cost_usd?: number | null;
  cut?: string | null;
  quick: boolean;
  reason?: string | null;
  stopped: boolean;
  subscription?: string | null;
  tier: Tier;
  usage?: Usage | null;
}
export interface Aside {
  agent?: string | null;
  conversation?: string | null;
  directory?: string | null;
  id: string;
  question: string;
  questions: number;
  replying: boolean;
  session?: string | null;
  updated: string;
}
export interface AsideRequest {
  cost_usd?: number | null;
  forked: string;
  model?: string | null;
  predicted_read?: number | null;
  tier: Tier;
  usage?: Usage | null;
}
export interface Ask {
  aside?: string | null;
  can_fork?: boolean;
  conversation?: string | null;
  detached?: boolean;
  directory?: string | null;
  files?: boolean;
  follow?: boolean;
  interactive?: boolean;
  loan?: string | null;
  question?: string;
  quick?: boolean;
  rebuilt_unfiltered_by?: string | null;
  refork?: boolean;
  session?: string | null;
  uncached?: boolean;
  unfiltered_by?: string | null;
}
export interface Step {
  error?: string | null;
  name: string;
  subject: string;
}
export interface Permission {
  id: string;
  repeats: boolean;
  text: string;
}
export interface Launch {
  agent: string;
  batch?: boolean;
  directory: string;
  fork?: boolean;
  given_login?: boolean;
  id: string;
  log?: string | null;
  pid?: number | null;
  restricted?: boolean;
}
export interface Browse {
  caller: Caller;
  commands?: string | null;
}
export interface Caller {
  conversation?: string | null;
  directory?: string | null;
  egress?: Egress | null;
  fallback_key?: string | null;
  loan?: string | null;
  session?: string | null;
}
export interface Egress {
  reader: string;
  variables: {
    [k: string]: string;
  };
}
export interface Browsed {
  error?: string | null;
  output: string;
}
export interface Checkpoint {
  entries: string;
  id: string;
  model: string;
  route: string;
  session: string;
  url: string;
  version: number;
}
export interface Compact {
  instructions?: string | null;
  last_prompt?: number | null;
  loan?: string | null;
  previous?: Checkpoint | null;
  session: string;
  summary_only?: boolean;
  window: number;
}
export interface Compacted {
  checkpoint?: Checkpoint | null;
  cost_usd?: number | null;
  error?: string | null;
  summary?: string | null;
  usage?: Usage | null;
}
export interface Consent {
  allow_provider_storage: boolean;
  enabled: boolean;
  off: string[];
  profiles: string[];
  socket_profiles?: string[];
}
export interface ContextViews {
  continuation: string[];
  health: string[];
  manifest: string[];
  status: string[];
}
export interface Decision {
  id: string;
  reason?: string | null;
  verdict: Verdict;
}
export interface FailedCheck {
  command: string;
  feature: CheckedFeature;
  model: string;
  reason: string;
  route: string;
  time: string;
}
export interface Fallback {
  model: string;
  route: string;
}
export interface ForkExit {
  message: string;
  ticket: string;
}
export interface ForkJob {
  arguments: string[];
  prompt: string;
  session: Session;
}
export interface Session {
  active?: string;
  agent?: string | null;
  answered?: boolean;
  batch?: boolean;
  conversation?: string;
  directory?: string | null;
  effort?: string | null;
  id?: string | null;
  launch?: Launch | null;
  live?: boolean;
  live_search?: boolean | null;
  model?: string | null;
  name?: string | null;
  reasoning_summary?: string | null;
  service_tier?: string | null;
  subagent?: boolean;
}
export interface Forward {
  egress: Egress;
  labels?: {
    [k: string]: string;
  };
  launch: Launch;
  origin: string;
}
export interface Handover {
  socket: string;
}
export interface HookCheck {
  id: string;
  input: string;
  name: string;
}
export interface HookOffer {
  session: string;
}
export interface HostSettings {
  compaction: CompactionMode;
  compaction_threshold: number;
  question_mark: boolean;
  search: SearchSettings;
}
export interface SearchSettings {
  advanced: boolean;
  alpha: boolean;
  enabled: boolean;
  fallback?: Fallback | null;
  fallback_key_env?: string | null;
  timeout_s: number;
}
export interface Redirect {
  from: string;
  to: string;
}
export interface Refusal {
  message: string;
}
export interface Route {
  name: string;
  path: string;
}
export interface RouteRequest {
  url: string;
}
export interface Search {
  allowed_domains?: string[];
  blocked_domains?: string[];
  caller?: Caller;
  city?: string | null;
  context_size?: string | null;
  country?: string | null;
  images?: boolean;
  query?: string;
  region?: string | null;
  timeout_s?: number | null;
  timezone?: string | null;
}
export interface Searched {
  answer: string;
  cost_usd?: number | null;
  error?: string | null;
  images: Source[];
  model?: string | null;
  route?: string | null;
  sources: Source[];
  subscription?: string | null;
  usage?: Usage | null;
}
export interface Source {
  cited: boolean;
  title?: string | null;
  url: string;
}
export interface SendBack {
  text?: string | null;
}
export interface SentBack {
  delivered: boolean;
  text: string;
  waits?: boolean;
}
export interface SessionEvent {
  directory?: string | null;
  kind: SessionEventKind;
  launch?: string | null;
  session: string;
}
export interface SessionReply {
  misses?: string[];
  sent_back: string[];
}
export interface Status {
  attached: Launch[];
  continuation: Consent;
  conversations: Conversation[];
  failed_checks?: FailedCheck[];
  not_compared?: number;
  pid: number;
  problems: string[];
  quota?: Quota[];
  url: string;
  version: string;
}
export interface Warm {
  conversation?: string | null;
  directory?: string | null;
  max_time_ms?: number | null;
  max_usd?: number | null;
  off?: boolean;
}
