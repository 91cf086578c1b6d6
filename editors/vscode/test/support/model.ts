import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface ModelRequest {
  /** The last message of the user, with its attachments. */
  prompt: string;
  /** The results of the tool calls since that message. */
  results: string[];
  /** The whole request, as JSON. */
  text: string;
}

/** A piece of a reply: text, reasoning or a tool call. */
export type Piece = string | { reasoning: string } | { call: string; input: object };
export type Script = (request: ModelRequest) => Piece[] | AsyncIterable<Piece, void>;

interface Body {
  messages: { role: string; content: unknown }[];
  tools?: { function: { name: string } }[];
}

/** A model server in OpenAI's format on loopback, which streams what its script gives. */
export class Model {
  script: Script = () => ["Done."];
  readonly requests: ModelRequest[] = [];
  /** The addresses of all requests, also of those that no model server knows. */
  readonly addresses: string[] = [];
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error: Error) => response.destroy(error));
  });
  #calls = 0;

  get origin(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.addresses.push(request.url ?? "");
    if (request.url === "/v1/models") {
      return void response.end(
        JSON.stringify({ data: [{ id: "scripted" }, { id: "scripted-large" }] }),
      );
    }
    if (request.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    const pieces = this.#replyTo((await json(request)) as Body);
    const send = (chunk: object) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    let calls = 0;
    for await (const piece of pieces as AsyncIterable<Piece>) {
      let delta: object;
      if (typeof piece === "string") delta = { content: piece };
      else if ("reasoning" in piece) delta = { reasoning_content: piece.reasoning };
      else {
        const call = { name: piece.call, arguments: JSON.stringify(piece.input) };
        delta = {
          tool_calls: [
            { index: calls++, id: `call_${++this.#calls}`, type: "function", function: call },
          ],
        };
      }
      send({ choices: [{ index: 0, delta }] });
    }
    const choice = { index: 0, delta: {}, finish_reason: calls > 0 ? "tool_calls" : "stop" };
    send({ choices: [choice], usage: { prompt_tokens: 4_000, completion_tokens: 100 } });
    response.end("data: [DONE]\n\n");
  }

  #replyTo(body: Body): ReturnType<Script> {
    // This is the trial with which the daemon sets a model up.
    if (body.tools?.[0]?.function.name === "confirm")
      return [{ call: "confirm", input: { word: "ok" } }];
    const texts = body.messages.map(({ content }) =>
      typeof content === "string" ? content : JSON.stringify(content),
    );
    const isNote = (text = "") => !text.replace(/<note>[^]*?<\/note>/g, "").trim();
    const start = body.messages.findLastIndex(
      ({ role }, index) => role === "user" && !isNote(texts[index]),
    );
    const results = texts.filter(
      (_, index) => index > start && body.messages[index]?.role === "tool",
    );
    const request = { prompt: texts[start] ?? "", results, text: JSON.stringify(body) };
    this.requests.push(request);
    return this.script(request);
  }
}

/** Makes these calls one after another, and then says that it is done. */
export function calling(...calls: [call: string, input: object][]): Script {
  return ({ results }) => {
    const next = calls[results.length];
    return [next ? { call: next[0], input: next[1] } : "Done."];
  };
}
