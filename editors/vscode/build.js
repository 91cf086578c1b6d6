// Bundles the extension and its page into dist/. With `--tools`, the tests and scripts into build/.

import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { argv } from "node:process";
import { build } from "esbuild";

const shared = { bundle: true, logLevel: "warning" };

async function buildExtension() {
  const release = { ...shared, minify: true, metafile: true };
  const results = await Promise.all([
    build({
      ...release,
      entryPoints: ["src/extension.ts"],
      outfile: "dist/extension.cjs",
      platform: "node",
      target: "node20",
      external: ["vscode"],
      keepNames: true,
    }),
    build({
      ...release,
      entryPoints: { page: "src/page/main.tsx" },
      outdir: "dist",
      target: "chrome128",
      loader: { ".ttf": "dataurl" },
    }),
  ]);
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const packages = new Set(
    inputs.flatMap((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const licences = await Promise.all([...packages].sort().map(licenceOf));
  await writeFile("dist/THIRD-PARTY.txt", licences.join("\n\n"));
}

async function licenceOf(folder) {
  const names = (await readdir(folder)).filter((name) => /^licen[cs]e/i.test(name));
  const texts = await Promise.all(names.map((name) => readFile(`${folder}/${name}`, "utf8")));
  return [`===== ${folder.split("node_modules/").at(-1)}`, ...texts].join("\n\n");
}

async function buildTools() {
  await rm("build", { recursive: true, force: true });
  const entryPoints = ["test/unit/*.test.ts", "test/browser/*.test.ts", "scripts/*.ts"];
  await build({
    ...shared,
    entryPoints,
    outdir: "build",
    outbase: ".",
    platform: "node",
    format: "esm",
    packages: "external",
    sourcemap: "inline",
  });
}

await (argv.includes("--tools") ? buildTools() : buildExtension());
