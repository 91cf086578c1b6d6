export type { Abortable } from "./abort.js";
export type { AskAnswer, AskContext, AskHandler, AskPolicy } from "./asks.js";
export { Client, type OpenOptions, type SessionOptions } from "./client.js";
export {
  ClientClosedError,
  ConnectionLostError,
  CxagentError,
  DaemonStoppedError,
  DaemonUnavailableError,
  ProgramNotFoundError,
  RpcError,
  ToolError,
} from "./errors.js";
export * from "./generated/errors.js";
export type * as protocol from "./generated/protocol.js";
export type { ClientOptions, State, StateListener } from "./link.js";
export type { Method, Params, Reply } from "./methods.js";
export type { Provision } from "./provisions.js";
export {
  assertOk,
  type Completed,
  OutputError,
  type Result,
  TurnFailedError,
  type Unfinished,
} from "./result.js";
export type { JsonSchema, Schema } from "./schema.js";
export type { CommandResult, FollowOptions, PromptOptions, Session } from "./session.js";
export type { EventOptions, WatchedEvent } from "./streams.js";
export { tool, type Tool, type ToolContext, type ToolOptions } from "./tool.js";
export type { Turn } from "./turn.js";
