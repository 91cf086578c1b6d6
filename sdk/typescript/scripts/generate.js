// Writes src/generated from the protocol's schema. With --check, it fails if that would change a file.

import console from "node:console";
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import * as prettier from "prettier";

const here = path.dirname(fileURLToPath(import.meta.url));
const document = JSON.parse(await readFile(path.join(here, "../../../protocol/openrpc.json")));
const HEADER =
  "// `npm run generate` writes this file from protocol/openrpc.json. Don't edit it.\n";

const UNLISTED = `
/**
 * An event type or a word that a newer daemon sends. It is a string at run time. The type is opaque
 * so that comparisons still narrow, and so that a misspelt word doesn't compile.
 */
export declare enum Unlisted { Word = "(unlisted)" }

/** An event of a type that this version doesn't know. It arrives with all its fields. */
export interface UnlistedEvent { type: Unlisted; seq: number; time: string; turnId?: string | null }
`;

/** The unions that the daemon may grow, with the member that stands for what is new. */
const OPEN_UNIONS = { Event: "UnlistedEvent", DaemonEvent: "{ type: Unlisted }" };
const PRIMITIVES = {
  string: "string",
  integer: "number",
  number: "number",
  boolean: "boolean",
  null: "null",
};

function comment(text) {
  if (!text) return "";
  const lines = text.replaceAll("*/", "*\\/").split("\n");
  if (lines.length === 1) return `/** ${lines[0]} */\n`;
  return `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join("\n")}\n */\n`;
}

function typeOf(schema) {
  if (schema === true) return "unknown";
  if (schema.$ref) return path.basename(schema.$ref);
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum)
    return [...schema.enum.map((word) => JSON.stringify(word)), "Unlisted"].join(" | ");
  if (schema.allOf) return schema.allOf.map(typeOf).join(" & ");
  const variants = schema.oneOf ?? schema.anyOf;
  if (variants) return variants.map(typeOf).join(" | ");
  const kinds = [schema.type].flat();
  const isAnyJson = kinds.includes("object") && kinds.includes("array");
  if (isAnyJson) return "unknown";
  return kinds.map((kind) => typeOfKind(kind, schema)).join(" | ");
}

function typeOfKind(kind, schema) {
  if (kind in PRIMITIVES) return PRIMITIVES[kind];
  if (kind === "array") return `(${typeOf(schema.items)})[]`;
  if (kind !== "object")
    throw new Error(`there is no type for the schema ${JSON.stringify(schema)}`);
  if (hasFields(schema)) return fieldsOf(schema);
  return `Record<string, ${schema.additionalProperties ? typeOf(schema.additionalProperties) : "never"}>`;
}

function hasFields(schema) {
  return Object.keys(schema.properties ?? {}).length > 0;
}

function fieldsOf(schema) {
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const isRequired = schema.required?.includes(name);
    const type = isRequired ? `: ${typeOf(field)}` : `?: ${typeOf(field)}`;
    return `${comment(field.description)}${JSON.stringify(name)}${type};`;
  });
  return `{\n${fields.join("\n")}\n}`;
}

function declaration([name, schema]) {
  const start = `${comment(schema.description)}export`;
  if (hasFields(schema)) return `${start} interface ${name} ${fieldsOf(schema)}\n`;
  const rest = name in OPEN_UNIONS ? ` | ${OPEN_UNIONS[name]}` : "";
  return `${start} type ${name} = ${typeOf(schema)}${rest};\n`;
}

function protocolFile() {
  const methods = document.methods.map((method) => {
    const types = `params: ${typeOf(method["x-params"])}; result: ${typeOf(method.result.schema)}`;
    return `${comment(method.description)}${JSON.stringify(method.name)}: { ${types} };`;
  });
  return [
    HEADER,
    UNLISTED,
    ...Object.entries(document.components.schemas).map(declaration),
    `/** The params and the result of each method. */\nexport interface Methods {\n${methods.join("\n")}\n}`,
  ].join("\n");
}

function errorsFile() {
  const errors = Object.entries(document.components.errors);
  const classes = errors.map(([name, { code, message }]) => {
    return `${comment(`${message} (${code}).`)}export class ${name}Error extends RpcError {
      override name = "${name}Error";
    }\n`;
  });
  const rows = errors.map(([name, { code }]) => `[${code}, ${name}Error]`);
  return [
    HEADER,
    'import { RpcError } from "../errors.js";\n',
    ...classes,
    `const CLASSES = new Map<number, typeof RpcError>([${rows.join(", ")}]);\n`,
    `/** Makes the error of the class that goes with a code. */
    export function rpcError(code: number, message: string, data?: unknown): RpcError {
      return new (CLASSES.get(code) ?? RpcError)(code, message, data);
    }`,
  ].join("\n");
}

for (const [name, source] of [
  ["protocol.ts", protocolFile()],
  ["errors.ts", errorsFile()],
]) {
  const filepath = path.join(here, "../src/generated", name);
  const text = await prettier.format(source, {
    ...(await prettier.resolveConfig(filepath)),
    filepath,
  });
  if (!process.argv.includes("--check")) {
    await writeFile(filepath, text);
  } else if (text !== (await readFile(filepath, "utf8"))) {
    console.error(`${name} is out of date; run: npm --prefix sdk/typescript run generate`);
    process.exitCode = 1;
  }
}
