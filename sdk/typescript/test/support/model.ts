import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Message {
  role: string;
  content: unknown;
}

export interface ModelRequest {
  /** The whole request, as JSON. */
  text: string;
  /** The last message of the user. */
  prompt: string;
  /** The results of the tool calls since that message. */
  results: string[];
}

export type Call = [name: string, input: object];
export type Script = (request: ModelRequest) => string | Call[] | Promise<string | Call[]>;

/** A model server in OpenAI's format, whose replies come from `script`. */
export class Model {
  script: Script = () => "Done.";
  readonly requests: ModelRequest[] = [];
  readonly #server: Server = createServer((request, response) => {
    this.#serve(request, response).catch((error: Error) => response.destroy(error));
  });
  #calls = 0;

  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  /** Waits until this many requests have come in all. */
  async received(count: number): Promise<void> {
    while (this.requests.length < count) await once(this.#server, "asked");
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.method !== "POST") return void response.writeHead(404).end();
    const body = (await json(incoming)) as { messages: Message[] };
    const start = body.messages.findLastIndex((message) => message.role === "user");
    const results = body.messages.slice(start).filter((message) => message.role === "tool");
    const request = {
      text: JSON.stringify(body),
      prompt: textOf(body.messages[start]),
      results: results.map(textOf),
    };
    this.requests.push(request);
    const replying = this.script(request);
    this.#server.emit("asked");
    const reply = await replying;
    const choice =
      typeof reply === "string"
        ? { delta: { content: reply }, finish_reason: "stop" }
        : { delta: { tool_calls: reply.map(this.#encode) }, finish_reason: "tool_calls" };
    const usage = { prompt_tokens: 100, completion_tokens: 10 };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }], usage })}\n\ndata: [DONE]\n\n`,
    );
  }

  readonly #encode = ([name, input]: Call, index: number) => ({
    index,
    id: `call_${++this.#calls}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  });
}

function textOf(message: Message | undefined): string {
  return typeof message?.content === "string" ? message.content : JSON.stringify(message?.content);
}

/** Makes these calls, and then answers with their results. */
export function calling(...calls: Call[]): Script {
  return ({ results }) => (results.length > 0 ? results.join("\n") : calls);
}

export function never(): Promise<never> {
  return new Promise(() => {});
}
