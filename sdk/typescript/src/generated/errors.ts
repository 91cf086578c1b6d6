// `npm run generate` writes this file from protocol/openrpc.json. Don't edit it.

import { RpcError } from "../errors.js";

/** A parameter is missing, malformed or unknown (-32602). */
export class InvalidParamsError extends RpcError {
  override name = "InvalidParamsError";
}

/** A fault in the daemon (-32603). */
export class InternalError extends RpcError {
  override name = "InternalError";
}

/** There is no such thing (-32001). */
export class NotFoundError extends RpcError {
  override name = "NotFoundError";
}

/** Several things match, which `data.candidates` lists (-32002). */
export class AmbiguousError extends RpcError {
  override name = "AmbiguousError";
}

/** A turn is running (-32003). */
export class TurnRunningError extends RpcError {
  override name = "TurnRunningError";
}

/** The ask is closed, or the call has ended (-32004). */
export class AlreadyAnsweredError extends RpcError {
  override name = "AlreadyAnsweredError";
}

/** There is no usable provider, or the config is invalid (-32005). */
export class ConfigError extends RpcError {
  override name = "ConfigError";
}

/** The daemon speaks only the versions in `data.supported` (-32006). */
export class UnsupportedVersionError extends RpcError {
  override name = "UnsupportedVersionError";
}

/** This client may not do that (-32007). */
export class ForbiddenError extends RpcError {
  override name = "ForbiddenError";
}

/** The request is over a limit (-32008). */
export class OverLimitError extends RpcError {
  override name = "OverLimitError";
}

/** The feature is switched off (-32009). */
export class SwitchedOffError extends RpcError {
  override name = "SwitchedOffError";
}

/** Something can't be stored or read (-32010). */
export class StorageError extends RpcError {
  override name = "StorageError";
}

/** The name is taken (-32011). */
export class NameTakenError extends RpcError {
  override name = "NameTakenError";
}

/** An MCP server failed (-32012). */
export class McpFailedError extends RpcError {
  override name = "McpFailedError";
}

const CLASSES = new Map<number, typeof RpcError>([
  [-32602, InvalidParamsError],
  [-32603, InternalError],
  [-32001, NotFoundError],
  [-32002, AmbiguousError],
  [-32003, TurnRunningError],
  [-32004, AlreadyAnsweredError],
  [-32005, ConfigError],
  [-32006, UnsupportedVersionError],
  [-32007, ForbiddenError],
  [-32008, OverLimitError],
  [-32009, SwitchedOffError],
  [-32010, StorageError],
  [-32011, NameTakenError],
  [-32012, McpFailedError],
]);

/** Makes the error of the class that goes with a code. */
export function rpcError(code: number, message: string, data?: unknown): RpcError {
  return new (CLASSES.get(code) ?? RpcError)(code, message, data);
}
