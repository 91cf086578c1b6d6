import assert from "node:assert/strict";
import { cp, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import { validateOpenRPCDocument } from "@open-rpc/schema-utils-js";
import { PACKAGE, ROOT, run, World } from "./support/world.js";

const read = (...parts: string[]) => readFile(path.join(...parts), "utf8");
const manifest = JSON.parse(await read(PACKAGE, "package.json")) as {
  version: string;
};

test("the generated files match the schema", async () => {
  await run(process.execPath, ["scripts/generate.js", "--check"], { cwd: PACKAGE });
});

test("the schema is a valid OpenRPC document", async () => {
  const document = JSON.parse(await read(ROOT, "protocol/openrpc.json")) as Parameters<
    typeof validateOpenRPCDocument
  >[0];
  assert.equal(validateOpenRPCDocument(document), true);
});

test("the package has the workspace's version, and its lock file names no registry", async () => {
  assert.equal(manifest.version, /^version = "(.*)"$/m.exec(await read(ROOT, "Cargo.toml"))?.[1]);
  assert.doesNotMatch(await read(PACKAGE, "package-lock.json"), /"resolved"/);
});

test("the packed file installs elsewhere, passes tsc --strict there, and runs", async (t) => {
  const world = await World.make(t);
  const elsewhere = { cwd: world.project, env: world.env };
  // The dependencies are packed from node_modules, so that the test needs no registry.
  const folders = [
    ".",
    "node_modules/zod",
    "node_modules/@types/node",
    "node_modules/undici-types",
  ];
  await writeFile(path.join(world.project, "package.json"), '{"type": "module"}');
  const packed = await run(
    "npm",
    [
      "pack",
      "--silent",
      "--ignore-scripts",
      ...folders.map((folder) => path.join(PACKAGE, folder)),
    ],
    elsewhere,
  );
  const files = packed.stdout
    .trim()
    .split("\n")
    .map((file) => `./${file}`);
  await run("npm", ["install", "--offline", "--no-audit", "--ignore-scripts", ...files], elsewhere);
  await cp(path.join(PACKAGE, "examples"), world.project, { recursive: true });

  const tsc = path.join(PACKAGE, "node_modules/typescript/bin/tsc");
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node"];
  await run(
    process.execPath,
    [tsc, ...flags, "review-bot.ts", "migrate.ts", "support-agent.ts"],
    elsewhere,
  );

  assert.equal((await run(process.execPath, ["support-agent.js"], elsewhere)).stdout, "Done.\n");
});
