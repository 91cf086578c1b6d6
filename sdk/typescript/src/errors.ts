/** The base of all errors of this package. */
export class CxagentError extends Error {
  override name = "CxagentError";
}

/** The daemon refused a request. Each known code has a subclass. */
export class RpcError extends CxagentError {
  override name = "RpcError";

  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** No daemon answers, and none could be started. */
export class DaemonUnavailableError extends CxagentError {
  override name = "DaemonUnavailableError";
}

/** The daemon was stopped on purpose. Only a new call starts it again. */
export class DaemonStoppedError extends DaemonUnavailableError {
  override name = "DaemonStoppedError";
}

/** The program `cxagent`, which finds and starts the daemon, is not installed. */
export class ProgramNotFoundError extends DaemonUnavailableError {
  override name = "ProgramNotFoundError";
}

/** The connection ended before the reply came, so the request may have been carried out. */
export class ConnectionLostError extends CxagentError {
  override name = "ConnectionLostError";
}

/** The client was closed. Its turns go on in the daemon. */
export class ClientClosedError extends CxagentError {
  override name = "ClientClosedError";

  constructor() {
    super("the client is closed");
  }
}

/** A tool throws this for a failure that it expects. The model gets the message, and `onError` nothing. */
export class ToolError extends CxagentError {
  override name = "ToolError";
}

/** Gives the text of whatever was thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message || thrown.name : String(thrown);
}
