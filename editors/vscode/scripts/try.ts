// Serves VS Code with the extension and a scripted model on loopback, until Ctrl+C.
// `npm run try -- PORT` chooses the port.

import { prepareDemo } from "../test/support/demo.js";
import { World } from "../test/support/world.js";

const port = process.argv[2] ?? "0";
if (!/^\d+$/.test(port)) throw new Error(`${port} is no port. Use npm run try -- 8123`);

// npm passes a Ctrl+C on, so it comes twice, and the second must not cut the cleaning short.
const stopped = new Promise((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
});
const world = await World.make();
try {
  await prepareDemo(world);
  await world.serve("--disable-workspace-trust", "--bind-addr", `127.0.0.1:${port}`);
  console.log(`
Open      ${world.url}/?folder=${world.project}
Password  ${world.password}

Click the speech bubble in the activity bar, and send any prompt.
Whoever has the password has a shell as you. Ctrl+C stops it all, and removes ${world.home}.`);
  await stopped;
} finally {
  await world.end();
}
