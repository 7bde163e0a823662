/** Loads a .cact archive. The bytes are copied. */
export function load(bytes: ArrayBuffer | ArrayBufferView, options?: ModelOptions): Promise<Model>;

/** What every failure of the engine throws. `code` is the C interface's status. */
export class NeedleError extends Error {
  readonly code: ErrorCode;
}

export type ErrorCode =
  | "bad_argument"
  | "bad_options"
  | "bad_model"
  | "bad_tools"
  | "context_overflow"
  | "bad_state"
  | "cancelled"
  | "out_of_memory"
  | "internal_error";

export interface ModelOptions {
  /** The bytes of engine.wasm, where it cannot be fetched from beside index.mjs. */
  wasm?: ArrayBuffer | ArrayBufferView;
  /** The most tokens in one pass, during which the event loop waits. 32 by default. */
  chunk?: number;
  kv_window?: number;
  kernels?: "simd128" | "scalar";
  /** Compute in float32 throughout, which is far slower. */
  exact?: boolean;
}

export interface Model {
  readonly info: {
    generation: number;
    layers: number;
    max_seq_len: number;
    kernels: string;
    threads: number;
    /** The tool list stored in the archive, as JSON text. */
    tools: string | null;
    /** The defaults stored in the archive. */
    settings: ConversationOptions;
  };
  /** Compiles the tools. Turns of several conversations that overlap share their passes. */
  conversation(options?: ConversationOptions): Conversation;
  /** A vector of length 1. The model needs a head for it. */
  embed(text: string): Float32Array;
}

/** These are the flags of `needle generate`. */
export interface DecodeOptions {
  guard?: "off" | "on" | "strict";
  /**
   * The local time, such as "2026-03-02T09:30", or "none". By default, the machine's.
   * A `date:` entry in the system text comes first.
   */
  now?: string;
  /** Whether the model is told the day when a tool takes a date. */
  tell_date?: boolean;
  min_confidence?: number;
  max_new_tokens?: number;
  think?: "auto" | "on" | "off";
  grammar?: boolean;
  explain?: boolean;
  temperature?: number;
  top_k?: number;
  top_p?: number;
  seed?: number;
}

export interface ConversationOptions extends DecodeOptions {
  /** A list as OpenAI, Anthropic, Gemini or MCP writes it, or its text. By default, the archive's. */
  tools?: object | string;
  /** In place of tools: extract one object that fits this JSON Schema. */
  schema?: object | string;
  /** In place of tools: continue each input as it stands. */
  raw?: boolean;
  system?: string;
  tool_style?: "tidy" | "vendor" | "verbatim";
  local_times?: boolean;
  max_tools?: number;
}

export interface AskOptions extends DecodeOptions {
  /** Hears reasoning and prose as they are written. Calls come only in the envelope. */
  onText?: (text: string, part: "reasoning" | "prose") => void;
  /** Aborting drops the turn, as if it had not been asked, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface Conversation {
  /**
   * Answers a request, or the result of the last call, which may be any JSON value. It waits for
   * the conversation's earlier turns. An answer that fails is an envelope too.
   */
  ask(input: string | object, options?: AskOptions): Promise<Envelope>;
  /** Forgets the last turn. */
  undo(): void;
  /** Forgets every turn. The tools are not read again. */
  reset(): void;
  /** Frees its memory now. Otherwise the garbage collector does. */
  free(): void;
}

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

export interface Withheld {
  name: string;
  reason: string;
  argument: string | null;
  message: string;
  /** What to ask the user, if the reason is "missing_value". */
  question?: string;
}

export interface Correction {
  /** An index in `function_calls`. */
  call: number;
  name: string;
  argument: string;
  /** Null if the argument was added. */
  from: unknown;
  /** Null if the argument was dropped. */
  to: unknown;
  why: string;
}

/** What `needle generate --json` prints. */
export interface Envelope {
  type: "call" | "respond";
  success: boolean;
  error: string | null;
  error_code: "truncated" | "malformed" | "context_overflow" | "bad_request" | "bad_model" | null;
  /** Each is valid for its schema. The list is empty if the model declined. */
  function_calls: Call[];
  /** The calls that the guard withheld, and for each of them why. */
  suppressed_calls: Call[];
  withheld: Withheld[];
  /** Each value in `function_calls` that is not the one that the model wrote. */
  corrected: Correction[];
  /** What to tell the user: the model's reply, or after results with no reply, their text. */
  reply: string | null;
  reasoning: string | null;
  confidence: number | null;
  validation: { ungrounded: string[]; negation: boolean } | null;
  text: string;
  token_ids: number[];
  logprobs: number[];
  prompt_tokens: number | null;
  finish_reason: "stop" | "length" | null;
  tools_offered: string[];
  warnings: string[];
  prefill_tps: number | null;
  decode_tps: number | null;
  peak_ram_mb: number;
  explanation?: object[];
}
