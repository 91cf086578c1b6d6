// A small project, and a script that shows each part of the extension on it.

import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, Piece } from "./model.js";
import type { World } from "./world.js";

const CART = `export function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.price;
  }
  return sum;
}

export function count(items) {
  return items.length;
}

export function format(cents) {
  return "$" + cents / 100;
}
`;

const TEST = `import { format, total } from "./cart.mjs";

console.log("2 pens:", format(total([{ price: 125, quantity: 2 }])));
`;

const ANSWER = `The total ignored quantities. It is mended in src/cart.mjs:4:

\`\`\`js
for (const item of items) {
  sum += item.price * item.quantity;
}
\`\`\`

\`format\` now also prints **two decimals**.`;

function todos(done: number): Piece {
  const texts = ["Find the fault", "Mend it", "Run the test"];
  const statusOf = (index: number) =>
    index < done ? "completed" : index === done ? "in_progress" : "pending";
  return {
    call: "todowrite",
    input: { todos: texts.map((text, index) => ({ text, status: statusOf(index) })) },
  };
}

const MENDED = CART.replace("item.price", "item.price * item.quantity").replace(
  "cents / 100",
  "(cents / 100).toFixed(2)",
);
const QUESTION = {
  question: "How should prices be shown?",
  options: [
    { label: "Two decimals", description: "$2.50" },
    { label: "As they are", description: "$2.5" },
  ],
};

/** The reply for each number of results so far. */
const STEPS: Record<number, Piece[]> = {
  0: [
    { reasoning: "The sum is probably made in the cart, so I read that first." },
    "I'll look at how the total is made.",
    todos(0),
    { call: "read_file", input: { path: "src/cart.mjs" } },
    {
      call: "agent",
      input: { description: "Find the callers", prompt: "List the callers of total." },
    },
  ],
  3: [todos(1), { call: "ask_user", input: { questions: [QUESTION] } }],
  5: [{ call: "write_file", input: { path: "src/cart.mjs", content: MENDED } }],
  6: [todos(2), { call: "run_shell", input: { command: "node src/test.mjs" } }],
  8: [todos(3)],
};

export async function* demo({ prompt, results }: ModelRequest): AsyncGenerator<Piece> {
  const isSubAgent = prompt.includes("List the callers");
  const pieces = isSubAgent
    ? ["Only `src/test.mjs` calls it."]
    : (STEPS[results.length] ?? [ANSWER]);
  for (const piece of pieces) {
    for (const word of typeof piece === "string" ? piece.split(/(?<= )/) : [piece]) {
      await sleep(30);
      yield word;
    }
  }
}

export async function prepareDemo(world: World): Promise<void> {
  world.model.script = demo;
  await world.installProgram();
  await world.configureModel();
  await world.write("src/cart.mjs", CART);
  await world.write("src/test.mjs", TEST);
  await world.commit();
}
