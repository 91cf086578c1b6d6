// Answers a ticket with tools that run in this process.
// Usage: support-agent TICKET_ID
//
// If the script ends in mid-turn, run it again: it gives the turn its tools back and follows it.

import { assertOk, Client, tool, ToolError } from "@cxagent/sdk";
import { z } from "zod";

const tickets = new Map([[41, "Order 7001 has not arrived."]]);
const orders = new Map([[7001, { status: "shipped", carrier: "Parcelco", days: 2 }]]);

const ticket = tool({
  name: "ticket",
  description: "Returns the text of a ticket.",
  input: z.object({ id: z.int() }),
  run({ id }) {
    const text = tickets.get(id);
    if (text === undefined) throw new ToolError(`There is no ticket ${id}.`);
    return text;
  },
});

const order = tool({
  name: "order",
  description: "Returns the state of an order, or null if there is no such order.",
  input: z.object({ id: z.int().describe("The order's number") }),
  run: ({ id }) => orders.get(id) ?? null,
});

const id = process.argv[2] ?? "41";
const cx = new Client({ name: "support-agent" });
try {
  const session = await cx.session(".", {
    name: `ticket-${id}`,
    instructions: "You work in customer support. Look the facts up, and answer in two sentences.",
    tools: [],
    clientTools: [ticket, order],
  });
  const turn = await session.start(`Write a reply to ticket ${id}.`, { key: "reply" });
  console.error(`Following ${turn.id}`);

  for await (const event of turn) {
    if (event.type === "tool.started") console.error(`Looking up ${event.summary}`);
  }
  const result = await turn.wait();
  assertOk(result);
  console.log(result.text);
} finally {
  await cx.close();
}
