import { messageOf, ToolError } from "./errors.js";
import type { ClientTool } from "./generated/protocol.js";
import { type JsonSchema, parse, type Schema, toJsonSchema } from "./schema.js";

export interface ToolContext {
  /** Aborted once nobody waits for the result, as after a cancel or a lost connection. */
  signal: AbortSignal;
  sessionId: string;
  callId: string;
}

export interface ToolOptions<Input> {
  /** At most 64 letters, digits, `_` and `-`. */
  name: string;
  /** Tells the model what the tool does, and when to call it. */
  description: string;
  /** A zod object, which also checks the arguments, or a plain JSON Schema, which does not. */
  input?: Schema<Input> | JsonSchema;
  /** Gives a string or any JSON value. If it throws, the call fails with the error's message. */
  run(this: void, input: Input, context: ToolContext): unknown;
}

/** A tool that runs in this process. Make one with {@link tool}. */
export interface Tool {
  readonly definition: ClientTool;
  call(input: unknown, context: ToolContext): Promise<unknown>;
}

/** Makes a function of this process into a tool for the model. */
export function tool<Input = Record<string, unknown>>(options: ToolOptions<Input>): Tool {
  const { name, description, input = { type: "object", properties: {} }, run } = options;
  return {
    definition: { name, description, inputSchema: toJsonSchema(input) },
    async call(given, context) {
      const checked = await parse<Input>(input, given, "arguments").catch((cause: unknown) => {
        throw new ToolError(messageOf(cause), { cause });
      });
      return run(checked, context);
    },
  };
}
