/**
 * All that the shared logic knows of a host. A host leaves out what it cannot do, and the feature that needs it is
 * then not offered.
 */

import type { AsideRequest, Ask, Attach, Checkpoint, Decision, Searched, SearchSettings } from "./api.ts";
import type { AskEvent } from "./discussion.ts";

/** One session of an agent. */
export interface Host {
  /** As people write it. In lower case it is the gateway's name for the agent. */
  name: string;
  session: string;
  /** Without one, that of the process. */
  directory: string | undefined;
  launch?: Pick<Attach, "batch" | "log" | "restricted" | "session">;
  notify(message: string): void;
  /** For a host whose notices are drawn, and gone when it ends. */
  sayAtExit?(message: string): void;

  /** The user's switch, if the host has one. */
  isEnabled?(): boolean;
  /** Without the gateway, commands do what they can instead of failing. */
  worksAlone?: boolean;
  showMiss?(message: string): void;

  fork?(): Fork;
  /** Gives the agent an aside that the gateway does not know, and starts no turn. */
  deliver?(text: string): void;
  /** An aside may be waiting. The host collects it when that puts it into the session's log. */
  sentBack?(): Promise<void> | void;
  /** Puts an aside's read to the host's permission hooks. Without this, the gateway asks the user. */
  judge?(call: Call, signal: AbortSignal): Promise<Judgement>;

  checkpoint?(): Marked | undefined;
  /** Replaces the checkpoint with an ordinary summary, and gives its id. */
  eject?(signal?: AbortSignal): Promise<string>;

  searcher?(settings: SearchSettings, signal?: AbortSignal): Promise<Searcher>;
  addTool?(tool: Tool, run: (input: object, signal?: AbortSignal) => Promise<string>): void;
}

/** The session as one aside sees it. */
export interface Fork {
  /** Gives the ticket of a host request that ends in `question`. Where the gateway still has the aside's fork, only its credentials count. */
  hostRequest(question: string, signal: AbortSignal): Promise<string>;
  /** The host's own process can fork the session, which is the way to ask where requests are signed. */
  hasProcess?: boolean;
  /** The other plug-ins whose changes to a request the aside would miss. */
  filters?(): Pick<Ask, "unfiltered_by" | "rebuilt_unfiltered_by">;
  recordUsage?(request: AsideRequest): void;
  /** For when the gateway cannot, because of `reason`. `earlier` is the discussion so far. */
  answerAlone?(reason: string, earlier: string): Answerer;
}

export interface Answerer {
  ask(question: string, signal: AbortSignal, emit: Emit): Promise<void>;
}

export type Emit = (event: AskEvent) => void;

/** A tool call of an aside's. */
export interface Call {
  id: string;
  name: string;
  arguments: Record<string, unknown>;
}

export type Judgement = Omit<Decision, "id">;

/** A checkpoint whose marker is in the host's log. */
export interface Marked {
  id: string;
  /** Missing if that part of the log was lost. The rest is enough for portable history. */
  stored: Checkpoint | undefined;
  time?: string;
}

/** The model whose credentials a search uses. */
export interface Searcher {
  /** Of a host request to it. Without one, the gateway uses the conversation's newest credential or the fallback's key. */
  ticket: string | undefined;
  recordUsage?(found: Searched): void;
}

export interface Tool {
  name: string;
  label: string;
  description: string;
  /** A JSON Schema. */
  parameters: object;
}
